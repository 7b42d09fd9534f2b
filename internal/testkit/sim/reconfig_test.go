package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestAnOpenChangeNeedsBothQuorumsEvenAfterARestart(t *testing.T) {
	play(t, Options{Voters: 3, Reconfig: true}, func(s *scene) {
		leader, a, heir := s.settleThree()
		c := s.connect(leader)
		heir.DiskTime = time.Second
		c.Reconfigure(heir.Line(false))
		s.await("the old quorum has the change", func() bool { return leader.next != nil && a.next != nil })
		heir.PowerCut()
		leader.powerCycle()
		a.powerCycle()
		s.Run(5 * time.Second)
		s.require(s.Leader() == nil, "the old voters lead without the new one")

		heir.DiskTime = 0
		heir.Start()
		s.await("the new voter leads", func() bool { return s.Leader() == heir })
		leader.Kill()
		a.Kill()
		s.create(s.connect(heir), "/alone")
	})
}

func TestALeaderThatIsRemovedHandsOverWithoutFailingAWrite(t *testing.T) {
	play(t, Options{Voters: 3, Reconfig: true}, func(s *scene) {
		leader, a, b := s.settleThree()
		c := s.connect(a)
		stop := s.keepWriting(time.Millisecond, s.connect(a), s.connect(b))
		first, second := c.Reconfigure(a.Line(false), b.Line(false)), c.Reconfigure(a.Line(false))
		s.require(s.awaitAnswer(first).Code == wire.OK, "the change gave %d", first.Code)
		s.awaitAnswer(second)
		s.awaitSuccessor(leader)
		s.require(stop() < 50*time.Millisecond, "the writes paused for long")
	})
}

func TestAVoterThatIsBeingDemotedDoesNotCountForTheNextChange(t *testing.T) {
	play(t, Options{Voters: 3, Reconfig: true}, func(s *scene) {
		leader, a, b := s.settleThree()
		c := s.connect(leader)
		s.Delay(leader, a, 100*time.Millisecond)
		s.awaitAnswer(c.Reconfigure(leader.Line(false), a.Line(true), b.Line(false)))
		code := s.awaitAnswer(c.Reconfigure(leader.Line(false), a.Line(false))).Code
		s.require(code == wire.NewConfigNoQuorum, "making it a voter that is needed gave %d", code)
	})
}

func TestAnObserverThatIsBeingPromotedGivesItsVote(t *testing.T) {
	play(t, Options{Voters: 3, Observers: 1, Reconfig: true}, func(s *scene) {
		leader, a, b := s.settleThree()
		c, observer := s.connect(leader), s.Servers[3]
		b.PowerCut()
		c.Reconfigure(leader.Line(false), a.Line(false), b.Line(false), observer.Line(false))
		s.await("it follows", func() bool { return observer.Status().Zab.Mode == "follower" })
		s.create(s.connect(observer), "/a")
	})
}

func TestAnOperatorsListOverrulesAChangeInTheHistory(t *testing.T) {
	play(t, Options{Voters: 5, Reconfig: true}, func(s *scene) {
		leader := s.settle()
		rest, c := s.others(leader), s.connect(leader)
		behind := rest[0]
		behind.Kill()
		s.awaitAnswer(c.Reconfigure(leader.Line(false), behind.Line(true), rest[1].Line(false), rest[2].Line(false), rest[3].Line(false)))
		s.Run(time.Second)
		for _, v := range s.Servers {
			v.Kill()
		}
		list := &quorum.Membership{Members: []quorum.Member{behind.Line(false), leader.Line(false)}}
		for _, v := range []*Server{leader, behind} {
			v.members, v.next = list, nil
			v.Start()
		}
		s.create(s.connect(behind), "/a")
	})
}

func TestAChangeTakesEffectThoughTheDataIsOlderThanTheMembership(t *testing.T) {
	ahead := func(cfg *config.Config, _ *replica.Limits) {
		cfg.MembershipVersion = max(cfg.MembershipVersion, 0x300000002)
	}
	play(t, Options{Voters: 3, Reconfig: true, Configure: ahead}, func(s *scene) {
		leader, a, _ := s.settleThree()
		s.awaitAnswer(s.connect(leader).Reconfigure(leader.Line(false), a.Line(false)))
		s.require(leader.Status().Zab.Membership.Voters() == 2, "three still vote")
	})
}

// The server had promised a higher epoch to a candidate that failed, and was then removed. It must be
// connected before it can be added again, so it needs a new epoch although it is no member.
func TestARemovedServerThatHasPromisedAHigherEpochCanComeBack(t *testing.T) {
	play(t, Options{Voters: 3, Reconfig: true}, func(s *scene) {
		leader, a, removed := s.settleThree()
		c := s.connect(a)
		s.create(c, "/a")
		s.Run(time.Second)
		removed.shutDown()
		removed.setEpoch("acceptedEpoch", fmt.Append(nil, leader.epoch()+1))
		s.awaitAnswer(c.Reconfigure(leader.Line(false), a.Line(false)))
		s.create(c, "/b")
		removed.Start()
		s.await("it has caught up", func() bool { return removed.has("/b") })
		s.require(c.Disconnects == 0, "a client noticed")
	})
}
