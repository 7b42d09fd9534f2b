package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// The scenarios in this file are about a member whose history conflicts with its ensemble's:
// how the member stays out, and how an operator resolves the conflict.

const rescueEpoch = 1000

// wantReason waits until v is not ready, and the reason that it gives contains the given
// phrase.
func (s *scene) wantReason(v *Server, phrase string) {
	s.t.Helper()
	s.await("it says "+phrase, func() bool { return strings.Contains(v.whyNotReady(), phrase) })
}

func (s *scene) stopAll() {
	for _, v := range s.Servers {
		v.shutDown()
	}
}

func TestMemberThatStaysOutCopiesTheLeaderAfterADiscard(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		v, original := s.splitHistory(1)
		s.wantStaysOut(v)
		v.powerCycle()
		s.wantReason(v, "stays out")
		v.discard()
		v.Start()
		s.wantOnAll(original, false)
		s.require(len(v.files("zooid-kept-")) > 0, "its files are gone")
	})
}

func TestRescuedMemberLeadsTheOthersWhateverTheyHad(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		v, original := s.splitHistory(1)
		s.wantStaysOut(v)
		s.stopAll()
		s.stopChecking()
		must(t, v.rescue(rescueEpoch))
		first, late := s.others(v)[0], s.others(v)[1]
		v.Start()
		first.Start()
		s.wantServedWithout(late, original)

		// A quorum has adopted the history of v, on which zooid rescue was run. That completes
		// the rescue. From then on, v can make another server give up its history only while v
		// leads a quorum.
		first.Kill()
		late.Start()
		s.wantReason(late, "cannot follow")
		first.Start()
		s.wantServedWithout(nil, original)
		s.require(len(late.files("zooid-kept-")) > 0, "its files are gone")
	})
}

func TestRescueIsCancelledIfAQuorumIsStillServing(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, v, _, missed := s.missWrites()
		must(t, v.rescue(rescueEpoch))
		s.wantStaysOut(v)
		v.powerCycle()
		leader.powerCycle()
		s.wantServedWithout(v, missed)
	})
}

func TestMemberThatStaysOutLeadsOnceEveryOtherIsEmpty(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		v, original := s.splitHistory(1)
		s.wantStaysOut(v)
		s.stopChecking()
		for _, other := range s.others(v) {
			other.discard()
		}
		for _, other := range s.others(v) {
			other.Start()
		}
		s.wantServedWithout(nil, original)
	})
}

// runStandalone runs the stopped member v as a standalone server. That server writes at least
// one txn, and goes on until its last zxid is higher than the argument `beyond`. Afterwards v
// is stopped, and has the standalone server's disk.
func (s *scene) runStandalone(v *Server, beyond txn.Zxid) {
	alone := New(Options{Seed: s.opts.Seed, Voters: 1})
	defer alone.Close()
	alone.stopChecking()
	stray := alone.Servers[0]
	stray.mount(v.copyDisk())
	stray.Start()
	// Each handshake creates a session, and so writes a txn.
	newSession := wire.Hello{Timeout: int32(patience.Milliseconds())}
	for beyond = max(beyond, stray.Tree().Zxid()); stray.Tree().Zxid() <= beyond; {
		hello := alone.connect(nil, route{0, stray.ID})
		hello.receive, hello.failed = func([]byte) {}, func(error) {}
		hello.reach(time.Second, acceptClient)
		hello.Send(newSession.AppendClient(nil))
		alone.Run(moment)
	}
	stray.shutDown()
	v.mount(stray.copyDisk())
}

func TestMemberThatTookWritesAloneWinsNoElection(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, v, witness, missed := s.missWrites()
		s.runStandalone(v, s.Tip())
		leader.PowerCut()
		witness.PowerCut()
		for _, each := range s.Servers {
			each.Start()
		}
		s.wantServedWithout(v, missed)
		s.wantReason(v, "stays out")
	})
}

func TestMemberThatTookWritesAloneStaysOutThoughItSeemsToLag(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		_, v, _, _ := s.missWrites()
		s.runStandalone(v, 0)
		s.wantStaysOut(v)
	})
}

func TestForeignDirectoryThatCannotBeComparedWinsNoElection(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, v, witness, missed := s.missWrites()
		leader.PowerCut()
		witness.PowerCut()
		// A restore by an older release of zooid leaves no zooid-progress file. That file holds
		// the summary of the history (the lineage) that servers compare.
		v.restoreAlone(rescueEpoch)
		v.remove("zooid-progress")
		for _, each := range s.Servers {
			each.Start()
		}
		s.wantServedWithout(v, missed)
		s.wantReason(v, "stays out")
	})
}

func TestCurrentEpochThatRisesToThePromisedOneIsDamage(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		a.establish()
		a.lead(3)
		f.shutDown()
		f.raiseCurrentEpoch()
		f.Start()
		a.wantReason(f, "the data is damaged")
	})
}

func TestApacheLeaderTakesNoCommittedTxnAway(t *testing.T) {
	for name, sync := range map[string]func(*script){
		"TRUNC": func(a *script) { a.send(trunc, a.last(), nil) },
		"SNAP":  func(a *script) { a.sendSnapshot(); a.send(newLeader, a.epochStart(), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			playLeader(t, func(a *script, f *Server) {
				committed := a.establish()
				a.history = a.history[:1]
				a.lead(3)
				sync(a)
				a.wantReason(f, "stays out")
				a.Run(moment)
				a.wantOnDisk(f, committed)
				a.wantReason(f, "stays out")
			})
		})
	}
}

func TestMemberAheadOfAnApacheLeadersEpochStaysOut(t *testing.T) {
	play(t, Options{Voters: 3, AsApache: []int64{1}}, func(s *scene) {
		_, v, _, _ := s.missWrites()
		v.mount(s.foreignDisk(3))
		s.wantStaysOut(v)
		s.wantReason(v, "stays out")
	})
}

func TestLeaderDoesNotHandOverToAnApacheMembersHigherEpoch(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		s.makeLeader(s.Servers[1])
		leader := s.Servers[1]
		epoch, a := leader.epoch(), s.impersonate(s.Servers[2], leader)
		a.vote(a.id, 0, epoch+5, func() bool { return len(a.ballots.in) > 0 })
		a.introduce(epoch + 5)
		s.await("it is sent away", func() bool { return a.closed })
		s.Run(2 * SilenceLimit)
		s.require(s.Leader() == leader && leader.epoch() == epoch, "the leader was displaced")
	})
}

func TestMemberWithNoTxnYetBacksNoRestoredCandidate(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, lagging, v := s.settleThree()
		lagging.Kill()
		s.create(s.connect(leader), "/a")
		leader.Kill()
		v.shutDown()
		v.restoreAlone(rescueEpoch)
		v.Start()
		lagging.Start()
		s.wantNoService()
		leader.Start()
		s.wantServedWithout(v, "/a")
	})
}
