package conn

import (
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Awaiting returns the connection that is waiting for the txn x as the outcome of its
// oldest write. It returns nil if that write did not come from this server. The replica
// calls Awaiting just before it applies x, with the tree locked, and passes the outcome
// to the connection's Committed afterwards.
func (h *Hub) Awaiting(x *txn.Txn, now time.Duration) *Conn {
	if c := h.sessions[x.Session]; c != nil && c.awaits(x, now) {
		return c
	}
	return nil
}

// awaits reports whether x is the outcome of the connection's oldest write. If so, it
// answers the requests ahead of that write, which brings the write to the front.
func (c *Conn) awaits(x *txn.Txn, now time.Duration) bool {
	// A session's move is logged as an error txn with the code OK. It answers no request,
	// even if a client happens to use the same xid.
	if x.Type == wire.OpError && x.Changes[0].Code == wire.OK {
		return false
	}
	c.mu.Lock()
	defer c.unlock()
	q := &c.requests
	for i := range q.sent {
		req := &q.list[i]
		if req.route != byTxn {
			continue
		}
		if req.xid != x.Cxid || !answers(x.Type, req.op) {
			return false
		}
		// A client's sync request can still be ahead of the write, if the leader failed before
		// answering that request. The commit of a later write proves all that the sync asked for,
		// so answer the sync now.
		for q.awaitsSync() {
			c.answerSync(now)
		}
		return q.sent > 0
	}
	return false
}

// answers reports whether a txn of type txnType can be the outcome of a request with the
// opcode op.
func answers(txnType, op wire.Op) bool {
	return txnType == op || txnType == wire.OpError || txnType.IsCreate() && op.IsCreate() ||
		txnType == wire.OpMulti && isLoggedAsMulti(op)
}

// Committed answers the connection's oldest write, which x has just carried out or refused,
// and then the reads that waited behind it. The slice `stats` has, in order, the Stat of
// each node that x created or changed. The caller holds the tree's lock.
func (c *Conn) Committed(x *txn.Txn, stats []wire.Stat, now time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	if c.requests.sent == 0 {
		return
	}
	req := c.requests.front()
	for i := range x.Changes {
		c.hub.stats.countRefusal(x.Changes[i].Code)
	}
	code := wire.OK
	if x.Type == wire.OpError {
		code = x.Changes[0].Code
	}
	// Stats are missing only if this server's tree differs from the leader's, so that the
	// txn did not apply. There is no correct reply then.
	treeDiverged := len(stats) < statsNeeded(x)
	switch {
	case sessionMoved(x), code != wire.OK && req.op == wire.OpCreateSession, treeDiverged:
		c.drain()
		c.hub.turns.window.abandon(c.turn.mark)
		c.hub.wake(c)
		return
	case req.op == wire.OpCreateSession:
		if c.state == joining {
			c.answerHello()
		}
	case req.noReply:
	case req.op == wire.OpSync && code == wire.OK:
		c.answerSync(now)
		return
	default:
		b, start := wire.BeginReply(c.beginFrame(), req.xid, int64(x.Zxid), code)
		if code == wire.OK {
			b = appendResult(b, req, x, stats)
		}
		c.out.tail = wire.EndFrame(b, start)
		c.countUsage(req, len(b)-start, req.work)
	}
	c.advance(x, now)
}

// Synced answers the connection's oldest request, if that is a sync request, and then the
// reads that waited behind it.
func (c *Conn) Synced(now time.Duration) {
	c.hub.treeLock.RLock()
	defer c.hub.treeLock.RUnlock()
	c.mu.Lock()
	defer c.unlock()
	if c.requests.awaitsSync() {
		c.answerSync(now)
	}
}

func (c *Conn) answerSync(now time.Duration) {
	req := c.requests.front()
	r := wire.NewReader(req.body)
	b, start := wire.BeginReply(c.beginFrame(), req.xid, int64(c.hub.tree.Zxid()), wire.OK)
	c.out.tail = wire.EndFrame(wire.AppendBuf(b, r.Buf()), start)
	c.countUsage(req, len(c.out.tail)-start, req.work)
	c.advance(nil, now)
}

// advance removes the request that was just answered from the queue. It then answers the
// reads behind it, up to the next request that needs the leader. A long read is left to Feed.
// The txn x is the answered request's outcome, or nil.
func (c *Conn) advance(x *txn.Txn, now time.Duration) {
	c.hub.wake(c)
	c.presumeAlive(now)
	q := &c.requests
	c.hub.turns.window.confirm(q.front().mark)
	for ; ; x = nil {
		c.noteIfSlow(q.front(), x, now)
		c.hub.stats.dequeued(&c.stats, q.front(), c.hub.tree.Zxid(), now)
		q.pop()
		if q.empty() || q.front().route.needsLeader() || q.front().long {
			return
		}
		// Pausing the input cannot hold back these replies, however much they have grown.
		if c.out.memory > maxBacklog {
			c.refuse(refusal.SlowClient, "it is more than 64 MiB behind with its replies")
			return
		}
		c.answer(q.front())
		if c.state >= draining {
			return
		}
	}
}

// answer appends the reply to a request that needs no leader. The special xids and zxids
// in its header are those that Apache sends.
func (c *Conn) answer(req *request) {
	c.stats.answered(req, c.hub.tree.Zxid())
	xid, zxid, code := req.xid, int64(c.hub.tree.Zxid()), req.code
	pending, spent := c.out.pending(), c.reader.spent
	switch {
	case code == wire.AuthRequired:
		zxid = 0
	case req.op == wire.OpPing:
		xid = wire.XidPing
	case req.op == wire.OpAuth, req.op == wire.OpSASL:
		zxid = 0
	case code == wire.Unimplemented:
		zxid = -1
	case req.op == wire.OpSetWatches, req.op == wire.OpSetWatches2:
		// The events that the client has missed must arrive before the reply.
		code = c.reader.setWatches(req)
		if req.noReply {
			return
		}
	}
	if c.state == closed {
		return
	}
	b, start := wire.BeginReply(c.beginFrame(), xid, zxid, code)
	switch {
	case req.op == wire.OpSASL:
		c.out.tail = wire.EndFrame(wire.AppendBuf(b, req.body), start) // A SASL reply has a token even if it reports a failure.
	case req.route == fromTree && code == wire.OK:
		code = c.reader.reply(b, start, req)
	default:
		c.out.tail = wire.EndFrame(b, start)
	}
	c.hub.stats.countRefusal(code)
	c.countUsage(req, c.out.pending()-pending, readWork+c.reader.spent-spent)
	if req.last {
		c.drain()
	}
}
