package sim

import (
	"fmt"
	"slices"
	"time"
)

// recovery is how long a healed ensemble may take over each step back to health.
const recovery = 20 * time.Second

// recoverMajority checks that the least majority serves, while the other voters
// are dead or cut off. Those that cannot vouch for their data are among the others:
// the victims of accidents, and servers that no leader has synced yet.
func (s *storm) recoverMajority() {
	s.Heal()
	absent := slices.Clone(s.rotten)
	for _, v := range s.Servers[:s.opts.Voters] {
		if !v.synced && !slices.Contains(absent, v) && len(s.members) > 0 {
			absent = append(absent, v)
		}
	}
	if len(absent) > (s.opts.Voters-1)/2 {
		return
	}
	for len(absent) < (s.opts.Voters-1)/2 {
		if v := s.victim(); v.ID <= int64(s.opts.Voters) && !slices.Contains(absent, v) {
			absent = append(absent, v)
		}
	}
	for _, v := range absent {
		if s.oneIn(2) {
			v.Kill()
		} else {
			s.Isolate(v)
		}
	}
	present := slices.DeleteFunc(slices.Clone(s.Servers), func(v *Server) bool { return slices.Contains(absent, v) })
	s.awaitWrite(s.NewClient(present[s.rng.IntN(len(present))], SessionTimeout), present)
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

func (s *storm) await(what string, healthy []*Server, holds func() bool) {
	for deadline := s.now + recovery; !holds(); s.Run(50 * time.Millisecond) {
		for _, server := range healthy {
			server.FS.SetFault(nil)
			server.FS.SetFull(false)
			server.Start()
		}
		if s.now > deadline {
			s.violate("no progress: %s", what)
		}
	}
}
