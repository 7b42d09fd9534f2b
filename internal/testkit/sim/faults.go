package sim

import "time"

// victim returns the leader half of the time.
func (s *storm) victim() *Server {
	if leader := s.Leader(); leader != nil && s.oneIn(2) {
		return leader
	}
	return s.anyServer()
}

func (s *storm) anyServer() *Server { return s.Servers[s.rng.IntN(len(s.Servers))] }
func (s *storm) anyClient() *Client { return s.Clients[s.rng.IntN(len(s.Clients))] }

func (s *storm) down(server *Server, how func(*Server)) {
	how(server)
	s.later(server.Start)
}

func (s *storm) menu() []func() {
	return []func(){
		func() { s.down(s.victim(), (*Server).Kill) },
		func() { s.down(s.victim(), (*Server).PowerCut) },
		func() { s.down(s.victim(), (*Server).Stop) },
		s.blackout, s.crashMidway, s.failDisk, s.resetMidWrite,
		s.duel, s.holdVotes, s.stumbleAtEpoch, s.lateEchoes, s.haunt, s.muffle, s.rot,
		func() { s.befall(s.damage) },
		func() { s.befall(s.damage) },
		func() { s.befall(func(v *Server) { s.estrange(v) }) },
		func() { s.desert(s.victim()) },
		func() {
			if s.rollsBack {
				s.rollBack()
			}
		},
		func() { v := s.victim(); v.Pause(); s.later(v.Resume) },
		func() { s.victim().Toil(s.about(0, time.Second)) },
		func() { s.fillDisk(s.victim()) },
		func() { s.slowDisk(s.victim()) },
		func() { s.Isolate(s.victim()); s.later(s.Heal) },
		func() { s.Isolate(s.victim(), s.anyServer()); s.later(s.Heal) },
		func() { s.Cut(s.victim(), s.victim()); s.later(s.Heal) },
		func() { s.Delay(s.victim(), s.victim(), s.about(0, 200*time.Millisecond)); s.later(s.Heal) },
		func() { s.Reset(s.victim(), s.victim()) },
		func() { s.victim().Skew(s.about(-time.Hour, time.Hour)) },
		func() { s.anyClient().Move() },
		func() { c := s.anyClient(); s.work(c); c.Abandon(s.about(0, time.Second)) },
		func() {
			s.anyClient().Vanish()
			c := s.NewClient(nil, SessionTimeout)
			s.repeat(time.Second/5, func() { s.work(c) })
		},
	}
}

// blackout cuts the power of most servers at the moment of a commit.
func (s *storm) blackout() {
	tip := s.tip
	var check func()
	check = func() {
		if s.now >= s.end {
			return
		}
		if s.tip == tip {
			s.after(s.about(0, 2*time.Millisecond), check)
			return
		}
		for _, server := range s.Servers {
			if !s.oneIn(4) {
				s.down(server, (*Server).PowerCut)
			}
		}
	}
	check()
}

// crashMidway restarts a server and cuts its power within the sync that follows,
// and perhaps its leader's too.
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
				s.down(leader, (*Server).PowerCut)
			}
			s.down(v, (*Server).PowerCut)
			return nil
		})
	})
}

// desert is cutOffUnawares until a later healing.
func (s *storm) desert(v *Server) {
	s.cutOffUnawares(v)
	s.later(s.Heal)
}

// cutOffUnawares cuts a server off so that the others notice at once, and it does not.
// The clients are at their busiest meanwhile.
func (s *storm) cutOffUnawares(v *Server) {
	s.Isolate(v)
	for _, other := range s.Servers {
		s.Reset(other, v)
	}
	for range 10 {
		s.after(s.about(0, SilenceLimit), func() { s.work(s.anyClient()) })
	}
}

// muffle keeps a follower's reports from its leader, while an idle client of it speaks once more.
func (s *storm) muffle() {
	leader := s.Leader()
	for _, c := range s.Clients {
		if c.idle && c.Connected() && leader != nil && c.Server() != leader {
			s.Cut(c.Server(), leader)
			s.after(s.about(SilenceLimit/2, SilenceLimit), func() { c.Get("/a", false) })
			if home := c.Server(); s.oneIn(2) {
				s.Cut(leader, home)
				s.after(s.about(0, SilenceLimit), func() { s.Reset(leader, home) })
			}
			s.after(min(s.about(SessionTimeout/2, 2*SessionTimeout), s.end-s.now), s.Heal)
			return
		}
	}
}

// resetMidWrite has a follower rejoin while its client's writes are still open.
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
	s.work(c)
	s.after(s.about(0, 3*time.Millisecond), func() { s.Reset(home, leader) })
}

func (s *storm) fillDisk(v *Server) {
	s.trace("fill the disk of s%d", v.ID)
	v.FS.SetFull(true)
	v.wasFull = true
	s.later(func() { v.FS.SetFull(false) })
}

func (s *storm) slowDisk(v *Server) {
	v.DiskTime = s.about(0, 200*time.Millisecond)
	s.later(func() { v.DiskTime = 0 })
}

func (s *storm) failDisk() {
	s.victim().AtFileOp(s.rng.IntN(20), func() error { return ErrDisk })
}
