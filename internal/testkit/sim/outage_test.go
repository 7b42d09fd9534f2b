package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// wantWriteWithin checks that a new client can connect to the given server and have a write
// answered, all within the time limit.
func (s *scene) wantWriteWithin(limit time.Duration, home *Server) {
	s.t.Helper()
	began := s.Now()
	c := s.connectFor(home, SessionTimeout)
	var call *Call
	s.await("a write is answered", func() bool {
		if c.Connected() && (call == nil || call.Lost) {
			call = c.Write(Create("/progress", nil, wire.Persistent))
		}
		return call != nil && call.Answered
	})
	s.require(s.Now()-began <= limit, "a write took %v", s.Now()-began)
}

func TestMajorityServesThoughTheOldLeaderStillReachesOneFollower(t *testing.T) {
	for _, dead := range []int{0, 1} {
		t.Run(fmt.Sprint(dead, " dead"), func(t *testing.T) {
			play(t, Options{Voters: 5}, func(s *scene) {
				leader := s.settle()
				c, rest := s.connect(leader), s.others(leader)
				s.quiesce()
				for _, v := range rest[:3] {
					s.Cut(leader, v)
					s.Cut(v, leader)
				}
				for _, v := range rest[:dead] {
					v.Kill()
				}
				c.Write(persistent("/tail"))
				s.wantWriteWithin(5*SilenceLimit, rest[2])
			})
		})
	}
}

func TestCandidateThatCannotWriteStepsAside(t *testing.T) {
	for name, harm := range map[string]func(*Server){
		"full": func(v *Server) { v.FS.SetFull(true) },
		"hung": func(v *Server) { v.DiskTime = patience },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, Options{Voters: 3}, func(s *scene) {
				leader, other, best := s.settleThree()
				s.create(s.connect(leader), "/a")
				s.quiesce()
				harm(best)
				leader.Kill()
				s.Run(moment)
				leader.Start()
				s.wantWriteWithin(3*SilenceLimit, other)
			})
		})
	}
}

func TestMajorityPassesOverAnApacheCandidateThatCannotWin(t *testing.T) {
	play(t, Options{Voters: 5, AsApache: []int64{5}}, func(s *scene) {
		s.makeLeader(s.Servers[4])
		s.quiesce()
		apache, rest := s.Servers[4], s.Servers[:4]
		rest[0].Kill()
		for _, v := range rest[1:3] {
			s.Cut(apache, v)
			s.Cut(v, apache)
		}
		s.wantWriteWithin(15*SilenceLimit, rest[1])
	})
}

func TestLeaderWhoseOnlyFollowerCannotWriteMakesWay(t *testing.T) {
	play(t, Options{Voters: 5}, func(s *scene) {
		leader := s.settle()
		rest := s.others(leader)
		s.quiesce()
		rest[0].DiskTime = patience
		for _, v := range rest[1:3] {
			s.Cut(leader, v)
			s.Cut(v, leader)
		}
		s.wantWriteWithin(maxOutage*SilenceLimit, rest[3])
	})
}

func TestEnsembleWhoseDisksAreAllSlowGetsALeader(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		s.quiesce()
		for _, v := range s.Servers {
			v.DiskTime = SilenceLimit * 3 / 2
			v.powerCycle()
		}
		s.settle()
	})
}

func TestFollowerReturnsToAnApacheCandidateThatIsSlowToLead(t *testing.T) {
	playLeader(t, func(a *script, f *Server) {
		a.vote(a.id, 0, 1, func() bool { return a.scriptConn != nil })
		a.expect(followerInfo)
		a.scriptConn.Close()
		a.await("it gives up", func() bool { return f.Status().Zab.Elections > 1 })
		a.scriptConn = nil
		a.claimToLead(1, func() bool { return a.scriptConn != nil })
		a.expect(followerInfo)
	})
}

func TestFollowerThatReturnsWithAnOpenTxnIsNotKeptWaitingForAHungDisk(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, hung, healthy := s.settleThree()
		c := s.connect(leader)
		s.quiesce()
		hung.DiskTime = patience
		s.Cut(healthy, leader)
		c.Write(persistent("/open"))
		s.Run(moment)
		healthy.Kill()
		s.Reset(leader, healthy)
		s.Heal()
		healthy.Start()
		s.wantWriteWithin(maxOutage*SilenceLimit, healthy)
	})
}

func TestLeaderWithAHungDiskAndOneFollowerMakesWay(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, loyal, distant := s.settleThree()
		s.quiesce()
		leader.DiskTime = patience
		s.Cut(leader, distant)
		s.Cut(distant, leader)
		s.wantWriteWithin(maxOutage*SilenceLimit, loyal)
	})
}

func TestCandidateWhoseLogHasRottedSinceItsStartMakesWay(t *testing.T) {
	play(t, Options{Voters: 3, Configure: func(_ *config.Config, l *replica.Limits) { l.History.Recent = 0 }}, func(s *scene) {
		leader, lagging, witness, missed := s.missWrites()
		witness.Kill()
		s.await("the leader gives up", func() bool { return !leader.serving() })
		leader.FS.Corrupt(leader.files("log.")[0], 700)
		lagging.Start()
		s.await("it finds its damage", func() bool { return leader.Status().Damaged })
		witness.Start()
		s.wantOnAll(missed, true)
	})
}

func TestCandidateDoesNotCountOnAnApacheVoterThatNeverAnswers(t *testing.T) {
	play(t, Options{Voters: 5, AsApache: []int64{1}}, func(s *scene) {
		leader := s.Servers[4]
		s.makeLeader(leader)
		s.Servers[0].Pause()
		for _, v := range s.Servers[1:3] {
			s.Cut(leader, v)
			s.Cut(v, leader)
		}
		s.breakQuorumLinks(leader)
		s.wantWriteWithin(maxOutage*SilenceLimit, s.Servers[1])
	})
}

// A server that supports no candidate sends an abstention as its vote. Apache ignores
// abstentions, so it never learns which election round such a server is in. The wiped servers
// therefore have to vote for the Apache candidate, so that the candidate joins their round.
func TestMembersWithNoDataDrawAnApacheCandidateIntoTheirRound(t *testing.T) {
	play(t, Options{Voters: 3, AsApache: []int64{3}}, func(s *scene) {
		apache, empty := s.Servers[2], s.Servers[:2]
		s.makeLeader(apache)
		s.create(s.connect(apache), "/a")
		for _, v := range empty {
			v.shutDown()
		}
		for _, v := range empty {
			v.wipe()
			v.Start()
			v.DiskTime = SilenceLimit / 2
		}
		s.await("both turn to it", func() bool {
			return len(s.pipesOf(empty[0], zab.QuorumPort)) > 0 && len(s.pipesOf(empty[1], zab.QuorumPort)) > 0
		})
		apache.Kill()
		s.Run(4 * SilenceLimit)
		for _, v := range empty {
			v.DiskTime = apache.DiskTime
		}
		apache.Start()
		s.wantOnAll("/a", true)
	})
}
