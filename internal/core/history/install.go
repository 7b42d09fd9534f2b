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
// The parameter `source` is the lineage of the history that t comes from, as far as that
// is known. Unless that lineage proves that t's history contains the old one, the old
// files are saved as kept files.
func (h *History) Install(t *tree.Tree, source txn.Lineage, done func()) {
	integrity := &h.Integrity
	var (
		next    knowledge
		keepOld bool
	)
	// A server that has lost its data has also lost its current epoch, so its votes would
	// understate how recent t is. The distrust marker keeps the server from counting as trusted
	// until it has adopted the leader's epoch, even if it crashes before that.
	untrusted := integrity.lost || integrity.Trust() == profile.Empty
	if untrusted {
		integrity.queueMarker()
	}
	h.writer.enqueue(&job{
		exclusive: true,
		begin: func() {
			old := &integrity.known
			// Files left by an unfinished sync are only a copy of a leader's, so they are not
			// saved as kept files. The number of sets of kept files is limited, and such a copy
			// would push out the server's own old data.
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
