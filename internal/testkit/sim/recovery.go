package sim

import (
	"fmt"
	"slices"
	"time"
)

const (
	// recovery is how long a healed ensemble may take over each step back to health.
	recovery = 20 * time.Second
	// moment is enough for a few trips over the network and to the disk.
	moment = 20 * time.Millisecond
	// outage is how many silence limits a healthy majority may go without a write,
	// when a minority of a healthy ensemble fails in any way.
	outage = 8
)

// minority returns the most voters that the others can do without. Those that may
// not be able to vouch for their data are among them. ok is false if they are too many.
func (s *storm) minority() (absent, present []*Server, ok bool) {
	voters, most := s.Servers[:s.opts.Voters], (s.opts.Voters-1)/2
	absent = slices.DeleteFunc(slices.Clone(voters), func(v *Server) bool { return !v.harmed && (v.synced || len(s.members) == 0) })
	for len(absent) < most {
		if v := s.victim(); slices.Contains(voters, v) && !slices.Contains(absent, v) {
			absent = append(absent, v)
		}
	}
	present = slices.DeleteFunc(slices.Clone(s.Servers), func(v *Server) bool { return v.harmed || slices.Contains(absent, v) })
	return absent, present, len(absent) == most
}

// recoverMajority checks that the least majority serves, whatever state the storm
// has left it in, while the other voters are dead or cut off.
func (s *storm) recoverMajority() {
	s.Heal()
	absent, present, ok := s.minority()
	if !ok {
		return
	}
	for _, v := range absent {
		if s.oneIn(2) {
			v.Kill()
		} else {
			s.Isolate(v)
		}
	}
	s.awaitWrite(s.NewClient(present[s.rng.IntN(len(present))], SessionTimeout), present)
}

// endure gives a minority of a healthy ensemble faults that do not end, and checks
// that a write commits soon all the same.
func (s *storm) endure() {
	absent, present, _ := s.minority()
	for _, c := range s.Clients {
		c.Vanish()
	}
	for _, v := range absent {
		if s.cripple(v); s.oneIn(2) && v.Running() {
			s.cripple(v)
		}
	}
	if s.oneIn(2) {
		v := s.victim()
		s.after(s.about(0, 4*time.Millisecond), func() { s.unseat(v) })
	}
	// Without profiles, a candidate that cannot win is found out only by its timeouts.
	cfg, _ := absent[0].Config()
	limit := recovery
	if len(s.opts.Plain) == 0 {
		limit = outage * cfg.SilenceLimit
		if slices.ContainsFunc(absent, func(v *Server) bool { return v.DiskTime > 0 || v.wasFull }) {
			limit += time.Duration(cfg.SyncLimit) * cfg.TickTime
		}
	}
	// A new session is a write, and each server gets a client that asks for one.
	var clients []*Client
	for _, v := range present {
		clients = append(clients, s.NewClient(v, SessionTimeout))
	}
	if !s.Until(limit, func() bool { return slices.ContainsFunc(clients, (*Client).Connected) }) {
		s.violate("no progress: a healthy majority has taken no write for %v", limit)
	}
}

func (s *storm) cripple(v *Server) {
	switch s.rng.IntN(8) {
	case 0:
		v.PowerCut()
	case 1:
		v.Pause()
	case 2:
		s.trace("fill the disk of s%d", v.ID)
		v.FS.SetFull(true)
		v.wasFull = true
	case 3:
		s.trace("hang the disk of s%d", v.ID)
		v.DiskTime = 2 * recovery
	default:
		// Apache's election cannot get round every partial partition, and zooid cannot do it for Apache.
		if len(s.opts.Plain) > 0 && s.opts.Voters > 3 {
			s.Isolate(v)
			return
		}
		for _, other := range s.Servers {
			if other == v || s.oneIn(3) {
				continue
			}
			oneWay := s.rng.IntN(6)
			if oneWay != 0 {
				s.Cut(v, other)
			}
			if oneWay != 1 {
				s.Cut(other, v)
			}
		}
	}
}

// recover checks that a healed ensemble serves every client, ends the sessions
// that have none, and agrees.
func (s *storm) recover() {
	s.Heal()
	for _, c := range s.Clients {
		s.awaitWrite(c, s.Servers)
	}
	s.await("a session outlives its client", s.Servers, func() bool {
		for session, alive := range s.sessions {
			if c := s.owners[session]; alive && (c == nil || c.gone || c.Session != session) {
				return false
			}
		}
		return true
	})
	s.await("the servers do not converge", s.Servers, func() bool {
		return !slices.ContainsFunc(s.Servers, func(v *Server) bool { return !v.Running() }) && s.Converged()
	})
	for _, server := range s.Servers {
		s.compare(server, server.Tree())
	}
}

func (s *storm) awaitWrite(c *Client, healthy []*Server) {
	var call *Call
	s.await(fmt.Sprintf("c%d cannot write, with %d servers healthy", c.id, len(healthy)), healthy, func() bool {
		if call == nil || call.Lost {
			call = c.Write(Set("/a", nil, -1))
		}
		return c.gone || call.Answered
	})
}

// await acts as the operator: it frees disks, starts servers, and discards the data of one that stays out.
func (s *storm) await(what string, healthy []*Server, holds func() bool) {
	for deadline := s.now + recovery; !holds(); s.Run(50 * time.Millisecond) {
		for _, server := range healthy {
			server.FS.SetFault(nil)
			server.FS.SetFull(false)
			if server.harmed && server.Status().Zab.StaysOut {
				server.discard()
			}
			server.Start()
		}
		if s.now > deadline {
			s.violate("no progress: %s", what)
		}
	}
}
