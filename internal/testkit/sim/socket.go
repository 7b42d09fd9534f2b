package sim

import (
	"bytes"
	"net/netip"

	"github.com/zooid/zooid/internal/core/conn"
)

// A socket is the server's side of a client's connection. It implements conn.Transport.
type socket struct {
	*endpoint
	conn *conn.Conn
	// unfed is the input that the conn.Conn has not consumed yet.
	unfed []byte
	// stalled means that the conn.Conn had no room or no time for more input at the last call of
	// its Feed method.
	stalled bool
	// woken means that Wake has been called, and that the work it scheduled has not run yet.
	woken   bool
	closing bool
}

func acceptClient(e *endpoint) {
	s, p := &socket{endpoint: e}, e.process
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
	s.unfed, s.stalled = s.unfed[fed.Used:], fed.Full || fed.More
	s.Hold(s.stalled)
	if fed.Forward {
		p.turn(func() { p.replica.Forward(s.conn) })
	}
	wrote := s.write()
	if wrote && s.stalled || fed.More {
		s.Wake()
	}
}

// write sends the client whatever output is ready, and reports whether there was any.
func (s *socket) write() bool {
	out := s.conn.Take(s.process.now())
	if out != nil {
		s.checkLease()
		s.Send(bytes.Clone(out))
		if s.conn.Written(out) {
			s.Wake()
		}
	}
	return out != nil
}

// checkLease is called when a server sends to a client. It checks that the server has heard
// from another server within the length of a serving lease, the time for which a server may
// answer clients without news of a quorum. The rule does not apply to a sole voter, or to an
// ensemble with Apache servers, which have no leases.
func (s *socket) checkLease() {
	// A serving lease, a server's permission to answer clients, lasts for at most a third of the
	// shortest session timeout. The extra 1% allows for a slow clock.
	const longest = SessionTimeout / 3 * 101 / 100
	w, p := s.world, s.process
	if w.opts.Voters == 1 || len(w.opts.AsApache) > 0 {
		return
	}
	if w.now-p.heard > longest {
		w.violate("s%d answers a client %v after it last heard from a server", p.ID, w.now-p.heard)
	}
	if w.monitor != nil && !w.unchecked {
		w.monitor.checkLease(p, longest)
	}
}

// soon calls f after a short delay. Wake and Close put off their work in this way, because a
// conn.Transport must not call back into its Conn.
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
		s.write()
		if s.stalled && !s.closing {
			s.feed(nil)
		}
	})
}

func (s *socket) Resume() { s.Wake() }

func (s *socket) Close() {
	if s.closing {
		return
	}
	s.closing = true
	s.soon(func() {
		s.endpoint.Close()
		s.process.turn(func() { s.process.replica.Disconnect(s.conn) })
	})
}
