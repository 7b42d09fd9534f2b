package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
)

// ownAddresses records whether this server has bound the addresses in its own server.N line. The
// server talks to no peer until it has bound one election address and one quorum address.
//
// Binding those addresses is the only proof that the server id belongs to this process. Without
// the check, two processes with a copied myid file would vote under one id, and could support
// two leaders.
type ownAddresses struct {
	mu sync.Mutex
	// unbound holds, for each portUse, the last bind error, or nil once an address has been bound.
	unbound [forQuorum + 1]error
	// bound says, for each portUse, whether any address has been bound.
	bound [forQuorum + 1]bool
}

// note records the result of an attempt to bind an address for the kind of port u.
func (i *ownAddresses) note(u portUse, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.bound[u] = i.bound[u] || err == nil
	if i.bound[u] {
		err = nil
	}
	i.unbound[u] = err
}

// checkOwnAddresses returns an error while this server must not vote, because it has failed to
// bind its election address or its quorum address. It is safe to call from any goroutine.
func (s *server) checkOwnAddresses() error {
	s.ownAddresses.mu.Lock()
	defer s.ownAddresses.mu.Unlock()
	err := cmp.Or(s.ownAddresses.unbound[forElection], s.ownAddresses.unbound[forQuorum])
	if err == nil {
		return nil
	}
	return fmt.Errorf("this server does not vote, because it cannot bind the address of server.%d: %w; "+
		"correct myid or that line, or behind NAT set quorumListenOnAllIPs=true", s.cfg.ID, err)
}

// bindOne opens a listener for b, and records the result for checkOwnAddresses.
func (s *server) bindOne(b binding) (net.Listener, error) {
	listener, err := s.host.Listen("tcp", b.addr)
	s.ownAddresses.note(b.use, err)
	if err == nil && b.use <= forSecureClients {
		s.clientAddrs[b.use].Store(listener.Addr().(*net.TCPAddr))
	}
	return listener, err
}

func (s *server) dialPeer(ctx context.Context, network, address string) (net.Conn, error) {
	if err := s.checkOwnAddresses(); err != nil {
		return nil, err
	}
	return s.host.Dial(ctx, network, address)
}

// needsNoPeer reports whether this server's own vote is a quorum.
func (s *server) needsNoPeer() bool {
	return s.cfg.Membership().Quorum(func(id int64) bool { return id == s.cfg.ID })
}
