package accidents

import (
	"bytes"
	"os"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// A trio is an ensemble of three in which one member lags behind. A test damages the files of
// a second member, the victim. Only the third member, `intact`, then has every acknowledged
// write.
type trio struct {
	*ensemble
	victim, intact, lagging *cluster.Server
}

// leaveOneBehind starts an ensemble and creates 10 znodes. It then stops a follower,
// which becomes the lagging member, and creates 100 more.
func leaveOneBehind(t *testing.T, opts cluster.Options) trio {
	t.Helper()
	e := launch(t, opts)
	e.write(10)
	intact, lagging, victim := e.roles()
	e.stop(lagging)
	e.write(100)
	return trio{e, victim, intact, lagging}
}

// beginEpoch restarts the two up-to-date members, e.victim and e.intact, and writes a little,
// so that both have a new epoch and a new log file.
func (e trio) beginEpoch() {
	e.T.Helper()
	e.restart(e.victim, e.intact)
	e.write(5)
}

// wantWaitAndRepair starts the damaged member (e.victim) and the lagging member, and checks
// that they do not serve. It then starts the intact member, and checks that the damaged member
// is repaired and that no write is lost.
func (e trio) wantWaitAndRepair() {
	e.T.Helper()
	before := e.history(e.victim)
	e.start(e.victim, e.lagging)
	e.wantVerdict(e.victim, damaged)
	e.wantNotReady(e.victim)
	e.wantNotReady(e.lagging)
	e.wantNoService()

	e.start(e.intact)
	e.wantNothingLost(e.Servers...)
	e.wantKept(e.victim, before)
}

func TestOlderLogThatLostItsEndIsDamage(t *testing.T) {
	t.Parallel()
	e := leaveOneBehind(t, zooids(3))
	e.beginEpoch()
	e.stop(e.victim, e.intact)
	e.cut(logs(e.victim)[0], 4<<10)
	e.wantWaitAndRepair()
}

func TestLockThatWasCutFromALogIsNotGivenOutAgain(t *testing.T) {
	t.Parallel()
	lock := rawclient.Create("/lock", nil, wire.Ephemeral)
	e := leaveOneBehind(t, zooids(3))
	holder := e.Connect(e.victim)
	// Write more txns, so that the later cut of the log does not reach back to the txn that
	// opened the lock holder's session.
	e.write(50)
	holder.OK(lock)
	e.beginEpoch()
	e.stop(e.victim, e.intact)
	e.cut(logs(e.victim)[0], 4<<10)

	e.start(e.victim, e.lagging)
	if e.awaitVerdict(e.victim, damaged) == "" {
		_, err := cluster.Succeed(e.Connect(e.victim).Conn, lock)
		t.Fatalf("%v serves, and a second client took the lock: %t", e.victim, err == nil)
	}
	e.wantNotReady(e.lagging)
	e.wantNoService()

	e.start(e.intact)
	e.wantNothingLost(e.Servers...)
	stat := e.Connect(e.victim).OK(rawclient.GetData("/lock", false)).Stat()
	if stat.EphemeralOwner != holder.Hello.Session {
		t.Errorf("the lock belongs to session %#x, want %#x", stat.EphemeralOwner, holder.Hello.Session)
	}
}

func TestZeroedSectorOnAMemberIsDamage(t *testing.T) {
	t.Parallel()
	e := leaveOneBehind(t, zooids(3))
	e.stop(e.victim, e.intact)
	e.zeroSector(e.victim)
	e.wantWaitAndRepair()
}

func TestZeroedSectorOnAStandaloneServerIsDamage(t *testing.T) {
	t.Parallel()
	e := launch(t, zooids(1))
	s := e.Servers[0]
	e.write(1000)
	e.stop(s)
	e.zeroSector(s)
	before := e.history(s)
	e.wantRefusalToStart(s)

	e.zooid("rescue", "--yes", s.ConfigFile())
	e.serve(s)
	e.wantNodes(e.acked[:10], e.acked[100:], s)
	e.wantKept(s, before)
}

func TestOneByteCutAfterACleanStopIsDamage(t *testing.T) {
	t.Parallel()
	e := launch(t, zooids(1))
	s := e.Servers[0]
	conn := e.Connect(s)
	conn.OK(rawclient.Create("/last", []byte("/last"), wire.Persistent))
	e.acked = []string{"/last"}
	e.stop(s)
	e.cut(logs(s)[0], 1)
	e.wantRefusalToStart(s)
}

func TestZeroedSectorAfterAKillIsDamage(t *testing.T) {
	t.Parallel()
	e := launch(t, zooids(1))
	s := e.Servers[0]
	e.write(100)
	// The progress file records how far the log has got. Wait for it to change twice. The first
	// update may have begun before the 100 writes were done, so only the second is sure to cover
	// them.
	conn := e.Connect(s)
	progress := func() []byte {
		content, _ := os.ReadFile(dataFile(s, "zooid-progress")) // The file may not exist yet.
		return content
	}
	for range 2 {
		before := progress()
		e.Eventually("the progress file changes", func() bool {
			conn.OK(rawclient.SetData("/", nil, rawclient.AnyVersion))
			return !bytes.Equal(progress(), before)
		})
	}
	s.Kill()
	e.zeroSector(s)
	e.wantRefusalToStart(s)
}

func withLogDirs() cluster.Options {
	return cluster.Options{Voters: cluster.Zooid.Times(3), SeparateLogDir: true}
}

func TestMemberWithAnUnmountedLogDirDoesNotVote(t *testing.T) {
	t.Parallel()
	e := leaveOneBehind(t, withLogDirs())
	e.beginEpoch()
	e.stop(e.victim, e.intact)
	e.unmountLogs(e.victim)
	e.wantWaitAndRepair()
}

func TestNoEmptyTreeIsServedWhenEveryLogDirIsUnmounted(t *testing.T) {
	t.Parallel()
	e := launch(t, withLogDirs())
	e.write(100)
	e.stop(e.Servers...)
	var mounts []func()
	for _, s := range e.Servers {
		mounts = append(mounts, e.unmountLogs(s))
	}

	e.start(e.Servers...)
	if e.awaitVerdict(e.Servers[0], damaged) == "" {
		// The servers may serve if their snapshots hold every znode, because they then do
		// not need their logs.
		e.wantNothingLost(e.Servers...)
		return
	}
	for _, s := range e.Servers {
		e.wantNotReady(s, rescue)
	}
	e.wantNoService()

	e.stop(e.Servers...)
	for _, mount := range mounts {
		mount()
	}
	e.start(e.Servers...)
	e.wantNothingLost(e.Servers...)
}

func TestEnsembleThatIsAllDamagedWaitsForARescue(t *testing.T) {
	t.Parallel()
	e := launch(t, zooids(3))
	e.write(100)
	e.stop(e.Servers...)
	for _, s := range e.Servers {
		e.zeroSector(s)
	}

	e.start(e.Servers...)
	for _, s := range e.Servers {
		e.wantVerdict(s, damaged)
		e.wantNotReady(s, rescue)
	}
	e.wantNoService()

	e.rescueFrom(e.Servers[0])
	e.wantNodes(e.acked[:10], e.acked[50:], e.Servers...)
}
