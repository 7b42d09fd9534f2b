package conn

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// takeUnsent appends requests that must be sent to the leader to the given list, and counts them
// as sent. In the connection's turn it takes two slices of work, and at least one request.
// Otherwise it takes only as much as leaves a fifth of a slice in flight. The result `next` is the work of the
// first request that it has left, or 0.
func (c *Conn) takeUnsent(list []wire.Request, inTurn, syncByTxn bool) (_ []wire.Request, next time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	q, slice := &c.requests, c.hub.opts.Limits.Slice
	for taken := time.Duration(0); q.sent < len(q.list); q.sent++ {
		req := &q.list[q.sent]
		if !req.route.needsLeader() {
			continue
		}
		// The reads behind a write are answered in the event loop, so they count as its work.
		work := req.work
		for i := q.sent + 1; i < len(q.list) && !q.list[i].route.needsLeader() && !q.list[i].long; i++ {
			work += q.list[i].work
		}
		turnIsOver := inTurn && taken > 0 && taken+work > 2*slice
		needsTurn := !inTurn && q.sentWork+work > slice/5
		if turnIsOver || needsTurn {
			q.awaitsTurn = true
			return list, work
		}
		if taken > 0 && inTurn {
			c.turn.due += work // The first request of a turn was counted when the connection began to wait.
		}
		taken, q.sentWork = taken+work, q.sentWork+req.work
		if !inTurn {
			// A modest connection's writes take next to no room. Otherwise many such connections
			// could keep the window full, and the others would never get a turn.
			work = 1
		}
		req.mark, req.sent = c.hub.turns.window.add(work), c.hub.opts.Clock.Now
		c.turn.mark = req.mark
		out := wire.Request{
			Session: c.hello.Session, Cxid: req.xid, Op: req.op, Body: req.body, Identities: req.identities,
			Local: req.local, Keeper: c.hub.opts.Discovery != nil,
		}
		if req.op == wire.OpSync && syncByTxn {
			req.route, out.Op, out.Body = byTxn, wire.OpMulti, wire.AppendMultiEnd(nil)
		}
		list = append(list, out)
	}
	q.awaitsTurn = false
	return list, 0
}

// closesNext reports whether the first request that has not been sent is a closeSession.
func (c *Conn) closesNext() bool {
	c.mu.Lock()
	defer c.unlock()
	q := &c.requests
	return q.sent < len(q.list) && q.list[q.sent].op == wire.OpCloseSession
}

// rewind makes takeUnsent return every unanswered request again.
func (c *Conn) rewind() {
	c.mu.Lock()
	defer c.unlock()
	c.requests.sent, c.requests.sentWork, c.requests.awaitsTurn = 0, 0, false
	// The new leader does not know which server has this session. It learns that from
	// this server's next report of live sessions, so add the session to that report.
	c.touch(c.lastHeard)
}

// InFlight reports whether a request has been sent to the leader and is still unanswered.
func (c *Conn) InFlight() bool {
	c.mu.Lock()
	defer c.unlock()
	return c.requests.sentWork > 0
}

// OldestInFlight returns the oldest request that has been sent to the leader and is still
// unanswered, as the client made it. ok is false if there is none.
func (c *Conn) OldestInFlight() (req wire.Request, ok bool) {
	c.mu.Lock()
	defer c.unlock()
	if c.requests.sent == 0 {
		return req, false
	}
	oldest := c.requests.front()
	return wire.Request{Session: c.hello.Session, Cxid: oldest.xid, Op: oldest.op, Body: oldest.body, Identities: oldest.identities}, true
}
