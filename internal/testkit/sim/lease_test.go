package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// lock returns a client that is connected to the given server and has created an ephemeral
// node, as the holder of a lock would.
func (s *scene) lock(home *Server, timeout time.Duration) *Client {
	s.t.Helper()
	c := s.connectFor(home, timeout)
	code := s.awaitAnswer(c.Write(Create(fmt.Sprint("/lock", home.ID), nil, wire.Ephemeral))).Code
	s.require(code == wire.OK, "the lock gave %d", code)
	return c
}

// awaitExpiry waits until c's session has ended, and returns how long that took.
func (s *scene) awaitExpiry(c *Client) time.Duration {
	s.t.Helper()
	session, began := c.Session, s.Now()
	s.await("the session expires", func() bool { return !s.Alive(session) })
	return s.Now() - began
}

// eachRole runs a scenario on three servers twice: once with v as the leader, and once with v
// as a follower.
func eachRole(t *testing.T, configure func(*config.Config, *replica.Limits), story func(s *scene, v *Server)) {
	for i, role := range []string{"leader", "follower"} {
		t.Run(role, func(t *testing.T) {
			play(t, Options{Voters: 3, Configure: configure}, func(s *scene) {
				leader, _, follower := s.settleThree()
				story(s, []*Server{leader, follower}[i])
			})
		})
	}
}

func TestLockHolderIsDisconnectedBeforeItsSessionExpires(t *testing.T) {
	const lease = SessionTimeout / 3
	// A server may answer clients only while it holds a short serving lease, which a quorum
	// keeps renewing. Here the timeout for silent peers (SilenceLimit) is longer than that
	// lease. So only the end of the lease silences the isolated server in time.
	eachRole(t, func(cfg *config.Config, _ *replica.Limits) { cfg.SilenceLimit = 2 * lease }, func(s *scene, v *Server) {
		c := s.lock(v, SessionTimeout)
		s.Isolate(v)
		cut := s.Now()
		stop := s.keepCalling(moment, func() *Call { return c.Get("/a", false) })
		s.Run(lease + 2*moment)
		s.require(v.serving(), "it noticed the silence")
		s.awaitExpiry(c)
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
		s.awaitAnswer(read)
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
		_, f, _ := s.settleThree()
		c := s.lock(f, SessionTimeout)
		// When the follower dies, the client has been silent for almost its whole timeout. The
		// leader cannot know that: the follower might have answered the client a moment earlier.
		// So the session must get a full timeout, counted from the follower's death.
		c.Vanish()
		s.Run(SessionTimeout - 5*moment)
		f.Kill()
		took := s.awaitExpiry(c)
		s.require(took >= SessionTimeout && took < SessionTimeout+2*TickTime, "it expired %v after the loss", took)
	})
}

func TestNewLeaderWaitsLongerForSessionsIfAMemberIsApache(t *testing.T) {
	for _, asApache := range [][]int64{nil, {1}} {
		t.Run(fmt.Sprint("Apache: ", asApache), func(t *testing.T) {
			play(t, Options{Voters: 3, AsApache: asApache}, func(s *scene) {
				old := s.Servers[2]
				s.makeLeader(old)
				c := s.lock(old, SessionTimeout)
				s.settle()
				old.Kill()
				s.require(s.awaitSuccessor(old) == s.Servers[1], "server 2 does not lead")
				cfg, _ := old.Config()
				want := SessionTimeout + time.Duration(len(asApache)*cfg.SyncLimit)*TickTime
				took := s.awaitExpiry(c)
				s.require(took >= want && took < want+2*TickTime, "it expired after %v, not %v", took, want)
			})
		})
	}
}

func TestLeadersStallExpiresNoClientThatKeptPinging(t *testing.T) {
	const stall = 3 * SessionTimeout
	stalls := map[string]func(s *scene, leader *Server){
		"paused":    func(s *scene, leader *Server) { leader.Pause(); s.after(stall, leader.Resume) },
		"long turn": func(_ *scene, leader *Server) { leader.LongTurn(stall) },
	}
	for name, begin := range stalls {
		// A standalone server stays leader through a stall, and so does a leader whose followers
		// are told that it is busy. Only a paused leader of three is replaced.
		for _, voters := range []int{1, 3} {
			t.Run(fmt.Sprint(name, " of ", voters), func(t *testing.T) {
				play(t, Options{Voters: voters, Configure: func(cfg *config.Config, _ *replica.Limits) { cfg.SyncLimit = 20 }}, func(s *scene) {
					leader, sessions := s.settle(), map[*Client]int64{}
					for _, v := range s.Servers {
						c := s.lock(v, SessionTimeout)
						// Make the client reconnect to a server that is not stalled, if there is one.
						// Otherwise no server would receive its pings.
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
	play(t, Options{Voters: 3, AsApache: []int64{1}, Configure: patient}, func(s *scene) {
		leader, home := s.settle(), s.Servers[0]
		c := s.connectFor(home, SessionTimeout)
		session := c.Session
		s.Cut(home, leader)
		s.Run(3 * SessionTimeout)
		s.require(s.Alive(session) && c.Connected(), "the session of a client that kept pinging has expired")
	})
}
