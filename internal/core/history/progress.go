package history

import (
	"errors"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// knowledge is what a server knows about its history beyond the txns themselves.
// The store's record of progress carries it through a restart.
type knowledge struct {
	lineage txn.Lineage
	// committed is the last txn known to have committed, and noted the last that the record has.
	committed, noted txn.Zxid
	// The rest is as in store.Progress.
	newest                              int64
	conflict, truth, strayed, unadopted bool
	adopting                            int64
}

func knowledgeOf(p store.Progress) knowledge {
	return knowledge{
		lineage: p.Lineage, committed: p.Committed, newest: p.NewestTime,
		conflict: p.Conflict, truth: p.Rescued, strayed: p.WroteStandalone, unadopted: p.SyncUnfinished,
	}
}

// progressAt returns the record for a log that is durable up to z.
func (k *knowledge) progressAt(z txn.Zxid) store.Progress {
	lineage := k.lineage.UpTo(z)
	return store.Progress{
		Lineage: lineage, Committed: min(k.committed, lineage.Last()), NewestTime: k.newest, Conflict: k.conflict, Rescued: k.truth,
		Adopting: k.adopting, WroteStandalone: k.strayed, SyncUnfinished: k.unadopted,
	}
}

// Committed returns the last txn that is known to have committed, or 0.
func (h *History) Committed() txn.Zxid { return h.committed }

// noteCommitted takes the txns up to z for committed. The label of a snapshot
// with counter 0 is no txn, and says nothing about what a leader must have.
func (h *History) noteCommitted(z txn.Zxid) {
	if z = min(z, h.Applied()); z > h.committed && z.Counter() != 0 {
		h.committed = z
	}
}

// noteIfIdle brings the record up to the last commits, which no batch has followed.
func (h *History) noteIfIdle() {
	if len(h.queue.jobs) == 0 && h.noted < h.committed && !h.unloaded {
		h.enqueue(&job{record: noted, done: func() {}})
	}
}

// Checkpoint calls done when all that was asked of the log is durable, and the
// record says so exactly. On a full disk the record is left to lag.
func (h *History) Checkpoint(done func()) { h.enqueue(&job{record: savedIfRoom, done: done}) }

// MarkConflict durably gives the history the standing Conflicting. A rescue that
// has met a serving quorum is forfeit, or it would win that quorum's next election.
func (h *History) MarkConflict() {
	h.conflict, h.truth = true, false
	h.enqueue(&job{record: saved, done: func() {}})
}

// Confirm ends a conflict or a pending rescue. A leader calls it once a quorum has
// taken its history, and a follower once a leader has synced it.
func (h *History) Confirm() {
	if h.conflict || h.truth {
		h.conflict, h.truth, h.strayed = false, false, false
		h.enqueue(&job{record: saved, done: func() {}})
	}
}

// recording says what a job does to the record of progress when its other work is done.
type recording uint8

const (
	// unrecorded leaves the record as it is.
	unrecorded recording = iota
	// noted writes the record without a sync.
	noted
	// saved writes and syncs it, and waits if the disk is full.
	saved
	// savedIfRoom is like saved, except that a full disk leaves the record out of date.
	savedIfRoom
)

// recorder returns the part of j that writes the record. That part runs outside the loop.
func (h *History) recorder(j *job) func() error {
	// The record of a history that does not load is the evidence of its damage.
	if j.record == unrecorded || h.unloaded {
		return func() error { return nil }
	}
	durable := h.durable
	if j.batch != nil {
		durable = txn.ZxidOf(j.batch[len(j.batch)-1])
	}
	p := h.progressAt(durable)
	h.noted = p.Committed
	return func() error {
		if j.record == noted {
			return h.opts.Store.NoteProgress(p)
		}
		err := h.opts.Store.SaveProgress(p)
		if j.record == savedIfRoom {
			return unlessFull(err)
		}
		return err
	}
}

func unlessFull(err error) error {
	if errors.Is(err, store.ErrNoSpace) {
		return nil
	}
	return err
}
