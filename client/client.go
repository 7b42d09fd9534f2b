// Package client is a ZooKeeper client, for zooid and for Apache ZooKeeper 3.8 or later.
//
// A Client keeps one session alive. It reconnects by itself, restores its
// credentials and watches, and never reads a state older than one it has seen.
// After an expiry it opens a new session. A call made while there is no
// connection waits for one, until its context ends.
//
// Each operation has a blocking form and an asynchronous one. Calls from one
// goroutine take effect in the order made. Callbacks run one at a time, in that
// order, on a goroutine of the Client's. They may call the Client, and may be nil.
//
// A write whose error matches [ErrOutcomeUnknown] may have taken effect. After
// any other error it has not, and never will.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Options configure a Client. The zero value is ready for use.
type Options struct {
	// SessionTimeout is what to ask the servers for, 10 s unless set. They may
	// grant more or less.
	SessionTimeout time.Duration
	// Digest adds identities of the digest scheme.
	Digest []Credentials
	// SASL, unless nil, logs in with DIGEST-MD5.
	SASL *Credentials
	// TLS, unless nil, encrypts. An empty ServerName stands for each server's host.
	TLS *tls.Config
	// ReadOnly lets a server without a quorum answer reads, which may be stale.
	ReadOnly bool
	// MaxRequest is the servers' jute.maxbuffer, 1,048,575 bytes unless set.
	MaxRequest int
	// Dial, unless nil, makes the connections. It gets addresses unresolved.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Log, unless nil, is told why connections fail and end.
	Log *slog.Logger
}

// Credentials are a user's name and password.
type Credentials struct{ User, Password string }

// A Client is safe for concurrent use.
type Client struct {
	opts    Options
	servers []string
	chroot  string
	life    context.Context // ends at Close
	end     context.CancelFunc
	running sync.WaitGroup

	// Each of these tells one goroutine to look again.
	sendable, finished, leased chan struct{}

	mu               sync.Mutex
	closing          bool
	status           Status
	lastErr          error // why the last attempt to connect failed
	session          wire.Hello
	auths            [][]byte // the bodies of auth requests
	xid              int32
	unsent           queue
	sent             queue
	async            queue // calls whose callbacks have yet to run
	callbacksRunning bool  // runCallbacks is running
	weight           int   // of unsent and sent
	room             chan struct{}
	watches          map[string]*pathWatches
	derivedParent    string // the path of a ChildrenChanged that has just been derived
	statuses         map[chan Status]struct{}
	leases           map[*lease]struct{}
	// proved is when the last write was sent that the session is known to have outlived.
	provedAliveAt time.Time
}

// Connect returns a Client once it has a session. ctx bounds only that wait.
//
// servers is a connect string: host[:port] with commas between, and then perhaps
// a chroot, as in "zk1:2181,zk2:2181/app". The default port is 2181.
func Connect(ctx context.Context, servers string, opts Options) (*Client, error) {
	opts.SessionTimeout = cmp.Or(opts.SessionTimeout, 10*time.Second)
	opts.MaxRequest = cmp.Or(opts.MaxRequest, 0xfffff)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.SessionTimeout < time.Millisecond || opts.SessionTimeout > 24*24*time.Hour {
		return nil, fmt.Errorf("%w: SessionTimeout must be from 1 ms to 24 days", ErrBadArguments)
	}
	c := &Client{
		opts: opts, sendable: make(chan struct{}, 1), finished: make(chan struct{}, 1), leased: make(chan struct{}, 1),
		watches: map[string]*pathWatches{}, statuses: map[chan Status]struct{}{}, leases: map[*lease]struct{}{},
	}
	var err error
	if c.servers, c.chroot, err = parseServers(servers); err != nil {
		return nil, err
	}
	for _, digest := range opts.Digest {
		c.auths = append(c.auths, authBody("digest", []byte(digest.User+":"+digest.Password)))
	}
	c.life, c.end = context.WithCancel(context.Background())
	first, err := c.connect(ctx, "", true)
	if err != nil {
		c.end()
		return nil, err
	}
	c.running.Go(func() { c.run(first) })
	c.running.Go(c.keepLeases)
	return c, nil
}

// closeLimit bounds the wait for a server to end the session.
const closeTimeout = 2 * time.Second

// Close ends the session, after the calls made so far. If it fails, the session
// and its ephemeral nodes last until they expire. Callbacks may still run after it.
func (c *Client) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	k := newCall(wire.OpCloseSession, "")
	k.ctx, k.done = ctx, make(chan struct{})
	c.mu.Lock()
	if c.closing {
		c.mu.Unlock()
		c.running.Wait()
		return nil
	}
	c.closing = true
	c.endLeases(ErrClosed)
	c.enqueue(k)
	c.mu.Unlock()
	c.await(k)

	c.end()
	c.running.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failAll(&c.unsent, ErrClosed)
	c.closeWatches()
	c.setStatus(Status{State: Closed})
	signal(c.finished)
	if errors.Is(k.err, ErrSessionExpired) {
		return nil
	}
	return k.err
}

// run replaces each connection that ends.
func (c *Client) run(conn *connection) {
	for {
		began := time.Now()
		err := c.serve(conn)
		c.disconnect(err)
		if c.life.Err() != nil {
			return
		}
		c.opts.Log.Info("disconnected", "server", conn.server, "because", err)
		// A server that welcomes and then hangs up must not be called without pause.
		if time.Since(began) < time.Second && !pace.Sleep(c.life, 20*time.Millisecond) {
			return
		}
		if conn, err = c.connect(c.life, conn.address, false); err != nil {
			return
		}
	}
}

// disconnect settles the calls whose replies will never come.
func (c *Client) disconnect(why error) {
	const tries = 3 // A read may itself be what ends the connection.
	c.mu.Lock()
	defer c.mu.Unlock()
	var again []*call
	for c.sent.len() > 0 {
		// Nothing was made after a blocking read by its goroutine, so it may go again.
		if k := c.sent.pop(); k.done != nil && !k.write && k.tries < tries && !k.finished {
			k.wasSent = false
			again = append(again, k)
		} else {
			c.retire(k)
			c.fail(k, ErrConnectionLost)
		}
	}
	c.unsent = queue{calls: slices.Concat(again, c.unsent.all())}
	c.lastErr = why
	if c.closing && c.unsent.len() == 0 {
		c.end()
	} else if !c.closing {
		c.setStatus(Status{State: Disconnected, Session: c.session.Session, Timeout: c.timeout()})
	}
}

// expire forgets the session. No call that was made in it runs in the next.
func (c *Client) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setStatus(Status{State: Expired, Session: c.session.Session})
	c.session, c.provedAliveAt = wire.Hello{LastZxid: c.session.LastZxid}, time.Time{}
	c.failAll(&c.unsent, ErrSessionExpired)
	c.endLeases(ErrSessionExpired)
	c.expireWatches()
	if c.closing {
		c.end()
	}
}

func (c *Client) timeout() time.Duration {
	return cmp.Or(time.Duration(c.session.Timeout)*time.Millisecond, c.opts.SessionTimeout)
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
