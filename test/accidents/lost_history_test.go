package accidents

import (
	"maps"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// wantWipedMemberWaits wipes one member, and starts it together with a member that has
// missed 100 creates. The two must not serve until the intact member starts, because
// only that member has those creates.
func (e *ensemble) wantWipedMemberWaits(wiped, lagging, intact *cluster.Server) {
	e.T.Helper()
	e.write(10)
	e.stop(lagging)
	e.Leader()
	e.write(100)
	e.stop(wiped, intact)
	harness.Wipe(e.T, wiped)

	e.start(wiped, lagging)
	e.wantVerdict(wiped, noData)
	e.wantNotReady(wiped, noData)
	e.wantNoService()

	e.serve(intact)
	e.wantNothingLost(e.Servers...)
}

func TestWipedAndLaggingMembersWaitForTheThird(t *testing.T) {
	t.Parallel()
	e := launch(t, zooids(3))
	leader, a, b := e.roles()
	e.wantWipedMemberWaits(a, b, leader)
}

// A fork is an ensemble whose history has split. Two members are serving, but they lack some
// writes. The third member, called the outsider, is stopped, and knows that those writes were
// committed.
type fork struct {
	*ensemble
	outsider *cluster.Server
	// The field `own` lists the znodes that only the stopped member has. The field `theirs`
	// lists the znodes that only the two serving members have.
	own, theirs []string
}

// forkByRollback has one follower miss 100 creates, and restores the other follower from a
// copy made before those creates. It then has the two followers serve without the old leader.
func forkByRollback(t *testing.T) fork {
	t.Helper()
	e := launch(t, zooids(3))
	e.write(10)
	leader, a, b := e.roles()
	e.stop(a)
	old := e.copyOf(a)
	e.serve(a)
	e.stop(b)
	e.write(100)
	e.stop(a, leader)
	e.replaceData(a, old)
	e.serve(a, b)
	return fork{e, leader, e.acked[10:], e.create("/theirs", 5)}
}

// forkByWipe wipes two members after 100 creates, has them serve without the third, and
// creates n new znodes on them.
func forkByWipe(t *testing.T, n int) fork {
	t.Helper()
	e := launch(t, zooids(3))
	e.write(100)
	leader, a, b := e.roles()
	e.stop(e.Servers...)
	harness.Wipe(e.T, a)
	harness.Wipe(e.T, b)
	e.serve(a, b)
	return fork{e, leader, e.acked, e.create("/theirs", n)}
}

// forkByGrowth turns a standalone server into an ensemble of three, but starts the members in
// the wrong order. The two new, empty members serve before the member with the data has
// started.
func forkByGrowth(t *testing.T) fork {
	t.Helper()
	e, first := outgrowStandalone(t)
	e.serve(e.VotersBut(first)...)
	return fork{e, first, e.acked, e.create("/theirs", 5)}
}

// outgrowStandalone returns three stopped members. The first has served alone and has data.
func outgrowStandalone(t *testing.T) (*ensemble, *cluster.Server) {
	t.Helper()
	opts, alone := zooids(3), true
	opts.Each = func(s *cluster.Server, settings map[string]string) {
		if s.ID == 1 && alone {
			maps.DeleteFunc(settings, func(key, _ string) bool { return strings.HasPrefix(key, "server.") })
		}
	}
	e := prepare(t, opts)
	first := e.Servers[0]
	e.serve(first)
	e.write(100)
	e.stop(first)
	alone = false
	harness.Check(t, first.Configure(nil))
	return e, first
}

// wantOutsiderStaysOut starts f.outsider, the member whose history conflicts with the
// ensemble's, and checks that it refuses to join and does not disturb the other members. It
// returns the outsider's files as they were before the start.
func (f fork) wantOutsiderStaysOut() files {
	f.T.Helper()
	leader := f.Leader()
	epoch, before := f.epoch(leader), f.history(f.outsider)
	f.start(f.outsider)
	f.wantStaysOut(f.outsider, before)
	f.wantNodes(f.theirs, f.own, f.VotersBut(f.outsider)...)
	f.wantNoElection(leader, epoch)
	return before
}

func TestOldLeaderStaysOutAfterAMemberWasRolledBack(t *testing.T) {
	t.Parallel()
	f := forkByRollback(t)
	f.wantOutsiderStaysOut()

	// A restart must not make the outsider, the member that refuses to join, forget which txns
	// it knew to be committed.
	f.outsider.Kill()
	f.wantOutsiderStaysOut()
}

// The wiped members reuse the old zxids, so their history can be either shorter or
// longer than the intact member's.
func TestIntactMemberStaysOutAfterTwoWereWiped(t *testing.T) {
	t.Parallel()
	for name, n := range map[string]int{"they wrote less": 5, "they wrote more": 200} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forkByWipe(t, n).wantOutsiderStaysOut()
		})
	}
}

func TestStandaloneServerGrowsToThreeMembers(t *testing.T) {
	t.Parallel()
	e, first := outgrowStandalone(t)
	e.start(first)
	e.wantNotReady(first)
	e.start(e.VotersBut(first)...)
	e.wantNothingLost(e.Servers...)

	// Stop the first server, to show that the new members have their own copies of the
	// data.
	e.stop(first)
	e.Leader()
	e.wantNothingLost(e.VotersBut(first)...)
	harness.Check(t, e.Alarms())
}
