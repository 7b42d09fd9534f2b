package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/server/tcp"
)

const (
	retryBind   = time.Second
	retryAccept = 50 * time.Millisecond
)

// A use is what a port is for.
type use int

const (
	forClients use = iota
	forSecureClients
	forElection
	forQuorum
)

type binding struct {
	use  use
	addr string
}

// ports has the listener of each binding, or nil for one that has yet to be bound.
type ports struct {
	listeners map[binding]net.Listener
	clients   []string
}

// bindings returns the ports of a server with the given line, those for clients first.
func (s *server) bindings(self quorum.Member) []binding {
	all := []binding{{forClients, cmp.Or(self.ClientListenAddr(), s.cfg.ClientAddr)}}
	if secure := cmp.Or(self.SecureListenAddr(), s.cfg.TLS.SecureClientAddr); s.cfg.TLS.Clients != nil {
		all = append(all, binding{forSecureClients, secure})
	} else if secure != "" {
		s.log.Warn("this server's line now has a secure client port, which opens at its next start", "address", secure)
	}
	add := func(u use, addrs []string) {
		for _, addr := range addrs {
			if _, port, err := net.SplitHostPort(addr); err == nil && s.cfg.QuorumListenOnAllIPs {
				addr = ":" + port
			}
			if !slices.Contains(all, binding{u, addr}) {
				all = append(all, binding{u, addr})
			}
		}
	}
	add(forElection, self.ElectionAddrs())
	add(forQuorum, self.QuorumAddrs())
	return slices.DeleteFunc(all, func(b binding) bool { return b.addr == "" })
}

// errPeerPortTaken passes when an outgoing connection happens to have the port,
// but it may also mean that a server is running on this data directory.
var errPeerPortTaken = errors.New("a port of this server's line is in use")

// awaitPorts binds the ports, and holds none while it waits for one that is
// taken. It returns nil if ctx ends first.
func (s *server) awaitPorts(ctx context.Context) (*ports, error) {
	for warned := false; ; warned = true {
		p, err := s.bind()
		if unproven := s.checkIdentity(); err == nil && unproven != nil && s.needsNoPeer() {
			// Keeping this server from its peers would not keep it from leading.
			p.close()
			err = unproven
		} else if !errors.Is(err, errPeerPortTaken) {
			return p, err
		}
		if !warned {
			s.log.Warn("cannot start yet, and will keep trying; is another server running?", "error", err)
		}
		if !pace.Sleep(ctx, retryBind) {
			return nil, nil
		}
	}
}

func (s *server) bind() (*ports, error) {
	s.identity = identity{} // the ports of an earlier attempt have been closed
	p := &ports{listeners: map[binding]net.Listener{}}
	for _, b := range s.bindings(s.cfg.Self()) {
		listener, err := s.bindOne(b)
		switch p.listeners[b] = listener; {
		case b.use <= forSecureClients && err == nil:
			p.clients = append(p.clients, listener.Addr().String())
		case b.use <= forSecureClients:
			p.close()
			return nil, fmt.Errorf("cannot open the client port; is another server running? %w", err)
		case errors.Is(err, syscall.EADDRINUSE):
			p.close()
			return nil, fmt.Errorf("%w: %w", errPeerPortTaken, err)
		}
	}
	return p, nil
}

// close closes the listeners of the start.
func (p *ports) close() {
	for _, listener := range p.listeners {
		if listener != nil {
			listener.Close()
		}
	}
}

func (p *ports) describe() string { return strings.Join(p.clients, ",") }

// accept serves the ports until ctx ends, and follows a reconfig to new ones.
func (s *server) accept(ctx context.Context, p *ports, tasks *sync.WaitGroup) {
	stops := map[binding]func(){}
	start := func(b binding, listener net.Listener) {
		bound, cancel := context.WithCancel(ctx)
		var ended sync.WaitGroup
		ended.Add(1)
		stops[b] = func() { cancel(); ended.Wait() }
		tasks.Go(func() {
			defer ended.Done()
			s.listen(bound, b, listener, func(conn net.Conn) { s.dispatch(ctx, b.use, conn) })
		})
	}
	for b, listener := range p.listeners {
		start(b, listener)
	}
	tasks.Go(func() {
		for {
			var wanted []binding
			select {
			case self := <-s.lines:
				wanted = s.bindings(self)
			case <-ctx.Done():
				return
			}
			for b, stop := range stops {
				if !slices.Contains(wanted, b) {
					stop()
					delete(stops, b)
				}
			}
			for _, b := range wanted {
				if stops[b] == nil {
					start(b, nil)
				}
			}
		}
	})
}

// listen accepts from listener, which it first opens if that is nil.
func (s *server) listen(ctx context.Context, b binding, listener net.Listener, serve func(net.Conn)) {
	for warned := false; listener == nil; warned = true {
		var err error
		if listener, err = s.bindOne(b); err != nil && !warned {
			// The name or the address may not exist yet.
			s.log.Warn("cannot open a port of this server's line yet, and will keep trying", "error", cmp.Or(s.checkIdentity(), err))
		}
		if err != nil && !pace.Sleep(ctx, retryBind) {
			return
		}
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	left := leftByPeers
	if b.use <= forSecureClients {
		left = leftByClients
	}
	s.acceptFrom(ctx, sparingListener{listener, s, left}, serve)
}

func (s *server) dispatch(ctx context.Context, u use, conn net.Conn) {
	if conn = tcp.Wrap(conn); u <= forSecureClients {
		s.admit(conn, u == forSecureClients)
		return
	}
	if s.checkIdentity() != nil {
		conn.Close()
		return
	}
	port := zab.QuorumPort
	if u == forElection {
		port = zab.ElectionPort
	}
	s.network.Serve(ctx, port, conn, func(socket zab.Socket) *zab.Link { return s.replica.AcceptPeer(port, socket) })
}

func (s *server) acceptFrom(ctx context.Context, listener net.Listener, serve func(net.Conn)) {
	failing := false
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			serve(conn)
		case !pace.Sleep(ctx, retryAccept):
			return
		case !failing:
			s.log.Warn("cannot accept connections", "error", err)
		}
		failing = err != nil
	}
}
