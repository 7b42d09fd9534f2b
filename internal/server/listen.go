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

// A portUse says what a listening port is for.
type portUse int

const (
	forClients portUse = iota
	forSecureClients
	forElection
	forQuorum
)

// A binding is one address that the server listens on, and what for.
type binding struct {
	use  portUse
	addr string
}

// ports holds the listeners that the server opens at startup.
type ports struct {
	// listeners has a nil value for a peer address that could not be bound yet.
	listeners map[binding]net.Listener
	// clients lists the addresses of the client listeners, for the log.
	clients []string
}

// bindings returns the addresses to listen on, given this server's entry in the membership
// (`self`). The client addresses come first.
func (s *server) bindings(self quorum.Member) []binding {
	all := []binding{{forClients, cmp.Or(self.ClientListenAddr(), s.cfg.ClientAddr)}}
	if secure := cmp.Or(self.SecureListenAddr(), s.cfg.TLS.SecureClientAddr); s.cfg.TLS.Clients != nil {
		all = append(all, binding{forSecureClients, secure})
	} else if secure != "" {
		s.log.Warn("this server's line now has a secure client port, which opens at its next start", "address", secure)
	}
	add := func(u portUse, addrs []string) {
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

// errPeerPortTaken means that the election port or the quorum port is in use. That is temporary
// if an outgoing connection happens to use that port as its local port, but it may also mean
// that another server is running on this data directory.
var errPeerPortTaken = errors.New("a port of this server's line is in use")

// awaitPorts binds the client and peer ports. While a peer port is in use it keeps retrying, and
// holds no port between the attempts. It returns nil, nil if ctx is cancelled first. On a Host with a
// BindLimit, it returns the last attempt's error when either that limit or ctx ends.
func (s *server) awaitPorts(ctx context.Context) (*ports, error) {
	for warned := false; ; warned = true {
		p, err := s.bind()
		if unproven := s.checkOwnAddresses(); err == nil && unproven != nil && s.needsNoPeer() {
			// This server is a quorum by itself, so it would lead even while cut off from its
			// peers. It must not start until it has bound its own addresses.
			p.close()
			err = unproven
		} else if !errors.Is(err, errPeerPortTaken) {
			return p, err
		}
		if !warned {
			s.log.Warn("cannot start yet, and will keep trying; is another server running?", "error", err)
		}
		waited := pace.Sleep(ctx, retryBind)
		if limit := s.host.BindLimit; limit > 0 && (!waited || s.now() >= limit) {
			return nil, err
		}
		if !waited {
			return nil, nil
		}
	}
}

// bind makes one attempt to open every port. It fails if a client port cannot be opened or a
// peer port is in use. After any other failure on a peer port, the method s.listen keeps trying
// in the background.
func (s *server) bind() (*ports, error) {
	// Forget any earlier attempt, whose ports have been closed.
	s.ownAddresses = ownAddresses{}
	p := &ports{listeners: map[binding]net.Listener{}}
	for _, b := range s.bindings(s.cfg.Self()) {
		listener, err := s.bindOne(b)
		p.listeners[b] = listener
		switch {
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

// close closes the listeners that were opened at startup. It does not close listeners that were
// opened later, because p does not hold them.
func (p *ports) close() {
	for _, listener := range p.listeners {
		if listener != nil {
			listener.Close()
		}
	}
}

func (p *ports) describe() string { return strings.Join(p.clients, ",") }

// accept starts goroutines that accept connections until ctx is cancelled. When a reconfig
// changes this server's addresses, the goroutines close the old listeners and open the new ones.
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
			case self := <-s.newSelf:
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

// listen accepts connections on b's port, and passes each to the callback `serve`. If the given
// listener is nil, this method first opens the port, and retries until that succeeds.
func (s *server) listen(ctx context.Context, b binding, listener net.Listener, serve func(net.Conn)) {
	for warned := false; listener == nil; warned = true {
		var err error
		if listener, err = s.bindOne(b); err != nil && !warned {
			// The host name may not resolve yet, or the IP address may not be assigned yet.
			s.log.Warn("cannot open a port of this server's line yet, and will keep trying", "error", cmp.Or(s.checkOwnAddresses(), err))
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
	s.acceptFrom(ctx, reservingListener{listener, s, left}, serve)
}

// dispatch hands a new connection to the client code or the peer code, according to its port.
func (s *server) dispatch(ctx context.Context, u portUse, conn net.Conn) {
	conn = tcp.Wrap(conn)
	if u <= forSecureClients {
		tcp.LimitUnsent(conn)
		s.admit(conn, u == forSecureClients)
		return
	}
	if s.checkOwnAddresses() != nil {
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
