package upgrade

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestRollingUpgradeAndBackUnderWrites(t *testing.T) {
	if testing.Short() {
		t.Skip("building the previous release takes too long for -short")
	}
	e := start(t)

	// The first pass has a previous leader with current followers, and after the
	// kill a current leader with a previous follower. The second has the reverse.
	for _, binary := range []string{e.current, e.previous} {
		leader := e.leader()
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

	// This time the leader goes first. Each directory has files that the current
	// release left, and that the previous one has not kept up to date.
	leader := e.leader()
	for _, s := range append([]*cluster.Server{leader}, e.VotersBut(leader)...) {
		e.move(s, e.current)
	}

	e.writes.Stop()
	tree, err := cluster.OneTree(e.Servers...)
	check(t, err)
	e.writes.Audit(tree)
	t.Logf("the tree has %d nodes", len(tree))
}

// An ensemble is three servers under writes, each on one of the two releases.
type ensemble struct {
	*cluster.Cluster
	t                 *testing.T
	previous, current string
	writes            *cluster.Ledger
	// holders each have an ephemeral node, and are in the order of their age.
	holders []*rawclient.Conn
}

func start(t *testing.T) *ensemble {
	t.Helper()
	e := &ensemble{t: t, previous: buildPrevious(t), current: cluster.WorkingTree(t)}
	e.Cluster = cluster.ForTest(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Binary: e.previous, Settings: map[string]string{"snapCount": "1000"},
	})
	e.leader()
	e.writes = cluster.StartLedger(t, e.Cluster, 20*time.Millisecond)
	for _, s := range e.Servers {
		e.addHolder(s)
	}
	e.writes.AwaitProgress(e.Servers...)
	return e
}

// leader waits until every running server serves.
func (e *ensemble) leader() *cluster.Server {
	e.t.Helper()
	leader, err := e.AwaitLeader()
	check(e.t, err)
	return leader
}

// wantLeaderOn shows that the test covers the mix that it means to.
func (e *ensemble) wantLeaderOn(binary string) {
	e.t.Helper()
	if leader := e.leader(); leader.Binary() != binary {
		e.t.Fatalf("an election that nothing called for has made %v the leader", leader)
	}
}

// move restarts a server on another release, while the others take writes.
func (e *ensemble) move(s *cluster.Server, binary string) {
	e.t.Helper()
	check(e.t, s.Stop())
	e.writes.AwaitProgress(e.VotersBut(s)...)
	e.rejoin(s, binary)
}

// moveAndCatchUpBySnapshot has a follower miss more than its leader keeps in
// memory, and far more than the leader's newest snapshot weighs.
func (e *ensemble) moveAndCatchUpBySnapshot(s *cluster.Server, binary string) {
	e.t.Helper()
	check(e.t, s.Stop())
	leader := e.leader()
	conn := e.connect(leader, rawclient.NewSession(longSession))
	large := rawclient.SetData("/", bytes.Repeat([]byte("x"), 512<<10), rawclient.AnyVersion)
	e.ok(conn, slices.Repeat([]rawclient.Request{large}, 40)...)
	e.ok(conn, rawclient.SetData("/", nil, rawclient.AnyVersion))
	check(e.t, cluster.Await("the leader takes a snapshot", func() bool { return leader.NewestSnapshot() >= conn.LastZxid }))

	e.rejoin(s, binary)
	if n, err := s.Metric("zk_zooid_snaps_received"); err != nil || n == 0 {
		e.t.Fatalf("%v was not caught up by a snapshot: %v", s, err)
	}
}

// rejoin starts a stopped server, and demands that all is well with it.
func (e *ensemble) rejoin(s *cluster.Server, binary string) {
	e.t.Helper()
	if s.Binary() == e.current {
		run(e.t, e.previous, "inspect", "verify", s.DataDir())
		run(e.t, e.previous, "check", s.ConfigFile())
	}
	s.UseBinary(binary)
	check(e.t, s.Start())
	e.leader()
	e.writes.AwaitProgress(e.Servers...)
	e.wantEphemerals(s)
	check(e.t, e.Alarms())
	check(e.t, e.Complaints())
}

// longSession outlasts the test, so a client need not ping.
const longSession = 2 * time.Minute

func (e *ensemble) connect(s *cluster.Server, hello wire.Hello) *rawclient.Conn {
	e.t.Helper()
	conn, err := s.Connect(hello)
	check(e.t, err)
	e.t.Cleanup(conn.Close)
	return conn
}

func (e *ensemble) ok(conn *rawclient.Conn, requests ...rawclient.Request) []rawclient.Frame {
	e.t.Helper()
	replies, err := cluster.Succeed(conn, requests...)
	check(e.t, err)
	return replies
}

func nodeOf(holder *rawclient.Conn) string { return fmt.Sprintf("/held-%x", holder.Hello.Session) }

func (e *ensemble) addHolder(s *cluster.Server) {
	e.t.Helper()
	conn := e.connect(s, rawclient.NewSession(longSession))
	e.ok(conn, rawclient.Create(nodeOf(conn), nil, wire.Ephemeral))
	e.holders = append(e.holders, conn)
}

// wantEphemerals resumes each holder's session on s, where it must still have its
// node. Then one session ends and another begins. The oldest lasts through the test.
func (e *ensemble) wantEphemerals(s *cluster.Server) {
	e.t.Helper()
	for i, old := range e.holders {
		old.Close()
		conn := e.connect(s, old.Resumption())
		e.holders[i] = conn
		stat := e.ok(conn, rawclient.GetData(nodeOf(conn), false))[0].Stat()
		if stat.EphemeralOwner != old.Hello.Session {
			e.t.Fatalf("on %v, %s belongs to session %#x", s, nodeOf(old), stat.EphemeralOwner)
		}
	}
	leaving := e.holders[1]
	e.holders = slices.Delete(e.holders, 1, 2)
	e.ok(leaving, rawclient.CloseSession())
	replies, err := e.holders[0].Do(rawclient.Sync(), rawclient.Exists(nodeOf(leaving), false))
	check(e.t, err)
	if replies[1].Code != wire.NoNode {
		e.t.Fatalf("on %v, %s has outlived its session", s, nodeOf(leaving))
	}
	e.addHolder(s)
}
