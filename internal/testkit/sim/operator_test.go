package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/slow"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func handOver(from, to *Server) (err error) {
	from.Operate(func(r *replica.Replica) { err = r.TransferLeadership(to.ID) })
	return err
}

func TestLeadershipMovesToEachVoterAndNoClientNotices(t *testing.T) {
	play(t, Options{Voters: 5, Observers: 1}, func(s *scene) {
		leader := s.settle()
		var clients []*Client
		for _, v := range s.Servers {
			clients = append(clients, s.connect(v))
		}
		s.create(clients[0], "/a")
		n := 0
		stop := s.keepCalling(time.Millisecond, func() *Call { n++; return clients[n%len(clients)].Write(Set("/a", nil, -1)) })
		elections := s.elections()
		for _, heir := range s.Servers[:5] {
			s.Run(moment)
			s.require(handOver(leader, heir) == nil, "s%d does not hand over to s%d", leader.ID, heir.ID)
			s.await("the heir leads", func() bool { return s.Leader() == heir })
			leader = heir
		}
		for _, call := range stop() {
			s.require(s.awaitAnswer(call).Code == wire.OK, "%v failed", call)
		}
		for _, c := range clients {
			s.require(c.Disconnects == 0, "a client was disconnected")
		}
		s.require(s.elections() == elections, "there were %d elections", s.elections()-elections)

		// A server that starts later joins a leader that was never voted for.
		s.Servers[0].powerCycle()
		s.require(s.settle() == leader, "the restart changed the leader")
	})
}

func TestLeadershipStaysIfTheMoveWouldHurt(t *testing.T) {
	play(t, Options{Voters: 3, Observers: 1}, func(s *scene) {
		leader := s.settle()
		down := s.others(leader)[0]
		down.Kill()
		s.Run(moment)
		s.require(handOver(leader, down) != nil, "it hands over to a server that is down")
		s.require(handOver(leader, s.Servers[3]) != nil, "it hands over to an observer")
		s.require(handOver(s.others(leader)[1], leader) != nil, "a follower hands over")
	})
}

func TestLeadershipStaysBesideApache(t *testing.T) {
	play(t, Options{Voters: 3, AsApache: []int64{1}}, func(s *scene) {
		s.makeLeader(s.Servers[2])
		s.require(handOver(s.Servers[2], s.Servers[1]) != nil, "it hands over although Apache would drop its clients")
	})
}

func TestThereIsAnElectionIfTheHeirFails(t *testing.T) {
	for delay := range 12 {
		t.Run(fmt.Sprint(delay), func(t *testing.T) {
			play(t, Options{Voters: 3}, func(s *scene) {
				leader, heir, other := s.settleThree()
				c := s.connect(other)
				s.require(handOver(leader, heir) == nil, "it does not hand over")
				call := c.Write(persistent("/a"))
				s.Run(time.Duration(delay) * time.Millisecond / 2)
				heir.PowerCut()
				s.await("the write has an outcome", call.Done)
				s.create(s.connect(other), "/b")
			})
		})
	}
}

func TestASlowWriteSaysWhereItsTimeWent(t *testing.T) {
	const threshold, delay = 20 * time.Millisecond, 60 * time.Millisecond
	cases := map[string]struct {
		cause func(s *scene, leader, home, other *Server)
		part  func(r slow.Request, home *Server) time.Duration
	}{
		"disks": {
			func(_ *scene, leader, home, other *Server) {
				leader.DiskTime, home.DiskTime, other.DiskTime = delay, delay, delay
			},
			func(r slow.Request, _ *Server) time.Duration { return r.Disk },
		},
		"a follower": {
			func(_ *scene, _, home, other *Server) { home.DiskTime = delay; other.Kill() },
			func(r slow.Request, home *Server) time.Duration {
				if r.Followed && r.Follower == home.ID {
					return r.Quorum
				}
				return 0
			},
		},
		"the way from the leader": {
			func(s *scene, leader, home, _ *Server) { s.Cut(leader, home); s.after(delay, s.Heal) },
			func(r slow.Request, _ *Server) time.Duration { return r.Leader + r.NoQuorum },
		},
		"an election": {
			func(_ *scene, leader, home, other *Server) { home.DiskTime = delay; leader.Kill() },
			func(r slow.Request, _ *Server) time.Duration { return r.NoQuorum },
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			configure := func(cfg *config.Config, _ *replica.Limits) { cfg.Monitoring.SlowRequest = threshold }
			play(t, Options{Voters: 3, Configure: configure}, func(s *scene) {
				leader, home, other := s.settleThree()
				client := s.connect(home)
				s.settle()
				c.cause(s, leader, home, other)
				s.awaitAnswer(client.Write(persistent("/a")))
				var kept []slow.Request
				home.Operate(func(r *replica.Replica) { kept = r.Hub().Slow().Recent() })
				s.require(len(kept) == 1, "%d slow requests", len(kept))
				r := kept[0]
				s.require(r.Path == "/a" && r.Op.IsCreate() && r.Session == client.Session, "it is %+v", r)
				s.require(r.Queue+r.NoQuorum+r.Leader+r.Disk+r.Quorum == r.Took, "the phases of %+v do not add up", r)
				s.require(c.part(r, home) > r.Took/2, "the cause is not in %+v", r)
			})
		})
	}
}

func TestLimitsReachEveryServerAndOutliveThem(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		leader, late, _ := s.settleThree()
		late.Kill()
		for _, user := range []string{"a", "b"} {
			leader.Operate(func(r *replica.Replica) {
				put := func(rules []limit.Rule) ([]limit.Rule, error) {
					return limit.Put(rules, limit.Rule{Kind: limit.User, Target: user, Requests: 1})
				}
				s.require(r.ChangeLimits(put, func() {}) == nil, "the limit is refused")
			})
		}
		s.Run(moment)
		late.Start()
		for range 2 {
			s.settle()
			for _, v := range s.Servers {
				s.require(v.Status().Limits == 2, "s%d has %d limits", v.ID, v.Status().Limits)
			}
			for _, v := range s.Servers {
				v.powerCycle()
			}
		}
	})
}
