package prepare

import (
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// checkQuota checks a change in usage at path against the nearest quota,
// counting the txns that are proposed but not yet applied.
func (p *Preparer) checkQuota(path []byte, change tree.Usage) wire.Code {
	limited, ok := p.tree.NearestQuotaPath(path)
	if !ok {
		return wire.OK
	}
	q, ok := p.tree.Quota(limited)
	if !ok {
		return wire.OK
	}
	after := q.Used.Plus(p.inFlight(limited)).Plus(change)
	exceeds := func(limit tree.Usage) bool {
		return change.Count != 0 && limit.Count >= 0 && after.Count > limit.Count ||
			change.Bytes != 0 && limit.Bytes >= 0 && after.Bytes > limit.Bytes
	}
	switch hard := exceeds(q.Hard); {
	case hard && p.opts.EnforceQuota:
		if p.opts.OverQuota != nil {
			p.opts.OverQuota(string(limited))
		}
		return wire.QuotaExceeded
	case hard:
		p.warn("a hard quota is exceeded; set enforceQuota=true to refuse such writes", "path", string(limited))
	case exceeds(q.Soft):
		p.warn("a soft quota is exceeded", "path", string(limited), "nodes", after.Count, "bytes", after.Bytes)
	}
	return wire.OK
}

// checkMemory checks a change that adds this many bytes against the limit on the tree's memory. A
// multi may use the room that its own earlier changes have freed.
func (p *Preparer) checkMemory(growth int64) wire.Code {
	limit := p.opts.MemoryLimit
	if limit == 0 || growth <= 0 || p.grown+growth <= 0 || p.tree.Memory() < limit {
		return wire.OK
	}
	p.warn("refused a write, because the tree has reached zooid.memoryLimit; delete nodes, or raise the limit", "bytes", p.tree.Memory(), "limit", limit)
	if p.opts.OverMemory != nil {
		p.opts.OverMemory()
	}
	return wire.QuotaExceeded
}

// inFlight returns the usage that the edits of proposed but unapplied txns add to the quota on
// the path `limited`. The first call sums the edits, and p.tally then keeps the cached sum up
// to date.
func (p *pending) inFlight(limited []byte) tree.Usage {
	if _, known := p.charged[string(limited)]; !known {
		var sum tree.Usage
		for _, e := range p.edits {
			if nearest, _ := p.tree.NearestQuotaPath([]byte(e.path)); string(nearest) == string(limited) {
				sum = sum.Plus(e.change)
			}
		}
		p.charged[string(limited)] = sum
	}
	return p.charged[string(limited)]
}

// tally adds an edit to the cached usage of its quota if sign is 1, or
// subtracts it if sign is -1.
func (p *pending) tally(e *edit, sign int64) {
	if len(p.charged) == 0 {
		return
	}
	if tree.DefinesQuota(e.path) {
		// A quota is being changed, so the other edits may count towards different
		// quotas.
		clear(p.charged)
		return
	}
	limited, _ := p.tree.NearestQuotaPath([]byte(e.path))
	if sum, known := p.charged[string(limited)]; known {
		p.charged[string(limited)] = sum.Plus(tree.Usage{Count: sign * e.change.Count, Bytes: sign * e.change.Bytes})
	}
}

// growth returns the change in quota usage when a node goes from the state `old` to the state
// `now`.
func growth(old, now node) (u tree.Usage) {
	if old.exists {
		u.Count--
	}
	if now.exists {
		u.Count++
	}
	u.Bytes = int64(now.DataLength - old.DataLength)
	return u
}
