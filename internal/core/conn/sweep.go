package conn

import (
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
)

const (
	sweepInterval = 250 * time.Millisecond
	// helloTimeout is how long a new connection has to send its handshake.
	helloTimeout = 10 * time.Second
	// stallLimit is how long a connection may go without transferring a byte. It applies in two
	// situations. In the first, the connection holds more memory than each one is guaranteed
	// (allowance), and the memory budget for all clients is used up. In the second, the length
	// of a frame that exceeds jute.maxbuffer has arrived, and its opcode has not.
	stallLimit = time.Second
)

// Sweep closes the connections that have timed out, and wakes those that wait for room in the
// clients' shared memory budget. The replica calls it at every tick. It normally visits the
// connections once in each sweepInterval. It visits them at every call while a connection
// waits because totalBudget is used up, or while the server has no serving lease and so may
// not answer clients.
func (h *Hub) Sweep(now time.Duration) {
	if !h.budget.hasWaiters.Swap(false) && h.Leased(now) && now < h.nextSweep {
		return
	}
	h.nextSweep = now + sweepInterval
	// Start at a different connection each time. The first ones to be woken get the free room in
	// the memory budget, so a fixed order would starve those at the end.
	h.sweeps++
	for i := range h.conns {
		h.sweep(h.conns[(i+h.sweeps*61)%len(h.conns)], now)
	}
}

func (h *Hub) sweep(c *Conn, now time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	h.stats.collectReads(&c.stats)
	c.requests.shrink()
	timeout := c.timeout()
	stalled := c.writing > 0 && now-c.lastWritten > stallLimit ||
		cap(c.framer.partial) > allowance && now-c.lastHeard > stallLimit
	switch {
	case c.state == awaitingHello:
		if now-c.lastHeard > helloTimeout {
			c.refuse(refusal.Handshake, "no handshake within 10s")
		}
	case c.state == helloReceived, c.state == closed:
	case now-time.Duration(h.leaseEnd.Load()) > timeout/3:
		// This server has been unable to answer for a third of the session timeout. Close
		// now, while the client still has time to resume its session on another server.
		c.abort()
	case now-c.lastHeard > timeout+h.opts.Tick && h.stalledUntil < now-timeout:
		c.abort()
	case c.framer.awaitsOpcode() && now-max(c.lastHeard, c.lastWritten, h.stalledUntil) > stallLimit && c.writing == 0:
		// The wait is not the client's fault while this server is paused, or busy writing to it.
		c.framer.refuseLong()
	case stalled && c.account.charged > allowance && h.budget.usedUp():
		c.refuse(refusal.SlowClient, "it stalled while the memory for clients (64 MiB) was spent")
	case c.account.waiting:
		c.account.waiting = false
		h.wake(c)
	}
}
