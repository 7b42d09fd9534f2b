package sim

import (
	"time"

	"github.com/zooid/zooid/internal/core/replica"
)

// victim picks a server for a fault: the leader half of the time, and otherwise a random
// server.
func (s *storm) victim() *Server {
	if leader := s.Leader(); leader != nil && s.oneIn(2) {
		return leader
	}
	return s.anyServer()
}

func (s *storm) anyServer() *Server { return s.Servers[s.rng.IntN(len(s.Servers))] }
func (s *storm) anyClient() *Client { return s.Clients[s.rng.IntN(len(s.Clients))] }

// takeDown ends a server's process with the function `how`, such as Kill or PowerCut. It
// starts the server again later.
func (s *storm) takeDown(server *Server, how func(*Server)) {
	how(server)
	s.later(server.Start)
}

// allFaults returns a function for each kind of fault. A kind that is listed twice is picked
// more often.
func (s *storm) allFaults() []func() {
	return []func(){
		func() { s.takeDown(s.victim(), (*Server).Kill) },
		func() { s.takeDown(s.victim(), (*Server).PowerCut) },
		func() { s.takeDown(s.victim(), (*Server).Stop) },
		s.blackout, s.crashMidway, s.failDisk, s.resetMidWrite,
		s.electTwoLeaders, s.holdVotes, s.failAtEpochWrite, s.delayPingReplies, s.returnToDeposedLeader, s.blockSessionReports, s.corruptFile,
		func() { s.inflict(s.damage) },
		func() { s.inflict(s.damage) },
		func() { s.inflict(func(v *Server) { s.giveForeignHistory(v) }) },
		func() { s.isolateUnnoticedThenHeal(s.victim()) },
		func() {
			if s.rollbackAllowed {
				s.rollBack()
			}
		},
		func() { v := s.victim(); v.Pause(); s.later(v.Resume) },
		func() { s.victim().LongTurn(s.between(0, time.Second)) },
		func() { s.fillDisk(s.victim()) },
		func() { s.slowDisk(s.victim()) },
		func() { s.Isolate(s.victim()); s.later(s.Heal) },
		func() { s.Isolate(s.victim(), s.anyServer()); s.later(s.Heal) },
		func() { s.Cut(s.victim(), s.victim()); s.later(s.Heal) },
		func() { s.Delay(s.victim(), s.victim(), s.between(0, 200*time.Millisecond)); s.later(s.Heal) },
		func() { s.Reset(s.victim(), s.victim()) },
		func() { s.victim().Skew(s.between(-time.Hour, time.Hour)) },
		func() { s.anyClient().Move() },
		s.moveLeadership, s.drainOne,
		func() { c := s.anyClient(); s.sendRequests(c); c.Abandon(s.between(0, time.Second)) },
		func() {
			s.anyClient().Vanish()
			c := s.NewClient(nil, SessionTimeout)
			s.repeat(time.Second/5, func() { s.sendRequests(c) })
		},
	}
}

// moveLeadership asks the leader to hand over to a random server, as zooid leader does. Half of the
// time, one of the two fails meanwhile.
func (s *storm) moveLeadership() {
	leader, heir := s.Leader(), s.anyServer()
	if leader == nil {
		return
	}
	leader.Operate(func(r *replica.Replica) { s.trace("hand over to s%d: %v", heir.ID, r.TransferLeadership(heir.ID)) })
	if victim := []*Server{leader, heir}[s.rng.IntN(2)]; s.oneIn(2) {
		s.after(min(s.between(0, 5*time.Millisecond), s.end-s.now), func() { s.takeDown(victim, (*Server).PowerCut) })
	}
}

// drainOne drains a server for a while, as zooid drain does.
func (s *storm) drainOne() {
	v, over := s.anyServer(), s.between(0, 200*time.Millisecond)
	// A paused server may get the two requests in either order.
	cancelled := false
	v.Operate(func(r *replica.Replica) {
		if !cancelled {
			s.trace("drain s%d: %v", v.ID, r.Drain(over))
		}
	})
	s.later(func() { cancelled = true; v.Operate((*replica.Replica).EndDrain) })
}

// blackout waits for the next commit, and right after it cuts the power of most servers.
func (s *storm) blackout() {
	tip := s.tip
	var check func()
	check = func() {
		if s.now >= s.end {
			return
		}
		if s.tip == tip {
			s.after(s.between(0, 2*time.Millisecond), check)
			return
		}
		for _, server := range s.Servers {
			if !s.oneIn(4) {
				s.takeDown(server, (*Server).PowerCut)
			}
		}
	}
	check()
}

// crashMidway restarts a server, and cuts that server's power at one of its first 40 file
// operations. The server is then likely to be catching up with the leader. Half of the time the
// leader loses power at the same moment.
func (s *storm) crashMidway() {
	v := s.anyServer()
	v.Kill()
	s.later(func() {
		v.Start()
		v.AtFileOp(s.rng.IntN(40), func() error {
			if !v.Running() || s.now >= s.end {
				return nil
			}
			if leader := s.Leader(); leader != nil && leader != v && s.oneIn(2) {
				s.takeDown(leader, (*Server).PowerCut)
			}
			s.takeDown(v, (*Server).PowerCut)
			return nil
		})
	})
}

// isolateUnnoticedThenHeal cuts v off from the other servers, which notice the cut before v
// does. It heals the network later.
func (s *storm) isolateUnnoticedThenHeal(v *Server) {
	s.isolateUnnoticed(v)
	s.later(s.Heal)
}

// isolateUnnoticed cuts v off from the other servers. They notice at once, but v notices only
// when it times out. The clients send extra requests meanwhile, to catch v answering from
// stale data.
func (s *storm) isolateUnnoticed(v *Server) {
	s.Isolate(v)
	for _, other := range s.Servers {
		s.Reset(other, v)
	}
	for range 10 {
		s.after(s.between(0, SilenceLimit), func() { s.sendRequests(s.anyClient()) })
	}
}

// blockSessionReports keeps a learner from telling its leader which sessions are active. It
// blocks the learner's traffic to the leader, and then has an idle client of that learner send
// a read. The leader never hears of the read, but must not expire the client's session too
// soon.
func (s *storm) blockSessionReports() {
	leader := s.Leader()
	for _, c := range s.Clients {
		if c.idle && c.Connected() && leader != nil && c.Server() != leader {
			s.Cut(c.Server(), leader)
			s.after(s.between(SilenceLimit/2, SilenceLimit), func() { c.Get("/a", false) })
			if home := c.Server(); s.oneIn(2) {
				s.Cut(leader, home)
				s.after(s.between(0, SilenceLimit), func() { s.Reset(leader, home) })
			}
			s.after(min(s.between(SessionTimeout/2, 2*SessionTimeout), s.end-s.now), s.Heal)
			return
		}
	}
}

// resetMidWrite has a client send requests, and breaks the connections between the client's
// server and the leader before the writes commit. It also slows the disks of all other
// servers, so that the client's server is likely to rejoin while those writes are still
// uncommitted.
func (s *storm) resetMidWrite() {
	c, leader := s.anyClient(), s.Leader()
	if !c.Connected() || leader == nil {
		return
	}
	home := c.Server()
	for _, v := range s.Servers {
		if v != home {
			s.slowDisk(v)
		}
	}
	s.sendRequests(c)
	s.after(s.between(0, 3*time.Millisecond), func() { s.Reset(home, leader) })
}

func (s *storm) fillDisk(v *Server) {
	s.trace("fill the disk of s%d", v.ID)
	v.FS.SetFull(true)
	v.wasFull = true
	s.later(func() { v.FS.SetFull(false) })
}

func (s *storm) slowDisk(v *Server) {
	v.DiskTime = s.between(0, 200*time.Millisecond)
	s.later(func() { v.DiskTime = 0 })
}

func (s *storm) failDisk() {
	s.victim().AtFileOp(s.rng.IntN(20), func() error { return ErrDisk })
}
