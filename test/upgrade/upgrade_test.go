package upgrade

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestRollingUpgradeAndBackUnderWrites(t *testing.T) {
	if testing.Short() {
		t.Skip("building the previous release takes too long for -short")
	}
	e := start(t)

	// The first pass upgrades. It has a leader on the previous release with followers on
	// the current release, and then, after the leader is killed, a current leader with a
	// previous follower. The second pass downgrades, with the releases swapped.
	for _, binary := range []string{e.current, e.previous} {
		leader := e.Leader()
		followers := e.VotersBut(leader)
		e.move(followers[0], binary)
		e.moveAndCatchUpBySnapshot(followers[1], binary)
		e.wantLeaderOn(leader.Binary())

		leader.Kill()
		e.writes.AwaitProgress(followers...)
		e.rejoin(leader, leader.Binary())
		e.wantLeaderOn(binary)
		e.move(leader, binary)
	}

	// Upgrade again, this time with the leader first. Each directory now has files that
	// the current release wrote, and that the previous release has not kept up to date.
	leader := e.Leader()
	for _, s := range append([]*cluster.Server{leader}, e.VotersBut(leader)...) {
		e.move(s, e.current)
	}

	e.writes.Stop()
	tree, err := cluster.OneTree(e.Servers...)
	harness.Check(t, err)
	e.writes.Audit(tree)
	t.Logf("the tree has %d nodes", len(tree))
}

// An ensemble is three servers under a constant write load. Each server runs either the
// previous release or the current working tree.
type ensemble struct {
	harness.Ensemble
	previous, current string
	writes            *cluster.Ledger
	// holders are sessions that each own an ephemeral znode, with the oldest session
	// first.
	holders []*harness.Client
}

func start(t *testing.T) *ensemble {
	t.Helper()
	e := &ensemble{Ensemble: harness.Ensemble{T: t}, previous: buildPrevious(t), current: cluster.WorkingTree(t)}
	e.Cluster = cluster.ForTest(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Binary: e.previous, Settings: map[string]string{"snapCount": "1000"},
	})
	e.Leader()
	e.writes = cluster.StartLedger(t, e.Cluster, 20*time.Millisecond)
	for _, s := range e.Servers {
		e.addHolder(s)
	}
	e.writes.AwaitProgress(e.Servers...)
	return e
}

// wantLeaderOn checks that the leader runs the given binary. Otherwise the test would
// not cover the mix of releases that it is meant to.
func (e *ensemble) wantLeaderOn(binary string) {
	e.T.Helper()
	if leader := e.Leader(); leader.Binary() != binary {
		e.T.Fatalf("an election that nothing called for has made %v the leader", leader)
	}
}

// move restarts a server on another release, while the others take writes.
func (e *ensemble) move(s *cluster.Server, binary string) {
	e.T.Helper()
	harness.Check(e.T, s.Stop())
	e.writes.AwaitProgress(e.VotersBut(s)...)
	e.rejoin(s, binary)
}

// moveAndCatchUpBySnapshot restarts a follower on another release, and checks that it
// catches up by a SNAP. To force that, the follower misses more txn data than the leader
// keeps in memory, and far more than the size of the leader's newest snapshot.
func (e *ensemble) moveAndCatchUpBySnapshot(s *cluster.Server, binary string) {
	e.T.Helper()
	harness.Check(e.T, s.Stop())
	leader := e.Leader()
	conn := e.Connect(leader)
	large := rawclient.SetData("/", bytes.Repeat([]byte("x"), 512<<10), rawclient.AnyVersion)
	conn.OK(slices.Repeat([]rawclient.Request{large}, 40)...)
	conn.OK(rawclient.SetData("/", nil, rawclient.AnyVersion))
	harness.Eventually(e.T, "the leader takes a snapshot", func() bool { return leader.NewestSnapshot() >= conn.LastZxid })

	e.rejoin(s, binary)
	if n, err := s.Metric("zk_zooid_snaps_received"); err != nil || n == 0 {
		e.T.Fatalf("%v was not caught up by a snapshot: %v", s, err)
	}
}

// rejoin starts a stopped server with the given binary. It checks that all servers
// accept writes, that the sessions and their ephemerals have survived, and that no
// server has logged a problem. If the current release wrote the server's data, the
// previous release's "inspect verify" and "check" must first accept that data.
func (e *ensemble) rejoin(s *cluster.Server, binary string) {
	e.T.Helper()
	if s.Binary() == e.current {
		harness.Run(e.T, exec.Command(e.previous, "inspect", "verify", s.DataDir()))
		harness.Run(e.T, exec.Command(e.previous, "check", s.ConfigFile()))
	}
	s.UseBinary(binary)
	harness.Check(e.T, s.Start())
	e.Leader()
	e.writes.AwaitProgress(e.Servers...)
	e.wantEphemerals(s)
	harness.Check(e.T, e.Alarms())
	harness.Check(e.T, e.Complaints())
}

func nodeOf(holder *harness.Client) string { return fmt.Sprintf("/held-%x", holder.Hello.Session) }

func (e *ensemble) addHolder(s *cluster.Server) {
	e.T.Helper()
	conn := e.Connect(s)
	conn.OK(rawclient.Create(nodeOf(conn), nil, wire.Ephemeral))
	e.holders = append(e.holders, conn)
}

// wantEphemerals resumes each holder's session on s, and checks that the session still
// owns its ephemeral znode. It then closes the second-oldest session and opens a new
// one, so the oldest session lasts through the whole test.
func (e *ensemble) wantEphemerals(s *cluster.Server) {
	e.T.Helper()
	for i, old := range e.holders {
		conn := old.MoveTo(s)
		e.holders[i] = conn
		stat := conn.OK(rawclient.GetData(nodeOf(conn), false)).Stat()
		if stat.EphemeralOwner != old.Hello.Session {
			e.T.Fatalf("on %v, %s belongs to session %#x", s, nodeOf(old), stat.EphemeralOwner)
		}
	}
	leaving := e.holders[1]
	e.holders = slices.Delete(e.holders, 1, 2)
	leaving.OK(rawclient.CloseSession())
	replies, err := e.holders[0].Do(rawclient.Sync(), rawclient.Exists(nodeOf(leaving), false))
	harness.Check(e.T, err)
	if replies[1].Code != wire.NoNode {
		e.T.Fatalf("on %v, %s has outlived its session", s, nodeOf(leaving))
	}
	e.addHolder(s)
}
