package accidents

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// An outage is an ensemble in which one follower, the victim, is stopped while the two
// healthy members keep serving.
type outage struct {
	*ensemble
	victim, leads *cluster.Server
	leadersEpoch  int64
}

// stopAFollower stops a zooid follower, and has the others acknowledge 100 creates.
func (e *ensemble) stopAFollower() outage {
	e.T.Helper()
	e.write(10)
	leader, victim, _ := e.roles()
	e.stop(victim)
	e.write(100)
	return outage{e, victim, leader, e.epoch(leader)}
}

// wantVictimRefusedOrRepaired starts the stopped follower, o.victim. It checks that this
// server either refuses to join or is repaired, and that it causes no election.
func (o outage) wantVictimRefusedOrRepaired() {
	o.T.Helper()
	before := o.history(o.victim)
	o.start(o.victim)
	o.wantRefusedOrRepaired(o.victim, before)
	o.wantNoElection(o.leads, o.leadersEpoch)
}

// wantVictimStaysOut starts the stopped follower, o.victim. It checks that this server refuses
// to join, keeps its files and causes no election. The argument `own` lists znodes that only
// this server has. None of them may reach the other members.
func (o outage) wantVictimStaysOut(own []string) {
	o.T.Helper()
	before, others := o.history(o.victim), o.VotersBut(o.victim)
	o.start(o.victim)
	o.wantStaysOut(o.victim, before)
	o.write(1)
	o.wantNodes(o.acked, own, others...)
	o.wantNoElection(o.leads, o.leadersEpoch)
	o.wantUnchanged(o.victim, before)
}

func TestFlippedBitInCurrentEpochDisplacesNoQuorum(t *testing.T) {
	t.Parallel()
	o := launch(t, zooids(3)).stopAFollower()
	o.flipEpochBit(o.victim, "currentEpoch")
	o.wantVictimRefusedOrRepaired()
}

func TestTwoRaisedEpochFilesDisplaceNoQuorum(t *testing.T) {
	t.Parallel()
	o := launch(t, zooids(3)).stopAFollower()
	o.flipEpochBit(o.victim, "currentEpoch")
	o.flipEpochBit(o.victim, "acceptedEpoch")
	o.wantVictimRefusedOrRepaired()
}

func TestMemberWithAnUnreadableEpochFileIsRepaired(t *testing.T) {
	t.Parallel()
	o := launch(t, zooids(3)).stopAFollower()
	o.edit(dataFile(o.victim, "currentEpoch"), func([]byte) []byte { return []byte("q") })
	before := o.history(o.victim)

	o.start(o.victim)
	o.wantVerdict(o.victim, damaged)
	o.wantNothingLost(o.Servers...)
	o.wantKept(o.victim, before)
}

func TestForeignDirectoryWithAHigherEpochStaysOut(t *testing.T) {
	t.Parallel()
	o := launch(t, zooids(3)).stopAFollower()
	dir, foreign := o.foreignData(o.leadersEpoch + 1)
	o.replaceData(o.victim, dir)
	o.wantVictimStaysOut(foreign)
}

// Both ensembles have used the same zxids, so the zxids alone suggest that the server with the
// other ensemble's log is merely behind.
func TestForeignDirectoryThatSeemsToLagStaysOut(t *testing.T) {
	t.Parallel()
	o := launch(t, zooids(3)).stopAFollower()
	dir, foreign := o.foreignData(1)
	o.replaceData(o.victim, dir)
	o.wantVictimStaysOut(foreign)
}

func TestMemberThatAloneWasRestoredStaysOut(t *testing.T) {
	t.Parallel()
	o := launch(t, zooids(3)).stopAFollower()
	older := o.copyOf(o.victim)
	harness.Wipe(o.T, o.victim)
	o.zooid("restore", older, o.victim.DataDir())
	o.wantVictimStaysOut(nil)
}
