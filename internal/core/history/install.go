package history

import (
	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// Install replaces the whole history by t, such as a leader's snapshot, and takes ownership
// of t. Until done is called, the old history stays in place, in memory and on disk, and
// nothing may be appended.
//
// The parameter `source` summarizes which txns t's history holds, as far as that is known.
// Unless that summary proves that t's history contains the old one, copies of the old files
// are kept for the operator.
func (h *History) Install(t *tree.Tree, source txn.Lineage, done func()) {
	integrity := &h.Integrity
	var (
		next    knowledge
		keepOld bool
	)
	// A server that has lost its data has also lost its current epoch, so its votes would
	// understate how recent t is. A file on disk, the distrust marker, keeps the server from
	// counting as trusted until it has adopted the leader's epoch, even if it crashes before
	// that.
	untrusted := integrity.lost || integrity.Trust() == profile.Empty
	if untrusted {
		integrity.queueMarker()
	}
	h.writer.enqueue(&job{
		exclusive: true,
		begin: func() {
			old := &integrity.known
			// Replaced files can be kept for the operator, but only a few sets of them. Files left
			// by an unfinished synchronization are just a copy of a leader's, and would push out the
			// server's own old data. So they are not kept.
			keepOld = !old.syncUnfinished && (!source.Holds(old.lineage, old.lineage.Last()) || integrity.damage != nil)
			next = knowledge{lineage: source.UpTo(t.Zxid()), newestTime: old.newestTime, syncUnfinished: untrusted}
			if next.lineage.Last() != t.Zxid() {
				next.lineage = txn.LineageAt(t.Zxid())
			}
			if !keepOld && !old.syncUnfinished && old.committed <= t.Zxid() {
				next.committed = old.committed
			}
		},
		work: func() error {
			if keepOld {
				h.opts.Store.KeepReplaced()
			}
			if err := h.Snapshots.writeNow(t, h.opts.Store.Install); err != nil {
				return err
			}
			return ignoreFullDisk(h.opts.Store.SaveProgress(next.progressAt(t.Zxid())))
		},
		done: func() {
			h.restartFrom(t, store.Loaded{})
			integrity.known, integrity.lost, integrity.notLoaded = next, untrusted, false
			done()
		},
	})
}
