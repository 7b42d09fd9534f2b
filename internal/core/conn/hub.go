package conn

import (
	"math"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Forever is a lease that does not end.
const Forever time.Duration = math.MaxInt64

// Options configure a Hub.
type Options struct {
	Policy   *acl.Policy
	Auth     Auth
	MaxFrame int
	Tick     time.Duration
	// Upgrade makes a local session global at its first ephemeral node.
	Upgrade bool
	// Pool reuses output buffers. A simulation does without, since a pool's
	// contents depend on the garbage collector.
	Pool bool
	// Refused is told of each connection that breaks a limit or fails to authenticate.
	Refused refusal.Func
}

// A Hub is all of one server's client connections.
type Hub struct {
	opts     Options
	treeLock *sync.RWMutex
	tree     *tree.Tree
	watches  watch.Table[*Conn]
	lease    atomic.Int64 // when it ends
	used     atomic.Int64 // of the budget
	starved  atomic.Bool
	pool     sync.Pool

	authFailures atomic.Int64

	touchedMu sync.Mutex
	touched   []*Conn

	// The rest belongs to the loop.
	conns        []*Conn
	sessions     map[int64]*Conn
	dirty        []*Conn
	applying     txn.Zxid
	stats        []wire.Stat
	observer     func(*tree.Effect)
	nextSweep    time.Duration
	sweeps       int
	stalledUntil time.Duration
	figures      hubFigures
}

// NewHub returns a Hub with no tree and no lease.
func NewHub(opts Options, treeLock *sync.RWMutex) *Hub {
	h := &Hub{opts: opts, treeLock: treeLock, sessions: map[int64]*Conn{}}
	h.observer = h.observe
	return h
}

// SetTree replaces the tree, whose lock the caller holds. No connection stays,
// because nothing says which of its watches should have fired.
func (h *Hub) SetTree(t *tree.Tree) {
	h.CloseAll()
	h.tree = t
}

// Open adds a connection.
func (h *Hub) Open(addr netip.AddrPort, transport Transport, now time.Duration) *Conn {
	c := &Conn{
		hub: h, transport: transport, addr: addr, index: len(h.conns), heard: now,
		identities: []wire.Identity{acl.AddressIdentity(addr.Addr())},
	}
	c.watcher.Owner, c.figures.opened = c, now
	h.conns = append(h.conns, c)
	return c
}

// Remove forgets a connection that has ended.
func (h *Hub) Remove(c *Conn) {
	c.Close()
	h.watches.Clear(&c.watcher)
	if h.sessions[c.hello.Session] == c {
		delete(h.sessions, c.hello.Session)
	}
	c.retire()
	last := len(h.conns) - 1
	h.conns[c.index], h.conns[last].index = h.conns[last], c.index
	h.conns = slices.Delete(h.conns, last, last+1)
}

// Conns returns the connections. The slice is valid until the next Open or Remove.
func (h *Hub) Conns() []*Conn { return h.conns }

// CloseAll closes every connection.
func (h *Hub) CloseAll() {
	for _, c := range h.conns {
		c.Close()
	}
}

// DrainAll closes every connection after the replies that it is owed already.
func (h *Hub) DrainAll() {
	for _, c := range h.conns {
		c.mu.Lock()
		c.drain()
		c.unlock()
	}
}

// CloseSession closes the session's connection here, if it has one, after the
// replies that it is owed already.
func (h *Hub) CloseSession(session int64) {
	if c := h.sessions[session]; c != nil {
		delete(h.sessions, session)
		c.ousted = true
		c.mu.Lock()
		defer c.unlock()
		c.drain()
	}
}

// Apply applies a committed txn, raises its events, and answers its request if
// that came from here. The caller holds the tree's lock.
func (h *Hub) Apply(x *txn.Txn, now time.Duration) {
	c := h.sessions[x.Session]
	awaited := c != nil && c.awaits(x, now)
	h.applying, h.stats = x.Zxid, h.stats[:0]
	h.auditClose(x)
	h.tree.Apply(x, h.observer)
	if awaited {
		c.complete(x, h.stats, now)
	}
	if x.Type == wire.OpCloseSession {
		h.CloseSession(x.Session)
	}
}

// Lease lets connections send until the given time.
func (h *Hub) Lease(until, now time.Duration) {
	lapsed := !h.Leased(now)
	h.lease.Store(int64(until))
	if lapsed && until > now {
		for _, c := range h.conns {
			h.wake(c)
		}
	}
}

// EndLease silences the connections from now on.
func (h *Hub) EndLease(now time.Duration) { h.lease.Store(min(h.lease.Load(), int64(now))) }

// Leased reports whether connections may send.
func (h *Hub) Leased(now time.Duration) bool { return int64(now) < h.lease.Load() }

// Stalled notes that this process has not run for a while, so that its clients'
// silence proves nothing.
func (h *Hub) Stalled(now time.Duration) { h.stalledUntil = now }

// Touched calls visit for each session heard from since the last call.
func (h *Hub) Touched(visit func(session int64, timeoutMs int32)) {
	h.touchedMu.Lock()
	touched := h.touched
	h.touched = nil
	h.touchedMu.Unlock()
	for _, c := range touched {
		if c.touched.Store(false); !c.ousted {
			visit(c.hello.Session, c.hello.Timeout)
		}
	}
}

func (h *Hub) wake(c *Conn) {
	if !c.dirty {
		c.dirty = true
		h.dirty = append(h.dirty, c)
	}
}

// Flush wakes each connection that the loop has touched, once.
func (h *Hub) Flush() {
	for _, c := range h.dirty {
		c.dirty = false
		c.transport.Wake()
	}
	clear(h.dirty)
	h.dirty = h.dirty[:0]
}
