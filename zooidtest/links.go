package zooidtest

import (
	"context"
	"net"
	"sync"
	"syscall"
)

// links tracks the connections between an Ensemble's servers, so that Isolate can cut them.
type links struct {
	mu   sync.Mutex
	cut  map[*Server]bool
	open map[*link]struct{}
}

// A link is the dialling end of a connection between two servers. The field `to` is nil if
// the address dialled is outside the Ensemble.
type link struct {
	net.Conn
	from, to *Server
}

func (s *Server) dial(ctx context.Context, network, address string) (net.Conn, error) {
	l := &link{from: s}
	for _, other := range s.ensemble.Servers {
		if p := other.portAt(address); p != nil {
			l.to = other
			if !p.listening() {
				return nil, syscall.ECONNREFUSED
			}
		}
	}
	// Hold the lock during the dial. Otherwise a concurrent Isolate could miss the new
	// connection and leave it open.
	all := &s.ensemble.links
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.cut[l.from] || all.cut[l.to] {
		return nil, syscall.EHOSTUNREACH
	}
	var err error
	if l.Conn, err = new(net.Dialer).DialContext(ctx, network, address); err != nil {
		return nil, err
	}
	all.open[l] = struct{}{}
	return l, nil
}

func (l *link) Close() error {
	all := &l.from.ensemble.links
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, l)
	return l.Conn.Close()
}

func (all *links) set(s *Server, cut bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.cut[s] = cut
	for l := range all.open {
		if cut && (l.from == s || l.to == s) {
			l.Conn.Close()
		}
	}
}

func (all *links) isolated(s *Server) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.cut[s]
}
