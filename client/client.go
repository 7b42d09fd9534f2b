// Package client is a ZooKeeper client, for zooid and for Apache ZooKeeper 3.8 or later.
//
// A Client keeps one session alive. It reconnects by itself, restores its credentials and
// watches, and never reads a state older than one it has already seen. When its session
// expires, it opens a new session. A call made while the Client is disconnected waits for
// a connection until the call's context ends. Calls that must not run in a later session go
// through a [Session].
//
// Most operations have a blocking form and an asynchronous form. Calls from one goroutine take
// effect in the order in which they were made. Callbacks run one at a time, in the order of
// their calls, on a goroutine that the Client owns. A callback may call the Client, and may
// be nil.
//
// A write whose error matches [ErrOutcomeUnknown] may or may not have taken effect, and the
// caller must find out before repeating it: call [Client.Settle], and then read. After any
// other error the write has not taken effect, and never will.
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
	// SessionTimeout is the session timeout to request. The default is 10 s. The servers may
	// grant a longer or a shorter timeout.
	SessionTimeout time.Duration
	// Digest lists the users to authenticate as, under ZooKeeper's "digest" scheme.
	Digest []Credentials
	// SASL, unless nil, is the user to authenticate as with SASL DIGEST-MD5.
	SASL *Credentials
	// SASLMechanism, unless nil, is another kind of login, such as Kerberos. SASL must then be nil.
	SASLMechanism SASLMechanism
	// TLS, unless nil, encrypts the connections. If its ServerName is empty, each server's
	// certificate is checked against that server's host in the connect string.
	TLS *tls.Config
	// ReadOnly lets a server without a quorum answer reads, which may be stale.
	ReadOnly bool
	// MaxRequest is the size of the largest request to send, in bytes. It should equal the
	// servers' jute.maxbuffer. The default is 1,048,575.
	MaxRequest int
	// Dial, unless nil, opens the connections in place of a net.Dialer. The Client then does
	// not resolve host names, but passes them to Dial.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Log, unless nil, records why a connection could not be made or has ended.
	Log *slog.Logger
}

// Credentials are a user's name and password.
type Credentials struct{ User, Password string }

// A Client is a connection to a ZooKeeper ensemble, with one session at a time. It is safe
// for concurrent use.
type Client struct {
	*engine
	// only is the one session in which calls may run, if this Client belongs to a Session. It
	// is 0 otherwise.
	only int64
}

// An engine is the state that a Client shares with its Sessions.
type engine struct {
	opts    Options
	servers []string
	chroot  string
	life    context.Context // ends at Close
	end     context.CancelFunc
	running sync.WaitGroup

	sendable chan struct{} // wakes the writer when there is a call to send
	finished chan struct{} // wakes runCallbacks to look at the oldest asynchronous call
	leased   chan struct{} // wakes keepLeases when Client.Lease adds a lease

	mu               sync.Mutex
	closing          bool
	status           Status
	lastErr          error // why the last attempt to connect failed
	session          wire.Hello
	auths            [][]byte // the bodies of the auth requests to repeat on each new connection
	xid              int32
	keeper           keeperOffer
	unsent           queue
	sent             queue
	async            queue // calls whose callbacks have yet to run
	callbacksRunning bool  // whether a goroutine is in runCallbacks
	weight           int   // the bytes that the calls in c.unsent and c.sent count toward maxWeight
	// room wakes the callers that are blocked because the pending calls reached their memory
	// limit, maxWeight. It is closed when they may try again, and is nil if no caller is
	// blocked.
	room    chan struct{}
	watches map[string]*pathWatches
	// derivedParent is the path for which notify has just synthesized a ChildrenChanged
	// event. If the server sends the same event next, notify drops that duplicate.
	derivedParent string
	statuses      map[chan Status]int64 // the value is the subscriber's Client.only
	leases        map[*lease]struct{}
	// provedAliveAt is when the Client sent its latest write that found the session alive.
	// Each session lease (a period in which the session cannot have expired) runs from this
	// time.
	provedAliveAt time.Time
}

// Connect returns a Client once it has a session. ctx limits only the wait for that session,
// and not the life of the Client.
//
// servers is a connect string: a comma-separated list of host[:port], optionally followed by
// a chroot, as in "zk1:2181,zk2:2181/app". The default port is 2181.
func Connect(ctx context.Context, servers string, opts Options) (*Client, error) {
	opts.SessionTimeout = cmp.Or(opts.SessionTimeout, 10*time.Second)
	opts.MaxRequest = cmp.Or(opts.MaxRequest, 0xfffff)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.SessionTimeout < time.Millisecond || opts.SessionTimeout > 24*24*time.Hour {
		return nil, fmt.Errorf("%w: SessionTimeout must be from 1 ms to 24 days", ErrBadArguments)
	}
	if opts.SASL != nil && opts.SASLMechanism != nil {
		return nil, fmt.Errorf("%w: a connection has one SASL login; set Options.SASL or Options.SASLMechanism, and not both", ErrBadArguments)
	}
	c := &Client{engine: &engine{
		opts: opts, sendable: make(chan struct{}, 1), finished: make(chan struct{}, 1), leased: make(chan struct{}, 1),
		watches: map[string]*pathWatches{}, statuses: map[chan Status]int64{}, leases: map[*lease]struct{}{},
	}}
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

// closeTimeout is how long Close waits for a server to end the session.
const closeTimeout = 2 * time.Second

// Close ends the session, after the calls made so far. If Close fails, the session and its
// ephemeral nodes remain until the session expires. Callbacks may still run after Close has
// returned.
//
// On a Session, Close does nothing, and fails with ErrBadArguments.
func (c *Client) Close() error {
	if c.only != 0 {
		return fmt.Errorf("%w: a Session needs no Close; close the Client that it came from", ErrBadArguments)
	}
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

// run serves conn, and reconnects whenever the connection ends, until the Client is closed.
func (c *Client) run(conn *connection) {
	for {
		began := time.Now()
		err := c.serve(conn)
		c.disconnect(err)
		if c.life.Err() != nil {
			return
		}
		c.opts.Log.Info("disconnected", "server", conn.server, "because", err)
		// Pause after a short-lived connection. Otherwise a server that accepts the session
		// and then hangs up would be redialled in a tight loop.
		if time.Since(began) < time.Second && !pace.Sleep(c.life, 20*time.Millisecond) {
			return
		}
		if conn, err = c.connect(c.life, conn.address, false); err != nil {
			return
		}
	}
}

// disconnect handles the calls that were awaiting replies when the connection ended. It
// queues blocking reads to be sent again, and fails all other calls.
func (c *Client) disconnect(why error) {
	// Limit how often one read is sent, because the read itself may be what breaks the
	// connection.
	const tries = 3
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keeper = keeperOffer{}
	var again []*call
	for c.sent.len() > 0 {
		// A blocking read may be sent again: its caller is blocked, so resending it cannot
		// reorder that caller's requests.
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

// expire forgets a session that has expired. It fails the queued calls, so that a call made
// in the old session never runs in the new one.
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

// signal wakes the goroutine that receives from ch, without blocking. ch must have a buffer
// of one.
func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
