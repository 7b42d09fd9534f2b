package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
)

// identity keeps a server from its peers until it has bound an election address
// and a quorum address of its own line.
//
// Those addresses are the only proof that the id is this process's. With a copied
// myid, two processes would otherwise vote as one, and could back two leaders.
type identity struct {
	mu sync.Mutex
	// unbound holds, for each use, why none of its addresses has been bound yet.
	unbound [forQuorum + 1]error
	bound   [forQuorum + 1]bool
}

// note takes the result of an attempt to bind.
func (i *identity) note(u use, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.bound[u] = i.bound[u] || err == nil; i.bound[u] {
		err = nil
	}
	i.unbound[u] = err
}

// checkIdentity returns an error while this server must not vote. It is for any goroutine.
func (s *server) checkIdentity() error {
	s.identity.mu.Lock()
	defer s.identity.mu.Unlock()
	err := cmp.Or(s.identity.unbound[forElection], s.identity.unbound[forQuorum])
	if err == nil {
		return nil
	}
	return fmt.Errorf("this server does not vote, because it cannot bind the address of server.%d: %w; "+
		"correct myid or that line, or behind NAT set quorumListenOnAllIPs=true", s.cfg.ID, err)
}

// bindOne binds one address, and notes what that proves.
func (s *server) bindOne(b binding) (net.Listener, error) {
	listener, err := s.host.Listen("tcp", b.addr)
	s.identity.note(b.use, err)
	return listener, err
}

func (s *server) dialPeer(ctx context.Context, network, address string) (net.Conn, error) {
	if err := s.checkIdentity(); err != nil {
		return nil, err
	}
	return s.host.Dial(ctx, network, address)
}

// needsNoPeer reports whether this server's own vote is a quorum.
func (s *server) needsNoPeer() bool {
	return s.cfg.Membership().Quorum(func(id int64) bool { return id == s.cfg.ID })
}
