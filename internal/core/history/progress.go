package history

import (
	"errors"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// knowledge is what a server knows about its history beyond the txns themselves. It is the
// in-memory form of the progress file, which records how far the log has got. The type
// store.Progress documents the fields that they share.
type knowledge struct {
	// lineage summarizes which txns the history holds. It covers every txn appended so far,
	// including those that are not durable yet.
	lineage txn.Lineage
	// committed is the latest txn known to have committed.
	committed txn.Zxid
	// committedOnDisk is the value of the field `committed` that was last written to disk, in
	// the progress file.
	committedOnDisk txn.Zxid

	newestTime, adopting                               int64
	conflict, rescued, wroteStandalone, syncUnfinished bool
}

func knowledgeOf(p store.Progress) knowledge {
	return knowledge{
		lineage: p.Lineage, committed: p.Committed, newestTime: p.NewestTime,
		conflict: p.Conflict, rescued: p.Rescued, wroteStandalone: p.WroteStandalone, syncUnfinished: p.SyncUnfinished,
	}
}

// progressAt returns the contents of the progress file, the record of how far the log has got,
// for a log that is durable up to z.
func (k *knowledge) progressAt(z txn.Zxid) store.Progress {
	lineage := k.lineage.UpTo(z)
	return store.Progress{
		Lineage: lineage, Committed: min(k.committed, lineage.Last()), NewestTime: k.newestTime, Adopting: k.adopting,
		Conflict: k.conflict, Rescued: k.rescued, WroteStandalone: k.wroteStandalone, SyncUnfinished: k.syncUnfinished,
	}
}

// A progressUpdate says what a disk job does, after its other work, with the progress file,
// which records how far the log has got.
type progressUpdate uint8

const (
	// noUpdate leaves the file as it is.
	noUpdate progressUpdate = iota
	// writeUnsynced writes the file without an fsync, so it may lag after a power cut.
	writeUnsynced
	// writeAndSync writes and fsyncs the file. On a full disk, the job waits for space.
	writeAndSync
	// syncIfRoom writes and fsyncs the file. On a full disk, it leaves the file out of date.
	syncIfRoom
)

// noteProgressIfIdle writes the latest commit to the progress file, the record of how far the
// log has got, when no disk job is queued. Each batch of txns updates that file too, but no
// batch follows the last commits before the server goes idle.
func (i *Integrity) noteProgressIfIdle() {
	if w := &i.h.writer; len(w.jobs) == 0 && i.known.committedOnDisk < i.known.committed && !i.notLoaded {
		w.enqueue(&job{progress: writeUnsynced, done: func() {}})
	}
}

// progressWriter returns a function that updates the progress file (the record of how far the
// log has got), for a log that is durable up to the given zxid. The function has its own copy
// of the state, so it can run outside the event loop.
func (i *Integrity) progressWriter(update progressUpdate, durable txn.Zxid) func() error {
	// The progress file records how far the log had got. If the snapshot and logs did not load,
	// it is the evidence of what they should have held. Overwriting it would make the damage
	// look like an ordinary lag.
	if update == noUpdate || i.notLoaded {
		return func() error { return nil }
	}
	p, files := i.known.progressAt(durable), i.h.opts.Store
	i.known.committedOnDisk = p.Committed
	return func() error {
		if update == writeUnsynced {
			return files.WriteProgressUnsynced(p)
		}
		err := files.SaveProgress(p)
		if update == syncIfRoom {
			return ignoreFullDisk(err)
		}
		return err
	}
}

func ignoreFullDisk(err error) error {
	if errors.Is(err, store.ErrNoSpace) {
		return nil
	}
	return err
}
