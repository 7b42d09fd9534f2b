package conn

import "github.com/zooid/zooid/internal/protocol/wire"

// Unsent appends the requests that must be sent to the leader to the given list, and counts
// them as sent.
//
// If syncByTxn is true, each sync request is sent as an empty multi. That is for an Apache
// leader, which answers a sync even after it has been deposed. A commit proves that it still
// leads.
func (c *Conn) Unsent(list []wire.Request, syncByTxn bool) []wire.Request {
	c.mu.Lock()
	defer c.unlock()
	for q := &c.requests; q.sent < len(q.list); q.sent++ {
		req := &q.list[q.sent]
		if !req.route.needsLeader() {
			continue
		}
		out := wire.Request{Session: c.hello.Session, Cxid: req.xid, Op: req.op, Body: req.body, Identities: req.identities, Local: req.local}
		if req.op == wire.OpSync && syncByTxn {
			req.route, out.Op, out.Body = byTxn, wire.OpMulti, wire.AppendMultiEnd(nil)
		}
		list = append(list, out)
	}
	return list
}

// Rewind makes Unsent return every unanswered request again, for a new leader. The caller
// must know that the copies sent to the old leader can never commit.
func (c *Conn) Rewind() {
	c.mu.Lock()
	defer c.unlock()
	c.requests.sent = 0
	// The new leader does not know which server has this session. It learns that from
	// this server's next report of live sessions, so add the session to that report.
	c.touch(c.lastHeard)
}

// InFlight reports whether a request has been sent to the leader and is still unanswered.
func (c *Conn) InFlight() bool {
	c.mu.Lock()
	defer c.unlock()
	return c.requests.sent > 0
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
