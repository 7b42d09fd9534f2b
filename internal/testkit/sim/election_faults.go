package sim

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file has the faults that target elections and the start of a new epoch.

// electTwoLeaders forges votes so that two random servers, however stale their data, both
// believe that they have won the election. Each other server is told to follow one of them.
// Delayed votes can cause this in reality, but too rarely for a random run to find it. No data
// may be lost, because Zab's safety comes from its discovery phase and not from the election.
func (s *storm) electTwoLeaders() {
	if !s.mayForgeVotes() {
		return
	}
	rivals := []*Server{s.anyServer(), s.anyServer()}
	if s.oneIn(2) {
		s.slowDisk(rivals[0])
	}
	for range 1 + s.rng.IntN(12) {
		s.after(s.between(0, SilenceLimit), func() {
			if s.now >= s.end {
				return
			}
			s.forgedWinners = map[int64]int64{}
			for _, v := range s.Servers {
				s.forgedWinners[v.ID] = rivals[s.rng.IntN(2)].ID
			}
			for _, rival := range rivals {
				s.forgedWinners[rival.ID] = rival.ID
			}
			s.trace("forge the winners %v", s.forgedWinners)
			s.breakQuorumLinks(s.victim())
		})
	}
	s.after(min(SilenceLimit+s.between(0, SilenceLimit), s.end-s.now), func() { s.forgedWinners = nil })
}

// mayForgeVotes reports whether this run may forge votes. A standalone server has no votes to
// forge. Forged votes are also unsafe in a run that has both Apache servers and faults that
// destroy data. Apache does not tell its peers whether its data is intact, so a leader counts
// every learner's promise (ACKEPOCH). Only a real election then keeps a wiped server out of the
// leader's quorum.
func (s *storm) mayForgeVotes() bool {
	return len(s.members) > 0 && (len(s.opts.AsApache) == 0 || !s.accidentsAllowed)
}

// returnToDeposedLeader isolates the leader, which does not notice that the other servers are
// electing a new one. Forged votes then make one server follow the old leader again. Often
// that server is wiped first, so that it forgets its promise to the new leader.
func (s *storm) returnToDeposedLeader() {
	old, v := s.Leader(), s.anyServer()
	if old == nil || v == old || !s.mayForgeVotes() {
		return
	}
	s.isolateUnnoticed(old)
	s.after(s.between(0, SilenceLimit*2/3), func() {
		if s.now >= s.end {
			return
		}
		s.trace("s%d goes back to s%d", v.ID, old.ID)
		delete(s.cut, route{v.ID, old.ID})
		delete(s.cut, route{old.ID, v.ID})
		s.forgedWinners = map[int64]int64{v.ID: old.ID}
		if v.serving() && s.oneIn(2) && s.markAccidentProne(v) {
			s.accidents++
			v.wipe()
			v.Start()
		}
		s.breakQuorumLinks(v)
	})
	s.after(min(SilenceLimit, s.end-s.now), func() { s.forgedWinners = nil })
	s.after(min(s.between(SilenceLimit, 2*SilenceLimit), s.end-s.now), s.Heal)
}

// breakQuorumLinks resets v's connections to its leader or to its learners. That makes v start
// a new election.
func (w *World) breakQuorumLinks(v *Server) {
	for _, p := range w.pipesOf(v, zab.QuorumPort) {
		p.from.fail(errReset)
	}
}

// forgedAnswer takes the election messages that a server is sending from r.from to r.to, and
// forges the recipient's reply: a vote for the server with the id `winner`. If ok is true, the
// caller must drop the real messages. The forged reply is nil if the sender is not looking for
// a leader. If the messages do not start with a vote, ok is false and the caller must deliver
// them. That is the case for the greeting that opens a connection.
func forgedAnswer(messages []byte, r route, winner int64) (answer []byte, ok bool) {
	const (
		looking, following, leading, format int32 = 0, 1, 2, 2
		size                                      = 4 + 4*8
		farEpoch                            int64 = 1 << 30
	)
	if len(messages) < 4+size || int32(binary.BigEndian.Uint32(messages)) < size {
		return nil, false
	}
	said := wire.NewReader(messages[4:])
	state, _, zxid, round, epoch := said.Int(), said.Long(), said.Long(), said.Long(), said.Long()
	switch {
	case state != looking:
		return nil, true
	case winner == r.to:
		state, epoch = leading, farEpoch
	case winner != r.from:
		state, epoch = following, farEpoch
	}
	b := wire.AppendLong(wire.AppendLong(wire.AppendInt(nil, state), winner), zxid)
	b = wire.AppendInt(wire.AppendLong(wire.AppendLong(b, round), epoch), format)
	return wire.AppendBuf(nil, wire.AppendString(b, "")), true
}

// holdVotes delays the messages on some of one server's election connections, while that
// server's other traffic flows. It then forces a random server, often the leader, into a new
// election.
func (s *storm) holdVotes() {
	v := s.victim()
	s.trace("hold the votes of s%d", v.ID)
	for _, p := range s.pipesOf(v, zab.ElectionPort) {
		if s.oneIn(2) {
			p.frozen = true
			s.later(func() { p.frozen = false; p.schedule() })
		}
	}
	s.breakQuorumLinks(s.victim())
}

// failAtEpochWrite sets up about half of the servers to suffer a fault at a random operation
// on their epoch files. It then forces one server, often the leader, into a new election, so
// that the servers write those files.
func (s *storm) failAtEpochWrite() {
	for _, v := range s.Servers {
		if s.oneIn(2) {
			continue
		}
		steps := s.rng.IntN(12)
		v.FS.SetFault(func(_, name string) error {
			if !strings.Contains(name, "Epoch") || !v.Running() || s.now >= s.end {
				return nil
			}
			steps--
			if steps == -1 {
				s.interrupt(v)
			}
			return nil
		})
	}
	s.breakQuorumLinks(s.victim())
}

// interrupt gives v one random fault, now or within two milliseconds. It cuts v's power,
// pauses v, raises the number in v's currentEpoch file, or cuts v off from the other servers.
func (s *storm) interrupt(v *Server) {
	switch s.rng.IntN(5) {
	case 0:
		s.takeDown(v, (*Server).PowerCut)
	case 1:
		v.Pause()
		s.later(v.Resume)
	case 2:
		s.after(s.between(0, 2*time.Millisecond), func() { s.takeDown(v, (*Server).PowerCut) })
	case 3:
		s.after(s.between(0, 2*time.Millisecond), func() { s.raiseEpoch(v) })
	default:
		s.after(0, func() { s.isolateUnnoticedThenHeal(v) })
	}
}

// delayPingReplies holds up the replies to the leader's heartbeats, and makes the other servers
// elect a new leader. The old leader's clients send sync requests while those replies are still
// held up. The old leader must not take the late replies as proof that it still has a quorum.
func (s *storm) delayPingReplies() {
	leader := s.Leader()
	if leader == nil {
		return
	}
	for _, other := range s.Servers {
		s.Cut(other, leader)
	}
	deposed := s.between(0, SilenceLimit/4)
	s.after(deposed, func() {
		for _, other := range s.Servers {
			s.Reset(other, leader)
		}
	})
	for range 8 {
		s.after(deposed+s.between(0, SilenceLimit/2), func() {
			for _, c := range s.Clients {
				if c.Connected() && c.Server() == leader {
					s.calls = append(s.calls, c.Sync())
				} else {
					s.sendRequests(c)
				}
			}
		})
	}
	s.after(deposed+s.between(SilenceLimit/4, SilenceLimit*3/4), s.Heal)
}
