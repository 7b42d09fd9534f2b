package peer

import (
	"context"
	"errors"
	"net"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/server/tcp"
)

// maxHandshakes limits the incoming peer connections that have not finished their handshake.
const maxHandshakes = 256

// Encryption wraps connections between servers in TLS. Both methods return only when the TLS
// handshake has finished.
type Encryption interface {
	DialPeer(raw net.Conn, host string) (net.Conn, error)
	AcceptPeer(raw net.Conn) (net.Conn, error)
}

// dial connects to one of a peer's addresses, runs the TLS handshake if there is one, sends the
// bytes in `greeting`, and authenticates.
func (n *Network) dial(ctx context.Context, addrs []string, greeting []byte) (net.Conn, error) {
	raw, host, err := n.dialFirst(ctx, addrs)
	if err != nil {
		return nil, err
	}
	return runHandshake(ctx, tcp.Wrap(raw), func(conn net.Conn) (_ net.Conn, err error) {
		if n.Encryption != nil {
			if conn, err = n.Encryption.DialPeer(conn, host); err != nil {
				return nil, err
			}
		}
		return conn, n.Auth.introduce(conn, host, greeting)
	})
}

// acceptHandshake runs the TLS and SASL handshakes on an incoming connection. If they fail, it
// also returns the reason under which to count the refusal.
func (n *Network) acceptHandshake(ctx context.Context, port zab.Port, raw net.Conn) (net.Conn, refusal.Reason, error) {
	ctx, cancel := context.WithTimeout(ctx, n.DialLimit)
	defer cancel()
	reason := refusal.Auth
	conn, err := runHandshake(ctx, raw, func(conn net.Conn) (_ net.Conn, err error) {
		if n.Encryption != nil {
			if conn, err = n.Encryption.AcceptPeer(conn); err != nil {
				reason = refusal.TLS
				return nil, err
			}
		}
		return n.Auth.admit(conn, port)
	})
	switch {
	case errors.Is(err, errSlowHandshake):
		reason = refusal.Handshake
	case errors.Is(err, errNoHello):
		reason = refusal.Other
	}
	return conn, reason, err
}

var errSlowHandshake = errors.New("the handshake was not finished in time")

// runHandshake calls the function `handshake` on the connection `raw`. It closes that connection
// if the handshake fails or ctx ends first.
func runHandshake(ctx context.Context, raw net.Conn, handshake func(net.Conn) (net.Conn, error)) (net.Conn, error) {
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	conn, err := handshake(raw)
	if !keep() {
		return nil, errSlowHandshake
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

// dialFirst dials all the addresses at once, returns the first connection that succeeds, and
// closes any others.
func (n *Network) dialFirst(ctx context.Context, addrs []string) (conn net.Conn, host string, err error) {
	type attempt struct {
		conn net.Conn
		addr string
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts := make(chan attempt)
	for _, addr := range addrs {
		go func() {
			conn, err := n.Connect(ctx, "tcp", addr)
			attempts <- attempt{conn, addr, err}
		}()
	}
	for range addrs {
		switch a := <-attempts; {
		case a.err != nil:
			err = errors.Join(err, a.err)
		case conn != nil:
			a.conn.Close()
		default:
			conn = a.conn
			host, _, _ = net.SplitHostPort(a.addr)
			cancel()
		}
	}
	if conn != nil {
		err = nil
	}
	return conn, host, err
}
