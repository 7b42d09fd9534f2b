package history

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/storage/store"
)

// AcceptedEpoch returns the highest epoch that this server has promised to follow.
func (h *History) AcceptedEpoch() int64 { return max(h.accepted, h.CurrentEpoch()) }

// CurrentEpoch returns the epoch whose leader this history last came from.
//
// A sync that broke off can leave txns of an epoch above the file's. They count:
// whoever holds a txn holds all that its leader had before it.
func (h *History) CurrentEpoch() int64 { return max(h.current, h.durable.Epoch()) }

// Accept promises durably to follow no leader below epoch.
func (h *History) Accept(epoch int64, done func()) {
	// A new epoch would excuse a log that falls short of the record, so the damage needs a mark.
	if h.damage != nil {
		h.mark()
	}
	h.enqueue(&job{
		record: noted,
		work:   func() error { return h.opts.Store.SetAcceptedEpoch(epoch) },
		done:   func() { h.accepted = epoch; done() },
	})
}

// Adopt records that the history is that of epoch's leader, and so can be trusted.
//
// Invariant: the history reaches the disk before the epoch does. Otherwise a
// crash could leave a server that wins elections with txns missing.
func (h *History) Adopt(epoch int64, done func()) {
	marked := h.lost
	// The intent is recorded first, so that a file that has risen by itself shows as damage.
	if epoch != h.current || h.unadopted {
		h.enqueue(&job{begin: func() { h.adopting, h.unadopted = epoch, false }, record: saved, done: func() {}})
	}
	h.enqueue(&job{
		record: noted,
		work: func() error {
			if err := h.opts.Store.SetCurrentEpoch(epoch); err != nil || !marked {
				return err
			}
			return RemoveMarks(h.opts.FS, h.opts.MarkDir)
		},
		done: func() {
			if h.current = epoch; marked {
				h.lost, h.damage = false, nil
			}
			done()
		},
	})
}

// Settle calls done once all that was asked of the log is durable, so that Last
// may be reported to others. It also leaves the epoch files as Apache needs them
// to start: not below the log.
func (h *History) Settle(done func()) {
	h.enqueue(&job{done: func() {
		accepted, current := h.AcceptedEpoch(), h.CurrentEpoch()
		switch {
		case !h.opts.Member || h.lost || max(h.current, 0) == current:
			done()
		case h.accepted < accepted:
			h.Accept(accepted, func() { h.Adopt(current, done) })
		default:
			h.Adopt(current, done)
		}
	}})
}

// openEpochs reads the epoch files, which have no checksum, and holds them against
// each other and against the record. recorded may be nil.
func (h *History) openEpochs(recorded *store.Progress) error {
	known := store.Progress{Accepted: -1, Current: -1}
	if recorded != nil {
		known = *recorded
	}
	accepted, current, err := h.opts.Store.Epochs()
	_, unreadable := errors.AsType[*store.DamageError](err)
	switch {
	case unreadable:
		accepted = -1
	case err != nil:
		return err
	case accepted >= 0 && accepted < current:
		err = fmt.Errorf("the file currentEpoch holds %d, which is above the %d in acceptedEpoch", current, accepted)
	case accepted >= 0 && accepted < known.Accepted, current >= 0 && current < known.Current:
		err = fmt.Errorf("the files acceptedEpoch and currentEpoch hold %d and %d, and they have held %d and %d",
			accepted, current, known.Accepted, known.Current)
	case recorded != nil && current > max(known.Current, known.Adopting) && accepted == known.Accepted && h.durable == known.Lineage.Last():
		// Apache and older releases record no intent, but they seldom raise this file alone.
		err = fmt.Errorf("the file currentEpoch holds %d, and this server has not adopted an epoch since %d", current, known.Current)
	default:
		// A file that has been deleted gets its last known value again.
		h.accepted, h.current = accepted, current
		return h.repairEpochs(max(accepted, known.Accepted), max(current, known.Current))
	}
	// The mark comes first, because the repair removes the evidence.
	h.distrust(err)
	current = max(known.Current, h.durable.Epoch())
	if err := WriteMark(h.opts.FS, h.opts.MarkDir, current); err != nil {
		return err
	}
	return h.repairEpochs(max(accepted, known.Accepted, current), current)
}

func (h *History) repairEpochs(accepted, current int64) (err error) {
	if accepted != h.accepted {
		err = h.opts.Store.SetAcceptedEpoch(accepted)
	}
	if current != h.current && err == nil {
		err = h.opts.Store.SetCurrentEpoch(current)
	}
	h.accepted, h.current = accepted, current
	return err
}
