package history

import (
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// A server records the tree's digest at every 128th zxid, and keeps the last 1,024 of
// those digests. Apache uses the same numbers, so the members of a mixed ensemble can be
// compared.
const (
	digestEvery = 128
	digestsKept = 1024
)

// A Digest is the checksum of the whole tree just after one txn.
type Digest struct {
	Zxid   txn.Zxid
	Digest uint64
}

// Digests checks the tree against the leader's. The leader puts into each txn the digest
// that the tree should have after it.
type Digests struct {
	h      *History
	recent []Digest
	// The field `compared` counts the txns that have been checked. The field `differs` is true
	// if the latest check found a mismatch.
	compared int64
	differs  bool
}

// Recent returns a sample of the tree's recent digests, oldest first.
func (d *Digests) Recent() []Digest { return slices.Clone(d.recent) }

// Checks returns how many txns have had their digest compared with the tree's, and whether
// the latest comparison found a difference.
func (d *Digests) Checks() (compared int64, differs bool) { return d.compared, d.differs }

// check compares the tree with the digest in x, which has just been applied.
func (d *Digests) check(x *txn.Txn) {
	if !x.HasDigest {
		return
	}
	h := d.h
	own := h.tree.Digest()
	if x.Zxid%digestEvery == 0 {
		if len(d.recent) == digestsKept {
			d.recent = slices.Delete(d.recent, 0, 1)
		}
		d.recent = append(d.recent, Digest{x.Zxid, own})
	}
	differs := x.Digest != own
	if differs {
		h.stats.DigestMismatches++
		if !d.differs {
			h.opts.Logger.Error("the tree's digest differs from the leader's", "zxid", x.Zxid)
		}
	}
	d.differs = differs
	d.compared++
}
