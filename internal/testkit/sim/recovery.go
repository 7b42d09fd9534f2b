package sim

import (
	"fmt"
	"slices"
	"time"
)

const (
	// recoveryLimit is how long a healed ensemble may take for each step of its recovery.
	recoveryLimit = 20 * time.Second
	// moment is enough time for a few network round trips and disk writes.
	moment = 20 * time.Millisecond
	// maxOutage limits how long a healthy majority may be unable to commit a write after a
	// minority of the servers has failed in any way. Its unit is the servers' timeout for a
	// silent peer (SilenceLimit).
	maxOutage = 8
)

// minority chooses as many voters as a quorum can do without, and returns them in `absent`. It
// always chooses the voters whose data may be damaged or missing: those that this run may harm
// (accidentProne), and those that have never served. If there are too many such voters for a
// minority, ok is false. The result `present` holds all other servers, except observers that
// are accidentProne.
func (s *storm) minority() (absent, present []*Server, ok bool) {
	voters, most := s.Servers[:s.opts.Voters], (s.opts.Voters-1)/2
	absent = slices.DeleteFunc(slices.Clone(voters), func(v *Server) bool { return !v.accidentProne && (v.hasServed || len(s.members) == 0) })
	for len(absent) < most {
		if v := s.victim(); slices.Contains(voters, v) && !slices.Contains(absent, v) {
			absent = append(absent, v)
		}
	}
	present = slices.DeleteFunc(slices.Clone(s.Servers), func(v *Server) bool { return v.accidentProne || slices.Contains(absent, v) })
	return absent, present, len(absent) == most
}

// recoverMajority checks that a bare majority of the voters accepts a write, whatever state
// the faults have left them in. The other voters are dead or cut off meanwhile.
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

// lastingFaults gives a minority of a healthy ensemble faults that are never undone, and
// checks that the majority still commits a write within the promised time.
func (s *storm) lastingFaults() {
	absent, present, _ := s.minority()
	for _, c := range s.Clients {
		c.Vanish()
	}
	for _, v := range absent {
		s.giveLastingFault(v)
		if s.oneIn(2) && v.Running() {
			s.giveLastingFault(v)
		}
	}
	if s.oneIn(2) {
		v := s.victim()
		s.after(s.between(0, 4*time.Millisecond), func() { s.breakQuorumLinks(v) })
	}
	// An Apache server sends its peers no summary of its history, so the other servers learn
	// only from a timeout that a candidate cannot win. The shorter time limit therefore applies
	// only if all servers are zooid.
	cfg, _ := absent[0].Config()
	limit := recoveryLimit
	if len(s.opts.AsApache) == 0 {
		limit = maxOutage * cfg.SilenceLimit
		if slices.ContainsFunc(absent, func(v *Server) bool { return v.DiskTime > 0 || v.wasFull }) {
			limit += time.Duration(cfg.SyncLimit) * cfg.TickTime
		}
	}
	// Creating a session is a write, so a client that connects proves that a write has
	// committed. Each healthy server gets one such client.
	var clients []*Client
	for _, v := range present {
		clients = append(clients, s.NewClient(v, SessionTimeout))
	}
	if !s.Until(limit, func() bool { return slices.ContainsFunc(clients, (*Client).Connected) }) {
		s.violate("no progress: a healthy majority has taken no write for %v", limit)
	}
}

// giveLastingFault gives v one random fault that is never undone: a power cut, a pause, a full
// or hung disk, or a partition.
func (s *storm) giveLastingFault(v *Server) {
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
		v.DiskTime = 2 * recoveryLimit
	default:
		// Apache's election does not recover from every partial partition, and its zooid peers
		// cannot make up for that. So with Apache servers and more than three voters, cut v off
		// completely.
		if len(s.opts.AsApache) > 0 && s.opts.Voters > 3 {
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

// recoverAll heals the network and starts every server. It checks that each client can write,
// that sessions without a client expire, and that all servers end up with the tree that the
// checker predicts.
func (s *storm) recoverAll() {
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
		s.compareWithModel(server, server.Tree())
	}
}

// awaitWrite has client c send a write, and waits for the answer. The client sends the write
// again whenever it is lost. Meanwhile, awaitWrite restarts any server in the list `healthy`
// that is down.
func (s *storm) awaitWrite(c *Client, healthy []*Server) {
	var call *Call
	s.await(fmt.Sprintf("c%d cannot write, with %d servers healthy", c.id, len(healthy)), healthy, func() bool {
		if call == nil || call.Lost {
			call = c.Write(Set("/a", nil, -1))
		}
		return c.gone || call.Answered
	})
}

// await runs the simulation until the function `holds` returns true. If that takes longer than
// recoveryLimit, it reports a violation whose message includes `what`. Meanwhile it acts as the
// operator of the servers in the list `healthy`. It clears their disk faults and starts them.
// If one of them refuses to join the ensemble after its data was harmed, await discards that
// server's data.
func (s *storm) await(what string, healthy []*Server, holds func() bool) {
	for deadline := s.now + recoveryLimit; !holds(); s.Run(50 * time.Millisecond) {
		for _, server := range healthy {
			server.FS.SetFault(nil)
			server.FS.SetFull(false)
			if server.accidentProne && server.Status().Zab.StaysOut {
				server.discard()
			}
			server.Start()
		}
		if s.now > deadline {
			s.violate("no progress: %s", what)
		}
	}
}
