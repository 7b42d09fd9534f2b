package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/history"
)

// createMany creates enough nodes to span several sectors of a log, and returns the path of
// the last node.
func (s *scene) createMany(c *Client, prefix string) (last string) {
	s.t.Helper()
	for i := range 20 {
		last = fmt.Sprint(prefix, i)
		s.create(c, last)
	}
	return last
}

// missWrites makes one of three servers miss some writes. It stops the follower `absent`, and
// then commits writes on the leader and on the other follower, `witness`. The result `missed`
// is the path of the last node that those writes create.
func (s *scene) missWrites() (leader, absent, witness *Server, missed string) {
	s.t.Helper()
	leader, absent, witness = s.settleThree()
	c := s.connect(leader)
	s.create(c, "/before")
	s.quiesce()
	absent.shutDown()
	missed = s.createMany(c, "/missed")
	c.Vanish()
	s.quiesce()
	return leader, absent, witness, missed
}

// quiesce waits until the running servers have converged and have nothing left to write to
// disk.
func (s *scene) quiesce() {
	s.t.Helper()
	s.settle()
	s.Run(SilenceLimit)
}

// wantStaysOut starts v, and checks that v does not serve, does not change its logs or
// snapshots, and does not displace the leader.
func (s *scene) wantStaysOut(v *Server) {
	s.t.Helper()
	leader, files := s.settle(), v.historyFiles()
	epoch := leader.epoch()
	v.Start()
	s.require(!s.Until(5*time.Second, v.serving), "s%d serves", v.ID)
	s.require(s.Leader() == leader && leader.epoch() == epoch, "the leader was displaced")
	s.require(maps.Equal(files, v.historyFiles()), "s%d has changed its files", v.ID)
}

// wantServedWithout waits until every running server other than v is serving and has the node
// at path. v may be nil.
func (s *scene) wantServedWithout(v *Server, path string) {
	s.t.Helper()
	s.await("the others serve "+path, func() bool {
		return !slices.ContainsFunc(s.others(v), func(o *Server) bool { return o.Running() && (!o.serving() || !o.has(path)) })
	})
}

func TestMemberWithADamagedEpochFileIsRepaired(t *testing.T) {
	for _, name := range []string{"currentEpoch", "acceptedEpoch"} {
		for _, bit := range []int{0, 1, 6} {
			t.Run(fmt.Sprint(name, " bit ", bit), func(t *testing.T) {
				play(t, Options{Voters: 3}, func(s *scene) {
					_, v, _, missed := s.missWrites()
					v.flipBit(v.files(name)[0], bit)
					v.Start()
					s.require(v.Running(), "it does not start: %v", v.Failure)
					s.wantOnAll(missed, true)
				})
			})
		}
	}
}

func TestAnotherEnsemblesDirectoryStaysOutWhateverItsEpoch(t *testing.T) {
	for name, epochs := range map[string][2]int{"higher": {1, 4}, "equal": {1, 1}, "lower": {4, 1}} {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3}, func(s *scene) {
				for range epochs[0] - 1 {
					s.settle().powerCycle()
				}
				leader, v, _, missed := s.missWrites()
				v.mount(s.foreignDisk(epochs[1]))
				s.wantStaysOut(v)

				// The server that has another ensemble's data directory must not win the next
				// election either.
				leader.powerCycle()
				v.powerCycle()
				s.wantServedWithout(v, missed)
				s.require(!v.serving(), "it serves")
			})
		})
	}
}

func TestAnotherEnsemblesDirectoryWinsNoElection(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, v, witness, missed := s.missWrites()
		leader.PowerCut()
		witness.PowerCut()
		v.mount(s.foreignDisk(4))
		for _, each := range s.Servers {
			each.Start()
		}
		s.wantServedWithout(v, missed)
	})
}

func TestOlderLogThatLostItsEndIsDamage(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		intact, lagging, v, missed := s.missWrites()
		v.powerCycle()
		s.quiesce()
		s.create(s.connect(v), "/next epoch")
		s.quiesce()
		intact.shutDown()
		v.shutDown()
		v.cutEnd(v.files("log.")[0], 700)
		v.Start()
		lagging.Start()
		s.wantNoService()
		intact.Start()
		s.wantOnAll(missed, true)
	})
}

func TestMemberThatLostTheEndOfItsLogCompletesNoQuorum(t *testing.T) {
	for name, harm := range map[string]func(*Server){
		"cut inside a txn":  func(v *Server) { v.cutEnd(v.files("log.")[0], 20) },
		"cut between txns":  func(v *Server) { v.cutEnd(v.files("log.")[0], v.dataSize(v.files("log.")[0])-16) },
		"zeroed sector":     func(v *Server) { v.zeroSector(v.files("log.")[0], 0) },
		"unmounted log dir": func(v *Server) { v.remove("log.") },
		"wiped":             (*Server).wipe,
	} {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3}, func(s *scene) {
				leader, lagging, v, missed := s.missWrites()
				leader.PowerCut()
				v.shutDown()
				harm(v)
				v.Start()
				lagging.Start()
				s.wantNoService()
				v.powerCycle()
				s.wantNoService()
				leader.Start()
				s.wantOnAll(missed, true)
			})
		})
	}
}

func TestZeroedSectorAfterACleanStopIsDamage(t *testing.T) {
	play(t, Options{Voters: 1}, func(s *scene) {
		v := s.settle()
		s.createMany(s.connect(v), "/n")
		v.Stop()
		s.await("it has stopped", func() bool { return !v.Running() })
		v.PowerCut()
		v.zeroSector(v.files("log.")[0], 1)
		files := v.historyFiles()
		v.Start()
		s.require(!v.Running() && maps.Equal(files, v.historyFiles()), "it started, or changed its files")
	})
}

func TestEnsembleThatLostEveryLogServesNothing(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		s.create(s.connect(s.settle()), "/a")
		s.quiesce()
		for _, v := range s.Servers {
			v.shutDown()
			v.remove("log.")
		}
		for _, v := range s.Servers {
			v.Start()
		}
		s.wantNoService()
	})
}

func TestTwoWipedMembersFollowTheIntactOneWhenAllAreHeard(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		intact, a, b, missed := s.missWrites()
		a.wipe()
		b.wipe()
		a.Start()
		s.wantNoService()
		b.Start()
		s.wantOnAll(missed, true)
		s.require(s.Leader() == intact, "s%d leads", s.Leader().ID)
	})
}

func TestOldLeaderKeepsWhatARolledBackQuorumLacks(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		old, b, a := s.settleThree()
		c := s.connect(old)
		s.quiesce()
		copied, forkAt := a.copyDisk(), s.Tip()
		b.Kill()
		s.createMany(c, "/missed")
		s.quiesce()
		old.Kill()
		a.mount(copied)
		s.rewind(forkAt)
		a.Start()
		b.Start()
		s.create(s.connect(b), "/other")
		s.wantStaysOut(old)
	})
}

func TestIntactMemberStaysOutOfTheEnsembleThatTwoWipedOnesFormed(t *testing.T) {
	for _, writes := range []int{1, 3} {
		t.Run(fmt.Sprint(writes, " fills"), func(t *testing.T) {
			play(t, Options{Voters: 3}, func(s *scene) {
				intact, _ := s.splitHistory(writes)
				s.wantStaysOut(intact)
			})
		})
	}
}

// splitHistory stops one of three servers with its data intact, and wipes the other two. The
// wiped servers form a new ensemble and commit batches of writes, as many as the argument
// `fills` says. The result `original` is the path of a node that only the intact server has.
func (s *scene) splitHistory(fills int) (intact *Server, original string) {
	s.t.Helper()
	intact, a, b, original := s.missWrites()
	intact.Kill()
	a.wipe()
	b.wipe()
	s.rewind(0)
	a.Start()
	b.Start()
	c := s.connect(a)
	for i := range fills {
		s.createMany(c, fmt.Sprint("/new", i, "-"))
	}
	s.quiesce()
	return intact, original
}

func TestTruncatedLogStaysDamagedAfterAPromiseToANewLeader(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		a.establish()
		a.broadcast(1)
		f.shutDown()
		f.cutEnd(f.files("log.")[0], 20)
		f.Start()
		third := a.impersonate(a.Servers[1], f)
		third.vote(a.id, 0, 0, func() bool { return len(third.ballots.in) > 0 })
		a.lead(3)
		f.powerCycle()
		a.require(f.Status().Damaged, "it trusts its log again")
	})
}

func TestWipedMemberIsUntrustedUntilItHasItsLeadersEpoch(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		_, v, _, _ := s.missWrites()
		for n, wasCut := 0, true; wasCut; n++ {
			v.wipe()
			v.Start()
			wasCut = s.cutPowerAt(v, n, v.serving)
			adopted := s.currentEpoch(v) > 0
			v.powerCycle()
			s.require(adopted || v.Tree().Zxid() == 0 || v.Status().Lost, "after a cut at step %d it trusts a history with no epoch", n)
		}
	})
}

func TestInterruptedSyncsDoNotEvictTheOriginalFromTheKeptFiles(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		_, v, _, _ := s.missWrites()
		damaged := s.contents(v, v.corruptFirst("log"))
		for range 5 {
			v.Start()
			installed := false
			v.FS.SetFault(func(_, name string) error {
				installed = installed || strings.Contains(name, "zooid-install-")
				return nil
			})
			s.await("it has installed a snapshot", func() bool { return installed })
			v.Kill()
		}
		v.Start()
		s.settle()
		s.wantKeptCopy(v, damaged)
	})
}

func TestServerWithADistrustMarkerDoesNotServeAloneWithoutARescue(t *testing.T) {
	play(t, Options{Voters: 1}, func(s *scene) {
		v := s.settle()
		s.create(s.connect(v), "/a")
		s.stopChecking()
		v.shutDown()
		must(t, history.WriteMarker(v.FS, DataDir+"/version-2", -1))
		v.Start()
		s.require(!v.Running(), "it serves")
		must(t, v.rescue(rescueEpoch))
		v.Start()
		s.wantServedWithout(nil, "/a")
	})
}
