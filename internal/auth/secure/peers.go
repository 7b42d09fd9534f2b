package secure

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
)

// Peers adds TLS to the connections between servers. It implements peer.Encryption.
type Peers struct {
	Endpoint *Endpoint
	// DialTLS makes outgoing connections use TLS. It is the setting sslQuorum.
	DialTLS bool
	// AcceptPlain allows incoming connections without TLS. It is the setting portUnification.
	AcceptPlain bool

	failing sync.Map // its keys are the addresses whose last handshake failed
}

// DialPeer runs the client side of the handshake on raw, if DialTLS is set. It logs only the
// first of consecutive failures for an address, because an election dials again and again.
func (p *Peers) DialPeer(raw net.Conn, host string) (net.Conn, error) {
	if !p.DialTLS {
		return raw, nil
	}
	addr := raw.RemoteAddr().String()
	conn, err := p.Endpoint.Dial(raw, host)
	if err != nil {
		if errors.Is(err, net.ErrClosed) {
			// This server closed the connection itself, so there is nothing to log.
			return nil, err
		}
		if _, logged := p.failing.Swap(addr, true); !logged {
			p.Endpoint.log.Warn("cannot call a peer with TLS", "peer", addr, "error", err)
		}
		return nil, err
	}
	p.failing.Delete(addr)
	return noAlertConn{conn}, nil
}

// AcceptPeer reads the first byte to see whether the peer uses TLS, and if so runs the server side
// of the handshake. Waiting for that byte is safe, because the dialling side sends first on both
// the election port and the quorum port.
func (p *Peers) AcceptPeer(raw net.Conn) (net.Conn, error) {
	first, err := readFirst(raw)
	switch {
	case err != nil:
		return nil, err
	case !BeginsTLS(first) && p.AcceptPlain:
		return replay(raw, first), nil
	case !BeginsTLS(first):
		return nil, errors.New("it does not speak TLS; set sslQuorum=true there, or portUnification=true here")
	}
	conn, err := p.Endpoint.Accept(raw, first)
	if err != nil {
		return nil, err
	}
	return noAlertConn{conn}, nil
}

// A noAlertConn closes without sending TLS's close_notify alert, which could block for seconds
// if the peer has stopped reading. Truncation is still detected, because Zab's packets carry
// their own lengths.
type noAlertConn struct{ *tls.Conn }

func (a noAlertConn) Close() error { return a.NetConn().Close() }
