package peer

import (
	"context"
	"errors"
	"net"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/server/tcp"
)

// maxStrangers limits the callers that have yet to finish their handshake.
const maxStrangers = 256

// Encryption puts TLS on connections between servers. Both methods finish the handshake.
type Encryption interface {
	DialPeer(raw net.Conn, host string) (net.Conn, error)
	AcceptPeer(raw net.Conn) (net.Conn, error)
}

// call connects to one of a server's addresses, and greets it.
func (n *Network) call(ctx context.Context, addrs []string, greeting []byte) (net.Conn, error) {
	raw, host, err := n.dialFirst(ctx, addrs)
	if err != nil {
		return nil, err
	}
	return shake(ctx, tcp.Wrap(raw), func(conn net.Conn) (_ net.Conn, err error) {
		if n.Encryption != nil {
			if conn, err = n.Encryption.DialPeer(conn, host); err != nil {
				return nil, err
			}
		}
		return conn, n.Auth.introduce(conn, host, greeting)
	})
}

func (n *Network) answer(ctx context.Context, port zab.Port, raw net.Conn) (net.Conn, refusal.Reason, error) {
	ctx, cancel := context.WithTimeout(ctx, n.DialLimit)
	defer cancel()
	reason := refusal.Auth
	conn, err := shake(ctx, raw, func(conn net.Conn) (_ net.Conn, err error) {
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

// shake runs a handshake, and closes raw if that fails or outlasts ctx.
func shake(ctx context.Context, raw net.Conn, handshake func(net.Conn) (net.Conn, error)) (net.Conn, error) {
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

// dialFirst tries all the addresses at once, and keeps the first that answers.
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
