package history

import (
	"slices"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// Stats are a History's counters.
type Stats struct {
	Snapshots, DigestMismatches int64
	SnapshotTime                metrics.Distribution
}

// Stats returns the counters.
func (h *History) Stats() Stats { return h.stats }

// Apache keeps the same digests, so the members of a mixed ensemble can be compared.
const (
	digestEvery = 128
	digestsKept = 1024
)

// A Digest is the tree's digest after one txn.
type Digest struct {
	Zxid   txn.Zxid
	Digest uint64
}

// Digests returns the digests of recent txns, oldest first.
func (h *History) Digests() []Digest { return slices.Clone(h.digests) }

func (h *History) keepDigest(z txn.Zxid) {
	if z%digestEvery != 0 {
		return
	}
	if len(h.digests) == digestsKept {
		h.digests = slices.Delete(h.digests, 0, 1)
	}
	h.digests = append(h.digests, Digest{z, h.tree.Digest()})
}

// Snapshot calls done when a snapshot that began after this call is on the disk,
// or has failed. None begins while the tree is provisional.
func (h *History) Snapshot(done func(txn.Zxid, error)) {
	h.snapshots.waiting = append(h.snapshots.waiting, done)
	h.WantSnapshot()
	h.snapshotIfDue()
}

// Restore is Install for a tree that begins a history of its own.
func (h *History) Restore(t *tree.Tree, done func()) {
	h.Install(t, txn.Lineage{Base: t.Zxid(), Whole: true}, done)
}
