package sim

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file has the faults of elections and of the steps that begin an epoch.

// duel has two servers, however stale, each believe that it has won the election,
// and divides the others between them. Late messages can do that, but so rarely that
// the simulator forges them. Safety rests on discovery, and must not depend on the votes.
func (s *storm) duel() {
	if !s.mayForgeVotes() {
		return
	}
	rivals := []*Server{s.anyServer(), s.anyServer()}
	if s.oneIn(2) {
		s.slowDisk(rivals[0])
	}
	for range 1 + s.rng.IntN(12) {
		s.after(s.about(0, SilenceLimit), func() {
			if s.now >= s.end {
				return
			}
			s.favourites = map[int64]int64{}
			for _, v := range s.Servers {
				s.favourites[v.ID] = rivals[s.rng.IntN(2)].ID
			}
			for _, rival := range rivals {
				s.favourites[rival.ID] = rival.ID
			}
			s.trace("duel %v", s.favourites)
			s.unseat(s.victim())
		})
	}
	s.after(min(SilenceLimit+s.about(0, SilenceLimit), s.end-s.now), func() { s.favourites = nil })
}

// mayForgeVotes is false where safety does depend on the votes. A leader that reads
// no profiles counts every promise, so only the election keeps a wiped server out of its quorum.
func (s *storm) mayForgeVotes() bool {
	return len(s.members) > 0 && (len(s.opts.Plain) == 0 || !s.accidental)
}

// haunt deposes a leader that does not notice, and then sends a server back to it,
// often one that has just been wiped.
func (s *storm) haunt() {
	old, v := s.Leader(), s.anyServer()
	if old == nil || v == old || !s.mayForgeVotes() {
		return
	}
	s.cutOffUnawares(old)
	s.after(s.about(0, SilenceLimit*2/3), func() {
		if s.now >= s.end {
			return
		}
		s.trace("s%d goes back to s%d", v.ID, old.ID)
		delete(s.cut, route{v.ID, old.ID})
		delete(s.cut, route{old.ID, v.ID})
		s.favourites = map[int64]int64{v.ID: old.ID}
		if v.serving() && s.oneIn(2) && s.mayHarm(v) {
			s.accidents++
			v.wipe()
			v.Start()
		}
		s.unseat(v)
	})
	s.after(min(SilenceLimit, s.end-s.now), func() { s.favourites = nil })
	s.after(min(s.about(SilenceLimit, 2*SilenceLimit), s.end-s.now), s.Heal)
}

// unseat breaks a server's connections on the quorum port.
func (w *World) unseat(v *Server) {
	for _, p := range w.pipesOf(v, zab.QuorumPort) {
		p.from.fail(errReset)
	}
}

// forgedAnswer returns what a server's election messages get for an answer during
// a duel, in place of being delivered. ok is false for a hello.
func forgedAnswer(messages []byte, r route, favourite int64) (answer []byte, ok bool) {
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
	case favourite == r.to:
		state, epoch = leading, farEpoch
	case favourite != r.from:
		state, epoch = following, farEpoch
	}
	b := wire.AppendLong(wire.AppendLong(wire.AppendInt(nil, state), favourite), zxid)
	b = wire.AppendInt(wire.AppendLong(wire.AppendLong(b, round), epoch), format)
	return wire.AppendBuf(nil, wire.AppendString(b, "")), true
}

// holdVotes makes some of a server's election messages late, while its other traffic flows.
func (s *storm) holdVotes() {
	v := s.victim()
	s.trace("hold the votes of s%d", v.ID)
	for _, p := range s.pipesOf(v, zab.ElectionPort) {
		if s.oneIn(2) {
			p.frozen = true
			s.later(func() { p.frozen = false; p.kick() })
		}
	}
	s.unseat(s.victim())
}

// stumbleAtEpoch starts an election, and has servers fail at a step of writing an epoch file.
func (s *storm) stumbleAtEpoch() {
	for _, v := range s.Servers {
		if s.oneIn(2) {
			continue
		}
		steps := s.rng.IntN(12)
		v.FS.SetFault(func(_, name string) error {
			if !strings.Contains(name, "Epoch") || !v.Running() || s.now >= s.end {
				return nil
			}
			if steps--; steps == -1 {
				s.stumble(v)
			}
			return nil
		})
	}
	s.unseat(s.victim())
}

func (s *storm) stumble(v *Server) {
	switch s.rng.IntN(5) {
	case 0:
		s.down(v, (*Server).PowerCut)
	case 1:
		v.Pause()
		s.later(v.Resume)
	case 2:
		s.after(s.about(0, 2*time.Millisecond), func() { s.down(v, (*Server).PowerCut) })
	case 3:
		s.after(s.about(0, 2*time.Millisecond), func() { s.raiseEpoch(v) })
	default:
		s.after(0, func() { s.desert(v) })
	}
}

// lateEchoes deposes a leader while the answers to its pings are still on their
// way, and has its clients sync before they arrive.
func (s *storm) lateEchoes() {
	leader := s.Leader()
	if leader == nil {
		return
	}
	for _, other := range s.Servers {
		s.Cut(other, leader)
	}
	deposed := s.about(0, SilenceLimit/4)
	s.after(deposed, func() {
		for _, other := range s.Servers {
			s.Reset(other, leader)
		}
	})
	for range 8 {
		s.after(deposed+s.about(0, SilenceLimit/2), func() {
			for _, c := range s.Clients {
				if c.Connected() && c.Server() == leader {
					s.calls = append(s.calls, c.Sync())
				} else {
					s.work(c)
				}
			}
		})
	}
	s.after(deposed+s.about(SilenceLimit/4, SilenceLimit*3/4), s.Heal)
}
