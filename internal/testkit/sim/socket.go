package sim

import (
	"bytes"
	"net/netip"

	"github.com/zooid/zooid/internal/core/conn"
)

// A socket is the server's side of a client's connection, and a conn.Transport.
type socket struct {
	*end
	conn    *conn.Conn
	unfed   []byte
	stalled bool // Feed was full
	woken   bool
	closing bool
}

func acceptClient(e *end) {
	s, p := &socket{end: e}, e.process
	p.turn(func() {
		s.conn = p.replica.Connect(netip.MustParseAddrPort("192.0.2.1:1"), s)
		e.receive, e.failed = s.feed, func(error) { s.Close() }
		e.Hold(false)
	})
}

func (s *socket) feed(data []byte) {
	p := s.process
	s.unfed = append(s.unfed, data...)
	fed := s.conn.Feed(s.unfed, p.now())
	s.unfed, s.stalled = s.unfed[fed.Used:], fed.Full
	s.Hold(fed.Full)
	if fed.Forward {
		p.turn(func() { p.replica.Forward(s.conn) })
	}
	if s.write() && s.stalled {
		s.Wake()
	}
}

func (s *socket) write() bool {
	out := s.conn.Take(s.process.now())
	if out != nil {
		s.checkLease()
		s.Send(bytes.Clone(out))
		s.conn.Written(out)
	}
	return out != nil
}

// checkLease holds a server that needs others for a quorum to falling silent without them.
func (s *socket) checkLease() {
	const longest = SessionTimeout / 3 * 101 / 100 // on the slowest clock
	w, p := s.world, s.process
	if w.opts.Voters == 1 || len(w.opts.Plain) > 0 {
		return
	}
	if w.now-p.heard > longest {
		w.violate("s%d answers a client %v after it last heard from a server", p.ID, w.now-p.heard)
	}
	if w.monitor != nil && !w.unchecked {
		w.monitor.checkLease(p, longest)
	}
}

func (s *socket) soon(f func()) {
	s.world.after(s.world.latency(s.out.route)/8, func() { s.process.whenRunning(f) })
}

func (s *socket) Wake() {
	if s.woken {
		return
	}
	s.woken = true
	s.soon(func() {
		s.woken = false
		if s.write(); s.stalled && !s.closing {
			s.feed(nil)
		}
	})
}

func (s *socket) Close() {
	if s.closing {
		return
	}
	s.closing = true
	s.soon(func() {
		s.end.Close()
		s.process.turn(func() { s.process.replica.Disconnect(s.conn) })
	})
}
