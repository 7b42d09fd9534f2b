package secure

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"time"
)

const (
	// maxUndecided limits how many connections may be waiting to send their first byte to a
	// unified listener, which is one that accepts both TLS and plain connections.
	maxUndecided = 256
	// firstByteLimit is how long a listener that accepts both TLS and plain connections waits
	// for a connection's first byte.
	firstByteLimit = 5 * time.Second
)

// BeginsTLS reports whether a connection's first bytes are the start of a TLS handshake. No
// ZooKeeper message and no HTTP request starts with the same byte.
func BeginsTLS(first []byte) bool {
	const handshakeRecord = 0x16
	return first[0] == handshakeRecord
}

func readFirst(raw net.Conn) ([]byte, error) {
	first := make([]byte, 1)
	_, err := io.ReadFull(raw, first)
	return first, err
}

// A replayed connection first returns the bytes that were read to tell TLS from plain text, and
// then reads from Conn.
type replayed struct {
	net.Conn
	first []byte
}

func replay(raw net.Conn, first []byte) net.Conn { return &replayed{raw, first} }

func (r *replayed) Read(p []byte) (int, error) {
	if len(r.first) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.first)
	r.first = r.first[n:]
	return n, nil
}

// Listen wraps the admin port's listener. For each TLS client, Accept returns a *tls.Conn whose
// handshake has not run yet. If orPlain is true, the listener accepts plain connections too.
func (e *Endpoint) Listen(plain net.Listener, clientAuth tls.ClientAuthType, orPlain bool) net.Listener {
	cfg := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		cfg := e.config(clientAuth)
		if versions := e.profile.AdminVersions; versions != nil {
			cfg.MinVersion, cfg.MaxVersion = slices.Min(versions), slices.Max(versions)
		}
		return cfg, nil
	}}
	if !orPlain {
		return tls.NewListener(plain, cfg)
	}
	ctx, stop := context.WithCancel(context.Background())
	u := &unified{Listener: plain, config: cfg, closed: ctx.Done(), stop: stop, decided: make(chan accepted)}
	go u.run(ctx)
	return u
}

type accepted struct {
	conn net.Conn
	err  error
}

// A unified listener accepts both TLS and plain connections on one port. It waits for each
// connection's first byte in a separate goroutine, so that a silent client delays no other.
type unified struct {
	net.Listener
	config  *tls.Config
	closed  <-chan struct{}
	stop    func()
	decided chan accepted
}

func (u *unified) run(ctx context.Context) {
	undecided := make(chan struct{}, maxUndecided)
	for ctx.Err() == nil {
		raw, err := u.Listener.Accept()
		if err != nil {
			// This loop does not spin, because u.deliver blocks until the listener's user calls
			// u.Accept again.
			u.deliver(accepted{err: err})
			continue
		}
		select {
		case undecided <- struct{}{}:
			go func() {
				if conn, err := u.decide(ctx, raw); err != nil || !u.deliver(accepted{conn: conn}) {
					raw.Close()
				}
				<-undecided
			}()
		default:
			raw.Close()
		}
	}
}

func (u *unified) decide(ctx context.Context, raw net.Conn) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, firstByteLimit)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	defer keep()
	first, err := readFirst(raw)
	if err != nil {
		return nil, err
	}
	if BeginsTLS(first) {
		return tls.Server(replay(raw, first), u.config), nil
	}
	return replay(raw, first), nil
}

func (u *unified) deliver(a accepted) bool {
	select {
	case u.decided <- a:
		return true
	case <-u.closed:
		return false
	}
}

func (u *unified) Accept() (net.Conn, error) {
	select {
	case a := <-u.decided:
		return a.conn, a.err
	case <-u.closed:
		return nil, net.ErrClosed
	}
}

func (u *unified) Close() error {
	u.stop()
	return u.Listener.Close()
}
