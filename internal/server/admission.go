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

// admission counts the open client connections.
type admission struct {
	admissionMu sync.Mutex
	open        map[*client]struct{}
	perAddress  map[netip.Addr]int
}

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

// enter counts c as open. If a limit on connections forbids that, it returns which one.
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
	if s.perAddress[c.addr.Addr()]--; s.perAddress[c.addr.Addr()] == 0 {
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

const (
	refusalWindow = 10 * time.Second
	refusalBurst  = 10
)

// refusals logs why clients were turned away, at a bounded rate.
type refusals struct {
	log        *slog.Logger
	refusalsMu sync.Mutex
	window     time.Time
	logged     int
	unlogged   int
	counts     [refusal.Count]int64
}

// refused is the server's refusal.Func.
func (r *refusals) refused(client netip.AddrPort, reason refusal.Reason, why string) {
	r.refusalsMu.Lock()
	defer r.refusalsMu.Unlock()
	r.counts[reason]++
	if now := time.Now(); now.Sub(r.window) > refusalWindow {
		r.window, r.logged = now, 0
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
