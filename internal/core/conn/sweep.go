package conn

import (
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
)

const (
	sweepInterval = 250 * time.Millisecond
	// helloTimeout is how long a new connection has to send its handshake.
	helloTimeout = 10 * time.Second
	// stallLimit is how long a connection may go without transferring a byte, while it holds more
	// than its allowance of memory and others are waiting for memory. TCP shows the progress of a
	// slow reader only in steps of up to a few hundred KB, so the limit cannot be much shorter.
	stallLimit = 5 * time.Second
	// opcodeLimit is how long the opcode may take to follow the length of a frame that exceeds
	// jute.maxbuffer.
	opcodeLimit = time.Second
	// sweptWatches is how many watches of ended connections one Sweep frees.
	sweptWatches = 4096
)

// Sweep closes the connections that have timed out or hold too many events, and frees the watches
// of those that have ended. The replica calls it at every tick. It normally visits the connections
// once in each sweepInterval. It visits them at every call while the server has no serving lease,
// and so may not answer clients.
func (h *Hub) Sweep(now time.Duration) {
	h.watches.Sweep(sweptWatches)
	h.budget.resume(len(h.conns))
	h.tendHeld(now)
	if h.budget.overdrawn() {
		h.shedEvents()
	}
	if h.Leased(now) && now < h.nextSweep {
		return
	}
	h.nextSweep = now + sweepInterval
	for _, c := range h.conns {
		h.sweep(c, now)
	}
}

// shedEvents closes the connections that are furthest behind with their events, until the
// memory budget is no longer overdrawn.
func (h *Hub) shedEvents() {
	type laggard struct {
		conn    *Conn
		backlog int
	}
	var laggards []laggard
	for _, c := range h.conns {
		c.mu.Lock()
		if backlog := c.out.eventBacklog(); backlog > h.opts.Limits.Allowance {
			laggards = append(laggards, laggard{c, backlog})
		}
		c.unlock()
	}
	slices.SortStableFunc(laggards, func(a, b laggard) int { return b.backlog - a.backlog })
	for i := 0; i < len(laggards) && h.budget.overdrawn(); i++ {
		c := laggards[i].conn
		c.mu.Lock()
		c.refuse(refusal.SlowClient, "it was furthest behind with its events when the memory for clients was spent")
		c.unlock()
	}
}

func (h *Hub) sweep(c *Conn, now time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	h.stats.collectReads(&c.stats)
	c.requests.shrink()
	timeout, allowance := c.timeout(), h.opts.Limits.Allowance
	stalled := c.writing > 0 && now-c.lastWritten > stallLimit ||
		cap(c.framer.partial) > allowance && !c.inputPaused && now-c.lastHeard > stallLimit
	switch {
	case c.state == awaitingHello:
		if now-c.lastHeard > helloTimeout {
			c.refuse(refusal.Handshake, "no handshake within 10s")
		}
	case c.state == helloReceived, c.state == closed:
	case now-h.LeaseEnd() > timeout/3:
		// This server has been unable to answer for a third of the session timeout. Close
		// now, while the client still has time to resume its session on another server.
		c.abort()
	case now-c.lastHeard > timeout+h.opts.Tick && h.stalledUntil < now-timeout:
		c.abort()
	case c.framer.awaitsOpcode() && now-max(c.lastHeard, c.lastWritten, h.stalledUntil) > opcodeLimit && c.writing == 0:
		// The wait is not the client's fault while this server is paused, or busy writing to it.
		c.framer.refuseLong()
	case stalled && now-h.stalledUntil > stallLimit && c.account.charged+c.out.size > allowance && h.budget.waiting.Load() > 0:
		c.refuse(refusal.SlowClient, "it stalled while other clients were waiting for memory")
	}
}
