package server

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
)

// admission tracks the open client connections, to enforce maxCnxns and maxClientCnxns.
type admission struct {
	admissionMu sync.Mutex
	open        map[*client]struct{}
	perAddress  map[netip.Addr]int
}

// admit starts serving a new client connection, or closes it if a connection limit has been
// reached. The parameter `secure` is true if the client connected to secureClientPort.
func (s *server) admit(socket net.Conn, secure bool) {
	addr := socket.RemoteAddr().(*net.TCPAddr).AddrPort()
	addr = netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
	c := &client{server: s, socket: socket, addr: addr, secure: secure, room: make(chan struct{}, 1)}
	if reason, err := s.enter(c); err != nil {
		s.refused(addr, reason, err.Error())
		socket.Close()
		return
	}
	s.clients.Go(c.run)
}

// enter counts c as open. If that would exceed a connection limit, enter returns the refusal
// reason and an error instead.
func (s *server) enter(c *client) (refusal.Reason, error) {
	s.admissionMu.Lock()
	defer s.admissionMu.Unlock()
	if s.open == nil {
		s.open, s.perAddress = map[*client]struct{}{}, map[netip.Addr]int{}
	}
	if limit := s.cfg.MaxClientCnxns; limit > 0 && s.perAddress[c.addr.Addr()] >= limit {
		return refusal.MaxClientCnxns, fmt.Errorf("its address has %d connections, which is maxClientCnxns", limit)
	}
	if limit := s.cfg.MaxCnxns; limit > 0 && len(s.open) >= limit {
		return refusal.MaxCnxns, fmt.Errorf("the server has %d connections, which is maxCnxns", limit)
	}
	s.open[c] = struct{}{}
	s.perAddress[c.addr.Addr()]++
	return 0, nil
}

func (s *server) exit(c *client) {
	s.admissionMu.Lock()
	defer s.admissionMu.Unlock()
	delete(s.open, c)
	s.perAddress[c.addr.Addr()]--
	if s.perAddress[c.addr.Addr()] == 0 {
		delete(s.perAddress, c.addr.Addr())
	}
}

func (s *server) closeClients() {
	s.admissionMu.Lock()
	defer s.admissionMu.Unlock()
	for c := range s.open {
		c.Close()
		c.socket.Close()
	}
}

// At most refusalBurst refusals are logged in each refusalWindow. Further ones are only counted.
const (
	refusalWindow = 10 * time.Second
	refusalBurst  = 10
)

// refusals counts the connections that the server has turned away, and logs them at a limited rate.
type refusals struct {
	log         *slog.Logger
	refusalsMu  sync.Mutex
	windowStart time.Time
	logged      int                  // refusals logged since windowStart
	unlogged    int                  // refusals left out of the log since the last logged line
	counts      [refusal.Count]int64 // by refusal.Reason
}

// refused counts one refused connection, and logs it unless the rate limit has been reached. It
// is safe to call from any goroutine.
func (r *refusals) refused(client netip.AddrPort, reason refusal.Reason, why string) {
	r.refusalsMu.Lock()
	defer r.refusalsMu.Unlock()
	r.counts[reason]++
	if now := time.Now(); now.Sub(r.windowStart) > refusalWindow {
		r.windowStart, r.logged = now, 0
	}
	if r.logged == refusalBurst {
		r.unlogged++
		return
	}
	r.logged++
	attrs := []any{"client", client.String(), "because", why}
	if r.unlogged > 0 {
		attrs = append(attrs, "othersNotLogged", r.unlogged)
	}
	r.unlogged = 0
	r.log.Warn("closed a connection", attrs...)
}
