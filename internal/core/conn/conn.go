// Package conn is the server's side of client connections, with no I/O:
// decoding, order, reads, replies, watches and the writes that are in flight.
//
// A shell feeds a Conn the bytes it reads and writes the bytes it takes, from any
// goroutines. All else is for the replica's loop alone. Locks nest in the order
// loop, tree, Conn, watch table.
//
// Replies and events enter a Conn's output while the tree is locked. That one
// rule puts an event before any reply that shows its change, and the reply that
// sets a watch before that watch's event.
package conn

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Transport is the socket under a Conn. Its methods are called with locks
// held, and must neither block nor call back.
type Transport interface {
	// Wake says that Take may have output, or that a full Feed may have room.
	Wake()
	// Close ends the connection. The shell then reports it to the replica.
	Close()
}

type state uint8

const (
	awaitingHello state = iota
	greeted             // the replica has yet to see the handshake
	joining             // the session is being created or looked up
	open
	finishing // the last request is queued; nothing more is read
	draining  // closes once its output is written
	closed
)

// A Conn is one client connection.
type Conn struct {
	hub       *Hub
	transport Transport
	addr      netip.AddrPort
	watcher   watch.Watcher[*Conn]
	touched   atomic.Bool

	// These belong to the loop.
	index int // in hub.conns
	dirty bool
	// ousted means that its session has moved or ended.
	ousted bool

	mu         sync.Mutex
	state      state
	hello      wire.Hello
	local      bool            // no other server knows of its session
	quit       bool            // the client has closed that local session
	identities []wire.Identity // only appended to, so requests share prefixes
	auth       authState
	partial    []byte          // a frame that is still arriving, with its length
	long       *longSetWatches // unless nil, partial is the next part of this
	// Invariant: the first request of queue is one that the leader answers.
	// Those before sent have been forwarded, or need not be.
	queue    []request
	ring     []request // the array that queue slides through
	sent     int
	queued   int // the weight of queue
	out      []byte
	writing  int // the capacity of the buffer that the shell has taken
	charged  int // what this Conn has added to hub.used
	starved  bool
	unread   bool          // its input is being refused
	progress time.Duration // when the socket last took output
	heard    time.Duration
	received int64
	replied  int64
	figures  figures
}

// Addr returns the client's address.
func (c *Conn) Addr() netip.AddrPort { return c.addr }

// unlock settles the Conn's account with the shared budget.
func (c *Conn) unlock() {
	c.charge(c.held() + cap(c.partial))
	c.mu.Unlock()
}

func (c *Conn) charge(total int) {
	if total != c.charged {
		c.hub.used.Add(int64(total - c.charged))
		c.charged = total
	}
}

func (c *Conn) held() int { return c.queued + cap(c.out) + c.writing }

// Take returns the output that is ready, or nil. The shell writes it and calls
// Written before it takes more.
//
// Nothing is ready without a lease. A client counts any byte as proof that its
// session lives, so a server that may be cut off has to fall silent.
func (c *Conn) Take(now time.Duration) []byte {
	c.mu.Lock()
	defer c.unlock()
	if len(c.out) == 0 || !c.hub.Leased(now) {
		return nil
	}
	out := c.out
	c.out, c.writing = nil, cap(out)
	c.figures.taken(len(out), now)
	c.progressed(now)
	return out
}

// Progress notes that the socket took some of the output.
func (c *Conn) Progress(now time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	c.progressed(now)
}

func (c *Conn) progressed(now time.Duration) {
	// A client that is not being read cannot ping, so its reading has to count.
	if c.progress = now; c.unread {
		c.touch(now)
	}
}

// Written gives back what Take returned.
func (c *Conn) Written(out []byte) {
	c.mu.Lock()
	defer c.unlock()
	c.writing = 0
	c.hub.recycle(out)
	if c.state == draining && len(c.out) == 0 {
		c.abort()
	}
}

// Close ends the connection at once, with no further reply.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.unlock()
	c.abort()
}

func (c *Conn) abort() {
	if c.state == closed {
		return
	}
	c.state = closed
	c.partial, c.out, c.writing = nil, nil, 0
	c.discardQueue()
	c.transport.Close()
}

func (c *Conn) discardQueue() { c.queue, c.ring, c.sent, c.queued = nil, nil, 0, 0 }

// drain closes the connection after what has been answered so far.
func (c *Conn) drain() {
	if c.state == closed {
		return
	}
	c.state = draining
	c.discardQueue()
	if len(c.out) == 0 && c.writing == 0 {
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

// output returns the buffer to append a frame to, and counts that frame.
func (c *Conn) output() []byte {
	c.replied++
	if c.out == nil {
		return c.hub.buffer()
	}
	return c.out
}

// touch notes that the session's client is alive.
func (c *Conn) touch(now time.Duration) {
	c.heard = now
	if (c.state == open || c.state == finishing) && !c.touched.Load() && !c.touched.Swap(true) {
		c.hub.touchedMu.Lock()
		c.hub.touched = append(c.hub.touched, c)
		c.hub.touchedMu.Unlock()
	}
}
