package conn

import (
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
)

const (
	// budget is what all connections together may hold in requests and replies.
	budget = 64 << 20
	// hardBudget is where clients that let events pile up are closed.
	hardBudget = budget * 5 / 4
	// share is what one connection may hold before it is no longer read. A
	// single request or reply may be larger.
	share = 2 << 20
	// allowance is what one connection may hold even when the budget is spent,
	// so that greedy clients cannot starve a modest one.
	allowance = 16 << 10
	// maxBacklog limits the output that piles up for one connection, in events
	// or in replies that grew while they waited. It also limits a multiRead.
	maxBacklog     = 64 << 20
	multiReadLimit = "a multiRead of more than 64 MiB"
	// stallLimit is how long a connection may sit on more than its allowance,
	// moving no byte, while the budget is spent.
	stallLimit = time.Second

	maxHello       = 4 << 10
	helloLimit     = 10 * time.Second
	maxWatchBytes  = 2 << 30
	maxIdentityLen = 64 << 10 // all of a connection's identities together

	maxPooled  = 256 << 10
	sweepEvery = 250 * time.Millisecond
)

// reserve reports whether the Conn may take on need more bytes.
//
// It charges all but small amounts before they are allocated. The collector can suspend
// any number of readers in an allocation, and each would have found the budget unspent.
func (c *Conn) reserve(need int) bool {
	held := c.held()
	if held < share && c.hub.used.Load() < budget || held+need <= allowance {
		if total := held + cap(c.partial) + need; total > c.charged+allowance {
			c.charge(total)
		}
		return true
	}
	c.starved = true
	if c.hub.used.Load() >= budget {
		c.hub.starved.Store(true)
	}
	return false
}

// checkBacklog precedes output that the client cannot be made to wait for. It
// reports whether the connection is still open.
func (c *Conn) checkBacklog() bool {
	if len(c.out) > maxBacklog || len(c.out) > allowance && c.writing > 0 && c.hub.used.Load() > hardBudget {
		c.refuse(refusal.SlowClient, "it does not read its events and replies")
	}
	return c.state != closed
}

// Sweep closes the connections that have run out of time, and wakes those that
// wait for the budget. The loop calls it at every tick.
func (h *Hub) Sweep(now time.Duration) {
	if !h.starved.Swap(false) && h.Leased(now) && now < h.nextSweep {
		return
	}
	h.nextSweep = now + sweepEvery
	// Start anywhere, or the same connections would always win the budget.
	h.sweeps++
	for i := range h.conns {
		h.conns[(i+h.sweeps*61)%len(h.conns)].sweep(now)
	}
}

func (c *Conn) sweep(now time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	c.reportReads()
	if len(c.queue) == 0 {
		c.queue, c.ring = nil, nil
	}
	h := c.hub
	timeout := time.Duration(c.hello.Timeout) * time.Millisecond
	stalled := c.writing > 0 && now-c.progress > stallLimit ||
		cap(c.partial) > allowance && now-c.heard > stallLimit
	switch {
	case c.state == awaitingHello:
		if now-c.heard > helloLimit {
			c.refuse(refusal.Handshake, "no handshake within 10s")
		}
	case c.state == greeted, c.state == closed:
	case now-time.Duration(h.lease.Load()) > timeout/3:
		// Let the client look for a better server while its session lives.
		c.abort()
	case now-c.heard > timeout+h.opts.Tick && h.stalledUntil < now-timeout:
		c.abort()
	case stalled && c.charged > allowance && h.used.Load() >= budget:
		c.refuse(refusal.SlowClient, "it stalled while the memory for clients (64 MiB) was spent")
	case c.starved:
		c.starved = false
		h.wake(c)
	}
}

func (h *Hub) buffer() []byte {
	if h.opts.Pool && h.used.Load() < budget {
		if b, ok := h.pool.Get().(*[]byte); ok {
			return *b
		}
	}
	return nil
}

// recycle keeps nothing while buffer takes nothing, or the pool would come to hold
// all that was written since the budget was spent.
func (h *Hub) recycle(b []byte) {
	if h.opts.Pool && cap(b) <= maxPooled && h.used.Load() < budget {
		b = b[:0]
		h.pool.Put(&b)
	}
}
