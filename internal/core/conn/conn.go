// Package conn is the server's side of client connections. It decodes requests, answers reads,
// keeps each connection's replies in order, and delivers watch events. It does no I/O, and never
// changes the tree.
//
// It also keeps one client from hurting another. A connection holds the tree's lock for one slice
// of work at a time (input.go), takes turns with the others to send writes (turns.go), and gets
// only a share of the memory (budget.go).
//
// The driver, which is the real server or the simulator, owns the sockets. It calls Feed with
// the bytes that it reads, and Take, Progress and Written for the bytes to write. It may call
// those four methods, and also Certified and MarkSecure, from any goroutine. Unless a comment
// says otherwise, every other method must be called in the replica's event loop. Locks are
// taken in this order: the event loop, the tree, a Conn, the watch table. Events are delivered
// with the last two in reverse. That is safe because the tree is then locked for writing, and a
// Conn uses the watch table only with the tree locked. The locks of the budget, pinned data,
// limits, tallies and the slow log come last of all.
//
// Replies and events enter a connection's output while the tree is locked. That one rule gives
// both orderings that clients depend on: an event arrives before any reply that shows its
// change, and the reply that sets a watch arrives before its event.
package conn

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/usage"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Transport is the socket under a Conn. Its methods are called with locks
// held, so they must not block or call back into the Conn.
type Transport interface {
	// Wake tells the code that runs the socket to try again: Take may have output, or a Conn
	// that was full may have room for more input.
	Wake()
	// Resume says only that a Conn that was full may have room. Unlike Wake, it may be called
	// outside the event loop.
	Resume()
	// Close closes the socket. The implementation must later tell the replica that the socket
	// has ended.
	Close()
}

// state is where a connection is in its life. It only moves forward.
type state uint8

const (
	awaitingHello state = iota // The client has not sent its handshake yet.
	helloReceived              // The handshake is decoded, and the event loop has not seen it yet.
	joining                    // The session is being created or resumed.
	open                       // Requests are being served.
	finishing                  // The last request is queued, and further input is dropped.
	draining                   // The connection closes once its output has been written.
	closed
)

// A Conn is one client connection. Each of its parts, such as the framer and the reader, has
// one job. A part that points back to the Conn is only used with the Conn's lock held.
type Conn struct {
	hub       *Hub
	transport Transport
	addr      netip.AddrPort
	// touched is true while the connection is in the hub's list of sessions to report as alive.
	touched atomic.Bool

	// Only the event loop uses the next four fields, so they need no lock.

	index     int  // The connection's position in Hub.conns.
	needsWake bool // The connection is in Hub.toWake.
	// superseded means that the session has moved to another connection, or has ended.
	superseded bool
	turn       turn

	// mu guards the fields below it, with two exceptions. The watch table's lock guards
	// reader.watcher. The event loop may read hello without the lock, because nothing else
	// changes it once the handshake has arrived.
	mu    sync.Mutex
	state state
	hello wire.Hello
	// local means that the session is a local session, which no other server knows of.
	local bool
	// closedByClient means that the client has asked to close its local session.
	closedByClient bool

	framer   framer
	auth     authenticator
	reader   reader
	requests requestQueue
	account  account
	stats    connStats
	throttle throttle
	keeper   keeperState
	// sampler picks the requests to count. It began with the meter that has the number sampledFor.
	sampler    usage.Sampler
	sampledFor int64

	// out holds the replies and events that Take has not yet handed out for writing.
	out output
	// refused is set while a large request waits for room, so that each retry need not decode it again.
	refused *assessment
	// long is the long read that is under way, or nil.
	long *longRead
	// writing and unwritten are the capacity and the length of the buffer from Take that is still
	// being written to the socket.
	writing, unwritten int
	// inputPaused means that the last Feed ran out of room, so the socket is not being read.
	inputPaused bool
	// lastWritten is when the socket last accepted output.
	lastWritten time.Duration
	// lastHeard is when the client last gave a sign of life.
	lastHeard time.Duration
}

// Addr returns the client's address.
func (c *Conn) Addr() netip.AddrPort { return c.addr }

// Session returns the id of the connection's session. It is safe to call from any goroutine.
func (c *Conn) Session() int64 {
	c.mu.Lock()
	defer c.unlock()
	return c.hello.Session
}

// unlock releases the lock. It first charges the clients' shared memory budget for what the
// connection now holds, so that no code path can forget to.
func (c *Conn) unlock() {
	c.account.charge(cap(c.framer.partial) + cap(c.throttle.ahead.input) + c.requests.weight + c.longReadExcess() + c.out.memory + cap(c.out.tail) + c.writing)
	c.mu.Unlock()
}

// reserve reports whether the clients' memory budget lets the connection take on `need` more
// bytes. Output counts in full here even if it is shared, or a client could pin any amount.
func (c *Conn) reserve(need int) bool {
	return c.account.reserve(c.requests.weight+c.out.pending()+c.unwritten, need)
}

// Close ends the connection at once, and drops the replies that have not been written.
// It is safe to call from any goroutine.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.unlock()
	c.abort()
}

// abort is Close for a caller that holds the lock.
func (c *Conn) abort() {
	if c.state == closed {
		return
	}
	c.state = closed
	c.dropRequests()
	c.out.discard()
	c.framer.partial, c.writing, c.unwritten = nil, 0, 0
	c.transport.Close()
}

func (c *Conn) dropRequests() {
	c.dropLongRead()
	c.account.leaveLine()
	c.throttle.cancel()
	c.throttle.ahead = readAhead{}
	c.requests = requestQueue{}
}

// drain drops the unanswered requests, and closes the connection once the replies that
// are already in its output have been written.
func (c *Conn) drain() {
	if c.state == closed {
		return
	}
	c.state = draining
	c.dropRequests()
	if c.out.empty() && c.writing == 0 {
		c.abort()
	}
}

// refuse closes the connection, and reports why.
func (c *Conn) refuse(reason refusal.Reason, detail string) {
	if c.state != closed {
		c.hub.opts.Refused(c.addr, reason, detail)
		c.abort()
	}
}

// touch records that the client is alive, and queues its session for Hub.Touched.
func (c *Conn) touch(now time.Duration) {
	c.lastHeard = now
	if (c.state == open || c.state == finishing) && !c.touched.Load() && !c.touched.Swap(true) {
		c.hub.touchedMu.Lock()
		c.hub.touched = append(c.hub.touched, c)
		c.hub.touchedMu.Unlock()
	}
}

// timeout returns the session timeout that the handshake agreed on.
func (c *Conn) timeout() time.Duration { return time.Duration(c.hello.Timeout) * time.Millisecond }
