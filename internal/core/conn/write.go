package conn

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Unsent appends the requests that the leader has yet to be sent, and counts
// them as sent. With syncByTxn a sync becomes an empty multi, whose commit
// proves what an Apache leader's answer to a sync does not: that it still leads.
func (c *Conn) Unsent(list []wire.Request, syncByTxn bool) []wire.Request {
	c.mu.Lock()
	defer c.unlock()
	for ; c.sent < len(c.queue); c.sent++ {
		req := &c.queue[c.sent]
		if req.route <= refused {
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

// Rewind counts every unanswered request as unsent. The caller knows that none
// of their earlier copies can commit.
func (c *Conn) Rewind() {
	c.mu.Lock()
	defer c.unlock()
	c.sent = 0
	// Reporting the session claims it in the new epoch.
	c.touch(c.heard)
}

// InFlight reports whether the leader may have a request that is unanswered.
func (c *Conn) InFlight() bool {
	c.mu.Lock()
	defer c.unlock()
	return c.sent > 0
}

// Synced answers the connection's oldest sync.
func (c *Conn) Synced(now time.Duration) {
	c.hub.treeLock.RLock()
	defer c.hub.treeLock.RUnlock()
	c.mu.Lock()
	defer c.unlock()
	if c.sent > 0 && c.queue[0].route == bySync {
		c.answerSync(now)
	}
}

func (c *Conn) answerSync(now time.Duration) {
	req := &c.queue[0]
	r := wire.NewReader(req.body)
	b, mark := wire.BeginReply(c.output(), req.xid, int64(c.hub.tree.Zxid()), wire.OK)
	c.out = wire.EndFrame(wire.AppendBuf(b, r.Buf()), mark)
	c.advance(now)
}

// advance drops the request just answered, and answers the reads behind it.
func (c *Conn) advance(now time.Duration) {
	c.hub.wake(c)
	c.touch(now)
	for {
		req := &c.queue[0]
		c.noteDequeued(req, now)
		c.queued -= req.weight
		*req = request{}
		c.queue, c.sent = c.queue[1:], max(0, c.sent-1)
		if len(c.queue) == 0 {
			c.queue = c.ring[:0]
			return
		}
		if c.queue[0].route > refused || !c.checkBacklog() {
			return
		}
		if c.answerCounted(&c.queue[0]); c.state >= draining {
			return
		}
	}
}

// awaits reports whether x is the outcome of the connection's oldest write, and
// brings that write to the front.
func (c *Conn) awaits(x *txn.Txn, now time.Duration) bool {
	// An error that is none records a resume. A client may pick the same xid.
	if x.Type == wire.OpError && x.Changes[0].Code == wire.OK {
		return false
	}
	c.mu.Lock()
	defer c.unlock()
	for i := range c.sent {
		req := &c.queue[i]
		if req.route != byTxn {
			continue
		}
		if req.xid != x.Cxid || !answers(x.Type, req.op) {
			return false
		}
		// The syncs before it lost their answers with their leader. That a
		// later write committed is just as good.
		for c.sent > 0 && c.queue[0].route == bySync {
			c.answerSync(now)
		}
		return c.sent > 0
	}
	return false
}

func answers(txnType, op wire.Op) bool {
	return txnType == op || txnType == wire.OpError || txnType.IsCreate() && op.IsCreate() ||
		txnType == wire.OpMulti && op == wire.OpSync
}

// complete answers the oldest write. stats has the Stat after each change of x
// that leaves one.
func (c *Conn) complete(x *txn.Txn, stats []wire.Stat, now time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	if c.sent == 0 {
		return
	}
	req := &c.queue[0]
	c.noteOutcome(req, x)
	code := wire.OK
	if x.Type == wire.OpError {
		code = x.Changes[0].Code
	}
	switch {
	case moved(x), code != wire.OK && req.op == wire.OpCreateSession, len(stats) < statsNeeded(x):
		// The last happens only on a replica that has diverged.
		c.drain()
		c.hub.wake(c)
		return
	case req.op == wire.OpCreateSession:
		if c.state == joining {
			c.welcome()
		}
	case req.op == wire.OpSync && code == wire.OK:
		c.answerSync(now)
		return
	default:
		b, mark := wire.BeginReply(c.output(), req.xid, int64(x.Zxid), code)
		if code == wire.OK {
			b = appendResult(b, req, x, stats)
		}
		c.out = wire.EndFrame(b, mark)
	}
	c.advance(now)
}

func moved(x *txn.Txn) bool { return len(x.Changes) > 0 && x.Changes[0].Code == wire.SessionMoved }

func hasStat(op wire.Op) bool {
	return op.IsCreate() || op == wire.OpSetData || op == wire.OpSetACL || op == wire.OpReconfig
}

func statsNeeded(x *txn.Txn) (n int) {
	for i := range x.Changes {
		if x.Changes[i].Type == wire.OpError {
			return 0
		}
		if hasStat(x.Changes[i].Type) {
			n++
		}
	}
	return n
}

func appendResult(b []byte, req *request, x *txn.Txn, stats []wire.Stat) []byte {
	if x.Type != wire.OpMulti {
		return appendChange(b, req.op, &x.Changes[0], stats)
	}
	failed := x.Failed()
	r := wire.NewReader(req.body)
	for i := range x.Changes {
		change := &x.Changes[i]
		if failed {
			b = appendMultiError(b, change.Code)
			continue
		}
		// The log does not say whether a create asked for its Stat.
		w, _ := r.MultiWrite()
		op := change.Type
		if op.IsCreate() && (op != wire.OpCreate || w.Op == wire.OpCreate2) {
			op = wire.OpCreate2
		}
		b = appendChange(wire.AppendMultiHeader(b, op, wire.OK), op, change, stats)
		if hasStat(op) {
			stats = stats[1:]
		}
	}
	return wire.AppendMultiEnd(b)
}

func appendChange(b []byte, op wire.Op, change *txn.Change, stats []wire.Stat) []byte {
	if op.IsCreate() {
		b = wire.AppendBuf(b, change.Path)
	} else if op == wire.OpReconfig {
		b = wire.AppendBuf(b, change.Data)
	}
	if hasStat(op) && op != wire.OpCreate {
		b = stats[0].Append(b)
	}
	return b
}
