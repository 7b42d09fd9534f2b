package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// lock returns a client of home that holds an ephemeral node.
func (s *scene) lock(home *Server, timeout time.Duration) *Client {
	s.t.Helper()
	c := s.connectFor(home, timeout)
	code := s.answer(c.Write(Create(fmt.Sprint("/lock", home.ID), nil, wire.Ephemeral))).Code
	s.require(code == wire.OK, "the lock gave %d", code)
	return c
}

// expiry waits for the end of a client's session, and returns how long that took.
func (s *scene) expiry(c *Client) time.Duration {
	s.t.Helper()
	session, began := c.Session, s.Now()
	s.await("the session expires", func() bool { return !s.Alive(session) })
	return s.Now() - began
}

// eachRole tells a story about the leader of three, and again about a follower.
func eachRole(t *testing.T, configure func(*config.Config, *replica.Limits), story func(s *scene, v *Server)) {
	for i, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			play(t, Options{Voters: 3, Configure: configure}, func(s *scene) {
				leader, _, follower := s.trio()
				story(s, []*Server{leader, follower}[i])
			})
		})
	}
}

func TestLockHolderIsDisconnectedBeforeItsSessionExpires(t *testing.T) {
	const lease = SessionTimeout / 3
	// With this silence limit, only the lease can make a server fall silent in time.
	eachRole(t, func(cfg *config.Config, _ *replica.Limits) { cfg.SilenceLimit = 2 * lease }, func(s *scene, v *Server) {
		c := s.lock(v, SessionTimeout)
		s.Isolate(v)
		cut := s.Now()
		stop := s.keepCalling(moment, func() *Call { return c.Get("/a", false) })
		s.Run(lease + 2*moment)
		s.require(v.serving(), "it noticed the silence")
		s.expiry(c)
		s.require(c.Disconnects == 1 && !c.Connected(), "the holder has not heard")
		calls := stop()
		s.require(calls[0].Answered, "it had no lease")
		for _, call := range calls {
			s.require(!call.Answered || call.ended < cut+lease+moment, "it answered %v after the cut", call.ended-cut)
		}
	})
}

func TestPausedServerSeesThatItsLeaseHasEnded(t *testing.T) {
	eachRole(t, nil, func(s *scene, v *Server) {
		c := s.connect(v)
		s.create(c, "/a")
		v.Pause()
		s.Isolate(v)
		read := c.Get("/a", false)
		s.Run(2 * SilenceLimit)
		v.Resume()
		s.Run(moment)
		s.require(v.serving(), "it noticed the silence")
		s.require(!s.Until(time.Second, read.Done), "it answered or closed")
		s.Heal()
		s.answer(read)
	})
}

func TestConnectionWithoutALeaseClosesAfterAThirdOfItsTimeout(t *testing.T) {
	const timeout = 6 * time.Second
	eachRole(t, nil, func(s *scene, v *Server) {
		c := s.connectFor(v, timeout)
		s.Isolate(v)
		s.Run(SilenceLimit + moment)
		began, held := s.Now(), c.send(&Call{op: wire.OpPing}, nil)
		s.await("the ping ends", held.Done)
		took := s.Now() - began
		s.require(held.Lost && (took-timeout/3).Abs() < SilenceLimit, "after %v, the ping was lost: %v", took, held.Lost)
	})
}

func TestSessionsOfALostFollowerAreRenewedFromItsLastContact(t *testing.T) {
	play(t, Options{Voters: 3}, func(s *scene) {
		_, f, _ := s.trio()
		c := s.lock(f, SessionTimeout)
		// For all the leader knows, the follower answered a ping just before it died.
		c.Vanish()
		s.Run(SessionTimeout - 5*moment)
		f.Kill()
		took := s.expiry(c)
		s.require(took >= SessionTimeout && took < SessionTimeout+2*TickTime, "it expired %v after the loss", took)
	})
}

func TestNewLeaderWaitsLongerForSessionsIfAMemberIsApache(t *testing.T) {
	for _, plain := range [][]int64{nil, {1}} {
		t.Run(fmt.Sprint("Apache: ", plain), func(t *testing.T) {
			play(t, Options{Voters: 3, Plain: plain}, func(s *scene) {
				old := s.Servers[2]
				s.crown(old)
				c := s.lock(old, SessionTimeout)
				s.settle()
				old.Kill()
				s.require(s.succeed(old) == s.Servers[1], "server 2 does not lead")
				cfg, _ := old.Config()
				want := SessionTimeout + time.Duration(len(plain)*cfg.SyncLimit)*TickTime
				took := s.expiry(c)
				s.require(took >= want && took < want+2*TickTime, "it expired after %v, not %v", took, want)
			})
		})
	}
}

func TestLeadersStallExpiresNoClientThatKeptPinging(t *testing.T) {
	const stall = 3 * SessionTimeout
	stalls := map[string]func(s *scene, leader *Server){
		"paused":    func(s *scene, leader *Server) { leader.Pause(); s.after(stall, leader.Resume) },
		"long turn": func(_ *scene, leader *Server) { leader.Toil(stall) },
	}
	for name, begin := range stalls {
		// A leader that stands alone, or that its followers wait for, keeps its office.
		for _, voters := range []int{1, 3} {
			t.Run(fmt.Sprint(name, " of ", voters), func(t *testing.T) {
				play(t, Options{Voters: voters, Configure: func(cfg *config.Config, _ *replica.Limits) { cfg.SyncLimit = 20 }}, func(s *scene) {
					leader, sessions := s.settle(), map[*Client]int64{}
					for _, v := range s.Servers {
						c := s.lock(v, SessionTimeout)
						// A client that redials the stalled server reaches no one with its pings.
						sessions[c], c.Home = c.Session, append(s.others(leader), leader)[0]
					}
					epoch := leader.epoch()
					begin(s, leader)
					s.Run(2 * stall)
					s.require(leader.epoch() > epoch == (name == "paused" && voters > 1), "its epoch is %d", leader.epoch())
					for c, session := range sessions {
						s.require(s.Alive(session) && c.Connected(), "c%d lost its session", c.id)
					}
				})
			})
		}
	}
}

func TestSessionOutlivesADelayInItsServersReports(t *testing.T) {
	patient := func(cfg *config.Config, _ *replica.Limits) { cfg.SyncLimit = 20 }
	play(t, Options{Voters: 3, Plain: []int64{1}, Configure: patient}, func(s *scene) {
		leader, home := s.settle(), s.Servers[0]
		c := s.connectFor(home, SessionTimeout)
		session := c.Session
		s.Cut(home, leader)
		s.Run(3 * SessionTimeout)
		s.require(s.Alive(session) && c.Connected(), "the session of a client that kept pinging has expired")
	})
}
