// Package peer carries Zab's messages between servers over TCP. It owns the sockets, their
// goroutines, and the TLS and SASL handshakes.
//
// The methods that the event loop calls never wait for the network: output is queued, and input and
// failures are delivered to the event loop later. The caller owns the listeners, and package zab
// decides what to send and how much may be queued.
package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/zab"
)

// A Network makes and accepts the connections to other servers. It implements zab.Network.
type Network struct {
	// Turn runs a function in the replica's single-threaded event loop.
	Turn func(func())
	// Connect opens a TCP connection to a peer.
	Connect func(ctx context.Context, network, address string) (net.Conn, error)
	// DialLimit is the time allowed for connecting and for the handshakes, in either direction.
	DialLimit time.Duration
	// Encryption is nil for plain TCP.
	Encryption Encryption
	Auth       Auth
	// Refused is called for each incoming connection whose handshake failed.
	Refused refusal.Func

	handshaking atomic.Int32 // incoming connections that are still in their handshake
	running     sync.WaitGroup
	sockets     sync.Map // its keys are the connected *socket values
}

// Dial implements zab.Network. Each call resolves the host names again, since a peer's IP
// address may have changed.
func (n *Network) Dial(_ zab.Port, addrs []string, greeting []byte, link *zab.Link) zab.Socket {
	s := newSocket()
	ctx, cancel := context.WithTimeout(context.Background(), n.DialLimit)
	s.stopDial = cancel
	n.running.Go(func() {
		defer cancel()
		conn, err := n.dial(ctx, addrs, greeting)
		if err != nil {
			n.Turn(func() { link.Fail(err) })
			s.Close()
			s.discard()
			return
		}
		n.run(s, conn, link)
	})
	return s
}

// Serve takes over a connection that a peer has made, and returns at once. After the handshakes
// it calls the callback `accept` in the event loop, to get the link that will receive the
// connection's input. If the callback returns nil, the connection is closed.
func (n *Network) Serve(ctx context.Context, port zab.Port, raw net.Conn, accept func(zab.Socket) *zab.Link) {
	if n.handshaking.Add(1) > maxHandshakes {
		n.handshaking.Add(-1)
		raw.Close()
		return
	}
	n.running.Go(func() {
		conn, reason, err := n.acceptHandshake(ctx, port, raw)
		n.handshaking.Add(-1)
		if err != nil {
			// A caller that just hangs up is taken for a port probe, and is not reported.
			if !errors.Is(err, io.EOF) {
				n.Refused(raw.RemoteAddr().(*net.TCPAddr).AddrPort(), reason, err.Error())
			}
			return
		}
		s := newSocket()
		var link *zab.Link
		n.Turn(func() { link = accept(s) })
		if link == nil {
			conn.Close()
			return
		}
		n.run(s, conn, link)
	})
}

// run starts the reader goroutine of a connected socket, and then acts as the socket's writer
// goroutine until the socket is closed.
func (n *Network) run(s *socket, conn net.Conn, link *zab.Link) {
	fail := func(err error) {
		n.Turn(func() { link.Fail(err) })
		s.Close()
	}
	n.sockets.Store(s, nil)
	defer n.sockets.Delete(s)
	if !s.connected(conn) {
		s.Close()
	}
	n.running.Go(func() {
		var input []byte
		receive := func() { link.Receive(input) }
		fail(s.read(func(p []byte) {
			input = p
			n.Turn(receive)
		}))
	})
	if err := s.write(); err != nil {
		fail(err)
	}
	conn.Close()
	s.discard()
}

// SayBusy sends each socket's busy message, which tells the peer that this server is alive although
// its event loop is taking long over one input. It is safe to call from any goroutine.
func (n *Network) SayBusy() {
	for s := range n.sockets.Range {
		s.(*socket).sayBusy()
	}
}

// Wait returns when every connection has ended. The caller must have closed all links first.
func (n *Network) Wait() { n.running.Wait() }
