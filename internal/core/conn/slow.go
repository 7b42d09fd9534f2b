package conn

import (
	"time"

	"github.com/zooid/zooid/internal/core/slow"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Slow returns the log of slow requests. It is safe to call from any goroutine.
func (h *Hub) Slow() *slow.Log { return &h.slow }

func (h *Hub) isSlow(took time.Duration) bool { return h.opts.Slow > 0 && took >= h.opts.Slow }

// noteIfSlow is called for a queued request that has just been answered. The txn x is its outcome,
// or nil if it has none.
func (c *Conn) noteIfSlow(req *request, x *txn.Txn, now time.Duration) {
	h, took := c.hub, now-req.arrived
	if !h.isSlow(took) {
		return
	}
	h.slow.Add(now, took, func() slow.Request {
		r, sent := c.describeSlow(req.op, req.path()), now
		if x != nil {
			r.Zxid = x.Zxid
		}
		if req.route.needsLeader() {
			sent = max(req.sent, req.arrived)
			r.Phases = h.opts.Explain(x, now-sent)
		}
		// The leader's account of a commit comes first, because it names the cause of a lost lease.
		before, after := h.unleased(req.arrived, sent), min(h.unleased(sent, now), r.Leader)
		r.NoQuorum, r.Leader = before+after, r.Leader-after
		r.Queue += sent - req.arrived - before
		return r
	})
}

// noteBatchIfSlow is called when the replies to reads that were answered on arrival are taken for
// writing. The first of those reads stands for them all.
func (c *Conn) noteBatchIfSlow(now time.Duration) {
	h, batch := c.hub, &c.stats.batch
	if took := now - batch.began; batch.size > 0 && batch.op != wire.OpPing && h.isSlow(took) {
		h.slow.Add(now, took, func() slow.Request {
			r := c.describeSlow(batch.op, batch.path)
			if r.NoQuorum = h.unleased(batch.began, now); batch.behindOutput {
				r.Client = took - r.NoQuorum
			} else {
				r.Queue = took - r.NoQuorum
			}
			return r
		})
	}
}

func (c *Conn) describeSlow(op wire.Op, path []byte) slow.Request {
	return slow.Request{Session: c.hello.Session, Addr: c.addr, User: c.auth.user, Op: op, Path: string(path[:min(len(path), slow.MaxPath)])}
}

// A lapse is a period without a serving lease.
type lapse struct{ from, to time.Duration }

// unleased returns how much of a period was in the latest lapse of the serving lease, or is in the
// present one.
func (h *Hub) unleased(from, to time.Duration) (total time.Duration) {
	if l := h.lapse.Load(); l != nil {
		total = max(0, min(to, l.to)-max(from, l.from))
	}
	return min(to-from, total+max(0, to-max(from, h.LeaseEnd())))
}
