package conn

import (
	"math"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/slow"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Forever is the end time to give to Hub.Lease for a server that may answer clients with no
// time limit.
const Forever time.Duration = math.MaxInt64

// Options configure a Hub.
type Options struct {
	Policy *acl.Policy
	Limits Limits
	// Clock is the time of the present turn of the event loop.
	Clock *clock.Clock
	Auth  Auth
	// MaxFrame is the longest request in bytes, which zoo.cfg calls jute.maxbuffer.
	MaxFrame int
	// Tick is tickTime. A silent connection is closed this long after its session timeout.
	Tick time.Duration
	// Upgrade makes a local session global when it creates its first ephemeral node.
	Upgrade bool
	// Pool turns on the reuse of output buffers. The simulator leaves it off: what a
	// sync.Pool holds depends on the garbage collector, so runs would not repeat exactly.
	Pool bool
	// Refused is told of each connection that breaks a limit or fails to authenticate.
	Refused refusal.Func
	// Slow is the latency from which a request is logged as slow, or 0 to log none.
	Slow time.Duration
	// Explain divides the time since a slow request was sent to the leader. The txn is the request's
	// outcome, or nil.
	Explain func(*txn.Txn, time.Duration) slow.Phases
	// Discovery holds the nodes below /keeper, and is guarded by the tree's lock. If it is not nil, the
	// Hub serves ClickHouse Keeper's dialect.
	Discovery *tree.Tree
}

// A Hub is the set of one server's client connections, and the state that they share.
type Hub struct {
	opts       Options
	treeLock   *sync.RWMutex
	tree       *tree.Tree
	watches    watch.Table[*Conn]
	budget     budget
	stats      hubStats
	throttling throttling
	// meter is nil while nobody is counting the clients' usage.
	meter atomic.Pointer[meter]
	slow  slow.Log
	// lapse is the latest period without a serving lease that has ended, or nil.
	lapse atomic.Pointer[lapse]
	// leaseEnd is when the serving lease, the right to answer clients, runs out. It is a
	// time.Duration on the server's monotonic clock.
	leaseEnd atomic.Int64
	// applied is the zxid of the last txn whose events are in the output. A ping is answered with
	// it, and so needs no lock on the tree.
	applied atomic.Int64
	// leaderServesKeeper means that Keeper's writes may be sent to the leader.
	leaderServesKeeper atomic.Bool

	// touched lists the connections that have been heard from since the last call of Touched.
	touchedMu sync.Mutex
	touched   []*Conn

	// Only the event loop uses the fields below, so they need no lock.

	conns    []*Conn
	sessions map[int64]*Conn
	// toWake lists the connections that the next Flush wakes.
	toWake    []*Conn
	nextSweep time.Duration
	turns     turns
	events    eventBatch
	// tallied counts the tallies that have begun.
	tallied int64
	// stalledUntil is when this process last came back from a pause.
	stalledUntil time.Duration
}

// NewHub returns a Hub that has no tree, and may not answer clients until Lease is called.
// Connections hold treeLock for reading while they answer reads.
func NewHub(opts Options, treeLock *sync.RWMutex) *Hub {
	h := &Hub{opts: opts, treeLock: treeLock, sessions: map[int64]*Conn{}}
	h.budget.limits, h.budget.pooled = &h.opts.Limits, opts.Pool
	h.turns.window = newWindow(&h.opts)
	return h
}

// SetTree replaces the tree that reads are answered from. The caller holds the tree's
// lock. All connections are closed, because there is no telling which of their watches
// should have fired between the old tree and the new one.
func (h *Hub) SetTree(t *tree.Tree) {
	h.CloseAll()
	h.tree = t
	h.applied.Store(int64(t.Zxid()))
}

// Open adds a connection that a client has just made.
func (h *Hub) Open(addr netip.AddrPort, transport Transport, now time.Duration) *Conn {
	c := &Conn{hub: h, transport: transport, addr: addr, index: len(h.conns), lastHeard: now}
	c.framer.conn = c
	c.auth = authenticator{conn: c, identities: []wire.Identity{acl.AddressIdentity(addr.Addr())}}
	c.reader.conn, c.reader.watcher.Owner = c, c
	c.account, c.out.budget = account{budget: &h.budget, transport: transport}, &h.budget
	c.stats.opened = now
	h.conns = append(h.conns, c)
	return c
}

// Remove forgets a connection whose socket has ended, and drops its watches.
func (h *Hub) Remove(c *Conn) {
	c.Close()
	h.watches.Clear(&c.reader.watcher)
	h.turns.window.abandon(c.turn.mark)
	c.turn.next = 0 // If it is still waiting for a turn, it has nothing left to send.
	if h.sessions[c.hello.Session] == c {
		delete(h.sessions, c.hello.Session)
	}
	c.mu.Lock()
	h.stats.addClosed(&c.stats)
	c.unlock()
	last := len(h.conns) - 1
	h.conns[c.index], h.conns[last].index = h.conns[last], c.index
	h.conns = slices.Delete(h.conns, last, last+1)
}

// Conns returns the connections. The slice is valid until the next Open or Remove.
func (h *Hub) Conns() []*Conn { return h.conns }

// CloseAll closes every connection at once.
func (h *Hub) CloseAll() {
	for _, c := range h.conns {
		c.Close()
	}
}

// DrainAll closes each connection once the replies already in its output are written.
func (h *Hub) DrainAll() {
	for _, c := range h.conns {
		c.mu.Lock()
		c.drain()
		c.unlock()
	}
}

// CloseSession closes the session's connection to this server, if it has one, once the
// replies already in its output are written.
func (h *Hub) CloseSession(session int64) {
	if c := h.sessions[session]; c != nil {
		delete(h.sessions, session)
		c.superseded = true
		h.turns.window.abandon(c.turn.mark)
		c.mu.Lock()
		defer c.unlock()
		c.drain()
	}
}

// Lease sets the end of the serving lease, the time until which connections may send to their
// clients.
func (h *Hub) Lease(until, now time.Duration) {
	ended := time.Duration(h.leaseEnd.Swap(int64(until)))
	if ended <= now && until > now {
		h.lapse.Store(&lapse{ended, now})
		for _, c := range h.conns {
			h.wake(c)
		}
	}
}

// EndLease ends the serving lease early, so that no connection sends anything more.
func (h *Hub) EndLease(now time.Duration) { h.leaseEnd.Store(min(h.leaseEnd.Load(), int64(now))) }

// LeaseEnd returns when the serving lease runs out.
func (h *Hub) LeaseEnd() time.Duration { return time.Duration(h.leaseEnd.Load()) }

// Leased reports whether the server holds a serving lease, and so may answer clients. It is
// safe to call from any goroutine.
func (h *Hub) Leased(now time.Duration) bool { return int64(now) < h.leaseEnd.Load() }

// Stalled records that this process was paused until now. It could not hear its clients during
// the pause, so Sweep gives each of them a full session timeout from here.
func (h *Hub) Stalled(now time.Duration) { h.stalledUntil = now }

// Touched calls visit for each session whose client has been heard from since the last
// call. The leader needs these reports to keep the sessions from expiring.
func (h *Hub) Touched(visit func(session int64, timeoutMs int32)) {
	h.touchedMu.Lock()
	touched := h.touched
	h.touched = nil
	h.touchedMu.Unlock()
	for _, c := range touched {
		c.touched.Store(false)
		if !c.superseded {
			visit(c.hello.Session, c.hello.Timeout)
		}
	}
}

// wake schedules a call of the connection's Transport.Wake for the next Flush.
func (h *Hub) wake(c *Conn) {
	if !c.needsWake {
		c.needsWake = true
		h.toWake = append(h.toWake, c)
	}
}

// Flush wakes the connections that got output, or room for more input, in this turn of the
// event loop. Each is woken once, however many replies it got, so that they leave in one
// write.
func (h *Hub) Flush() {
	for _, c := range h.toWake {
		c.needsWake = false
		c.transport.Wake()
	}
	clear(h.toWake)
	h.toWake = h.toWake[:0]
}
