package conn

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// throttling is the Hub's part in applying the operator's limits.
type throttling struct {
	// rules is nil while there are no limits.
	rules atomic.Pointer[limit.Set]
	// held lists the connections whose next request may be waiting for a limit.
	heldMu sync.Mutex
	held   []*Conn
}

// A throttle is one connection's part. A request that has to wait is left unread, as one is for which
// there is no memory. So nothing of a limited client piles up in the server.
type throttle struct {
	client limit.Client
	// identities is how many identities the connection had when `client` was made.
	identities int
	// ticket is for the next request, if hasTicket is true.
	ticket    limit.Ticket
	hasTicket bool
	// listed means that the connection is in throttling.held.
	listed bool
	// pingAt is when the client is next told that the server is alive.
	pingAt time.Duration
}

// SetLimits replaces the operator's limits.
func (h *Hub) SetLimits(rules []limit.Rule) {
	h.throttling.rules.Store(limit.NewSet(rules, h.throttling.rules.Load()))
}

// Delayed returns how many requests one of the operator's limits has made wait.
func (h *Hub) Delayed(rule limit.Rule) int64 { return h.throttling.rules.Load().Delayed(rule) }

// RefuseIfBanned closes the connection if the operator has banned its address or one of its users,
// and reports whether it did.
func (c *Conn) RefuseIfBanned() bool {
	c.mu.Lock()
	defer c.unlock()
	return c.refuseIfBanned()
}

func (c *Conn) refuseIfBanned() bool {
	rules := c.hub.throttling.rules.Load()
	if rules == nil || !c.limitsFrom(rules).Banned {
		return false
	}
	c.refuse(refusal.Banned, "its address or its user is banned; see zooid limit list")
	return true
}

// limitsFrom returns the rules of a Set that apply to this connection.
func (c *Conn) limitsFrom(rules *limit.Set) *limit.Client {
	t := &c.throttle
	if t.client.Set() != rules || t.identities != len(c.auth.identities) {
		t.cancel()
		t.client, t.identities = rules.For(c.addr.Addr(), acl.UserNames(c.auth.identities)), len(c.auth.identities)
	}
	return &t.client
}

func (t *throttle) cancel() {
	if t.hasTicket {
		t.ticket.Cancel()
		t.hasTicket = false
	}
}

// isExempt reports whether a request is one that a client needs to keep, resume or end its session.
func isExempt(op wire.Op) bool {
	return op == wire.OpPing || op == wire.OpAuth || op == wire.OpSASL || op == wire.OpCloseSession ||
		op == wire.OpSetWatches || op == wire.OpSetWatches2
}

// withinLimits reports whether the operator's limits let the connection take on its next request now.
// The parameter `size` is the bytes of that request and of its reply.
func (c *Conn) withinLimits(req *request, size int, now time.Duration) bool {
	rules, t := c.hub.throttling.rules.Load(), &c.throttle
	if rules == nil || isExempt(req.op) {
		return true
	}
	if client := c.limitsFrom(rules); !t.hasTicket {
		client.Reserve(&t.ticket, req.op, req.body, size, now)
		t.hasTicket = true
	}
	if now >= t.ticket.Due {
		return true
	}
	if !t.listed {
		t.listed = true
		if every := c.pingInterval(); t.pingAt < now-every {
			t.pingAt = now + every
		}
		c.hub.throttling.heldMu.Lock()
		c.hub.throttling.held = append(c.hub.throttling.held, c)
		c.hub.throttling.heldMu.Unlock()
	}
	return false
}

// pingInterval is well below a third of the session timeout, for which kazoo waits for a ping's reply.
func (c *Conn) pingInterval() time.Duration { return c.timeout() / 6 }

// tendHeld visits the connections that are waiting for a limit.
func (h *Hub) tendHeld(now time.Duration) {
	t := &h.throttling
	t.heldMu.Lock()
	held := t.held
	t.held = nil
	t.heldMu.Unlock()
	held = slices.DeleteFunc(held, func(c *Conn) bool { return !c.staysHeld(now) })
	if len(held) > 0 {
		t.heldMu.Lock()
		t.held = append(held, t.held...)
		t.heldMu.Unlock()
	}
}

// staysHeld resumes the connection's input if its wait is over, and reports whether it still waits.
func (c *Conn) staysHeld(now time.Duration) bool {
	c.mu.Lock()
	defer c.unlock()
	t := &c.throttle
	// The client's pings are stuck behind the request that waits, so answer them unread. Clients do
	// not match the replies to pings with their requests. A client that accepts the reply counts as
	// alive, which keeps its session.
	if c.state == open && now >= t.pingAt {
		t.pingAt = now + c.pingInterval()
		c.out.tail = wire.EndFrame(wire.BeginReply(c.beginFrame(), wire.XidPing, c.hub.applied.Load(), wire.OK))
		c.hub.wake(c)
	}
	t.listed = t.hasTicket && now < t.ticket.Due && t.client.Set() == c.hub.throttling.rules.Load()
	if !t.listed {
		c.transport.Resume()
	}
	return t.listed
}
