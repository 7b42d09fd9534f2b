package secure

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
)

// Peers is a peer.Encryption.
type Peers struct {
	Endpoint *Endpoint
	// DialTLS is sslQuorum, and AcceptPlain is portUnification.
	DialTLS, AcceptPlain bool

	failing sync.Map // the addresses whose last handshake failed
}

// DialPeer logs the first of a run of failures, since an election calls again and again.
func (p *Peers) DialPeer(raw net.Conn, host string) (net.Conn, error) {
	if !p.DialTLS {
		return raw, nil
	}
	addr := raw.RemoteAddr().String()
	conn, err := p.Endpoint.Dial(raw, host)
	if err != nil {
		if errors.Is(err, net.ErrClosed) {
			return nil, err // this server gave the call up
		}
		if _, logged := p.failing.Swap(addr, true); !logged {
			p.Endpoint.log.Warn("cannot call a peer with TLS", "peer", addr, "error", err)
		}
		return nil, err
	}
	p.failing.Delete(addr)
	return abrupt{conn}, nil
}

// AcceptPeer waits for the caller, which speaks first on both ports.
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
	return abrupt{conn}, nil
}

// An abrupt connection closes without TLS's last alert, which could wait for
// seconds on a peer that has stopped reading. Zab's packets have their own lengths.
type abrupt struct{ *tls.Conn }

func (a abrupt) Close() error { return a.NetConn().Close() }
