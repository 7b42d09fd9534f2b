// Package peer carries Zab's links over TCP.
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

// A Network is a zab.Network.
type Network struct {
	// Turn runs a function as one turn of the replica's loop.
	Turn      func(func())
	Connect   func(ctx context.Context, network, address string) (net.Conn, error)
	DialLimit time.Duration
	// Encryption is nil for plain TCP.
	Encryption Encryption
	Auth       Auth
	// Refused is told of each caller that failed its handshake.
	Refused refusal.Func

	strangers atomic.Int32
	running   sync.WaitGroup
	sockets   sync.Map // of *socket, while connected
}

// Dial implements zab.Network. It resolves the names anew each time.
func (n *Network) Dial(_ zab.Port, addrs []string, greeting []byte, link *zab.Link) zab.Socket {
	s := newSocket()
	ctx, cancel := context.WithTimeout(context.Background(), n.DialLimit)
	s.stopDial = cancel
	n.running.Go(func() {
		defer cancel()
		conn, err := n.call(ctx, addrs, greeting)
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

// Serve carries a connection that a peer made, under the link that accept gives
// it in a turn of the loop. It does not wait.
func (n *Network) Serve(ctx context.Context, port zab.Port, raw net.Conn, accept func(zab.Socket) *zab.Link) {
	if n.strangers.Add(1) > maxStrangers {
		n.strangers.Add(-1)
		raw.Close()
		return
	}
	n.running.Go(func() {
		conn, reason, err := n.answer(ctx, port, raw)
		if n.strangers.Add(-1); err != nil {
			// One that hangs up without a word is a probe of the port.
			if !errors.Is(err, io.EOF) {
				n.Refused(raw.RemoteAddr().(*net.TCPAddr).AddrPort(), reason, err.Error())
			}
			return
		}
		s := newSocket()
		var link *zab.Link
		if n.Turn(func() { link = accept(s) }); link == nil {
			conn.Close()
			return
		}
		n.run(s, conn, link)
	})
}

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

// SayBusy sends each link's message for a long turn. It is for any goroutine.
func (n *Network) SayBusy() {
	for s := range n.sockets.Range {
		s.(*socket).sayBusy()
	}
}

// Wait returns when every connection has ended. All links must have been closed.
func (n *Network) Wait() { n.running.Wait() }
