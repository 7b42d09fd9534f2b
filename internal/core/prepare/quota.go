package prepare

import (
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// checkQuota judges a change at path by its quota, and by all that is proposed before it.
func (p *Preparer) checkQuota(path []byte, change tree.Usage) wire.Code {
	limited, ok := p.tree.Limited(path)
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

// inFlight returns what the edits add to a quota. It sums them once, and tally
// keeps the sum right from then on.
func (p *pending) inFlight(limited []byte) tree.Usage {
	if _, known := p.charged[string(limited)]; !known {
		var sum tree.Usage
		for _, e := range p.edits {
			if nearest, _ := p.tree.Limited([]byte(e.path)); string(nearest) == string(limited) {
				sum = sum.Plus(e.change)
			}
		}
		p.charged[string(limited)] = sum
	}
	return p.charged[string(limited)]
}

// tally counts an edit in (1) or out (-1).
func (p *pending) tally(e *edit, sign int64) {
	if len(p.charged) == 0 {
		return
	}
	if tree.DefinesQuota(e.path) {
		clear(p.charged) // edits may now belong to other quotas
		return
	}
	limited, _ := p.tree.Limited([]byte(e.path))
	if sum, known := p.charged[string(limited)]; known {
		p.charged[string(limited)] = sum.Plus(tree.Usage{Count: sign * e.change.Count, Bytes: sign * e.change.Bytes})
	}
}

// growth returns what the step from old to now adds to a quota.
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
