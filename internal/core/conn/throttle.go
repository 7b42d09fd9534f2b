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

// A throttle is one connection's part. A request that has to wait stays in the input, as one does for
// which there is no memory. So little of a limited client piles up in the server.
type throttle struct {
	client limit.Client
	// identities is how many identities the connection had when `client` was made.
	identities int
	// ticket is for the next request, if hasTicket is true.
	ticket    limit.Ticket
	hasTicket bool
	// listed means that the connection is in throttling.held.
	listed bool
	// waits means that the last Feed stopped at a request that has to wait, and listening that further
	// input is being read meanwhile.
	waits, listening bool
	ahead            readAhead
	// checkAt is when a waiting connection's input is next looked at for pings.
	checkAt time.Duration
	// banned means that the client has just logged in as a banned user.
	banned bool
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
	banned := c.isBanned()
	if banned {
		c.refuse(refusal.Banned, bannedDetail)
	}
	return banned
}

const bannedDetail = "its address or its user is banned; see zooid limit list"

func (c *Conn) isBanned() bool {
	rules := c.hub.throttling.rules.Load()
	return rules != nil && c.limitsFrom(rules).Banned
}

// endSessionIfBanned turns the request with which a banned user has logged in into the close of its
// session. The handshake came before the login, and has renewed that session. So a client that kept
// reconnecting would otherwise keep its locks for ever.
func (c *Conn) endSessionIfBanned(req *request) {
	switch {
	case !c.throttle.banned || c.state == closed:
	case c.local:
		c.refuse(refusal.Banned, bannedDetail)
	default:
		c.hub.opts.Refused(c.addr, refusal.Banned, bannedDetail)
		*req = request{op: wire.OpCloseSession, route: byTxn, last: true, noReply: true, work: CloseWork(c.hub.tree, c.hello.Session), arrived: req.arrived}
	}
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
	if t.waits = true; !t.listed {
		t.listed = true
		if every := c.checkInterval(); t.checkAt < now-every {
			t.checkAt = now + every
		}
		c.hub.throttling.heldMu.Lock()
		c.hub.throttling.held = append(c.hub.throttling.held, c)
		c.hub.throttling.heldMu.Unlock()
	}
	return false
}

// checkInterval is well below a third of the session timeout, for which kazoo waits for a ping's reply.
func (c *Conn) checkInterval() time.Duration { return c.timeout() / 8 }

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
	check := c.state == open && now >= t.checkAt
	if check {
		t.checkAt = now + c.checkInterval()
	}
	// If too much input is waiting, the client's pings cannot be reached, so answer them unread. Nearly
	// all clients accept that. One that reads the reply counts as alive, which keeps its session.
	if check && t.waits && !t.listening {
		c.answerPing()
		c.hub.wake(c)
	}
	t.listed = t.hasTicket && now < t.ticket.Due && t.client.Set() == c.hub.throttling.rules.Load()
	if check || !t.listed {
		c.transport.Resume()
	}
	return t.listed
}
