package suite

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
)

// A gate is a dialer for one client, with which a test can drop the client's replies or
// keep the client disconnected.
type gate struct {
	// While losesReplies is true, everything that the servers send is discarded.
	losesReplies atomic.Bool
	mu           sync.Mutex
	shut         bool
	conns        []net.Conn
}

type gated struct {
	net.Conn
	gate *gate
}

func (g *gate) dial(ctx context.Context, network, address string) (net.Conn, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut {
		return nil, errors.New("the gate is shut")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	g.conns = append(g.conns, conn)
	return gated{conn, g}, nil
}

func (c gated) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.gate.losesReplies.Load() {
			return n, err
		}
	}
}

// close closes the client's connections, and makes every dial fail until the method open is
// called.
func (g *gate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut = true
	for _, conn := range g.conns {
		conn.Close()
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut = false
	g.losesReplies.Store(false)
}
