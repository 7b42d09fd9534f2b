package history

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/storage/store"
)

// Epochs keeps Zab's two durable numbers, in the files acceptedEpoch and currentEpoch.
// It implements zab.Epochs.
type Epochs struct {
	h *History
	// accepted and current are the contents of the two files, or -1 if a file is missing.
	accepted, current int64
}

// Accepted returns the highest epoch that this server has promised to follow.
func (e *Epochs) Accepted() int64 { return max(e.accepted, e.Current()) }

// Current returns the epoch of the last leader whose history this server has adopted.
//
// A synchronization with a leader that broke off can leave txns from an epoch above the one in
// the file. That higher epoch counts: a server that holds a txn also holds everything that its
// leader had before it.
func (e *Epochs) Current() int64 { return max(e.current, e.h.Log.durable.Epoch()) }

// Accept durably promises to follow no leader of an earlier epoch, and then calls done.
func (e *Epochs) Accept(epoch int64, done func()) {
	h := e.h
	// A restart detects lost txns by comparing the log with the progress file, which records how
	// far the log had got. But it excuses a short log if the epoch files have moved on, since
	// Apache may have truncated the log. So changing an epoch file could hide known damage.
	// First write the distrust marker, the file that says that the data must not be used.
	if h.Integrity.damage != nil {
		h.Integrity.queueMarker()
	}
	h.writer.enqueue(&job{
		progress: writeUnsynced,
		work:     func() error { return h.opts.Store.SetAcceptedEpoch(epoch) },
		done: func() {
			e.accepted = epoch
			done()
		},
	})
}

// Adopt durably makes the given epoch the current one, and then calls done. By
// adopting an epoch, the server states that it has the history of that epoch's leader.
// So data that counted as lost is trusted again.
//
// Invariant: the history reaches the disk before the epoch does. Otherwise a crash could
// leave a server that wins elections with txns missing.
func (e *Epochs) Adopt(epoch int64, done func()) {
	h := e.h
	integrity, known := &h.Integrity, &h.Integrity.known
	wasLost := integrity.lost
	// The epoch file has no checksum. So first record in another file, the progress file, that
	// this epoch is about to be adopted. A later start can then tell a real change from a
	// flipped bit.
	if epoch != e.current || known.syncUnfinished {
		h.writer.enqueue(&job{
			begin:    func() { known.adopting, known.syncUnfinished = epoch, false },
			progress: writeAndSync,
			done:     func() {},
		})
	}
	h.writer.enqueue(&job{
		progress: writeUnsynced,
		work: func() error {
			if err := h.opts.Store.SetCurrentEpoch(epoch); err != nil || !wasLost {
				return err
			}
			return RemoveMarkers(h.opts.FS, h.opts.MarkerDir)
		},
		done: func() {
			e.current = epoch
			if wasLost {
				integrity.lost, integrity.damage = false, nil
			}
			done()
		},
	})
}

// Settle calls done once every txn appended so far is durable, so that the end of the log
// may be reported to other servers. It also raises the epoch files to the epoch of the last
// txn if they are lower, because Apache would refuse to start on such a directory.
func (e *Epochs) Settle(done func()) {
	h := e.h
	h.writer.enqueue(&job{done: func() {
		accepted, current := e.Accepted(), e.Current()
		switch {
		case !h.opts.Member || h.Integrity.lost || max(e.current, 0) == current:
			done()
		case e.accepted < accepted:
			e.Accept(accepted, func() { e.Adopt(current, done) })
		default:
			e.Adopt(current, done)
		}
	}})
}

// open reads the epoch files at a start. The files have no checksum, so it checks them against
// each other and against the progress file, which records the epochs too. The parameter
// `recorded` holds the contents of the progress file, or nil if there is none. If the epoch
// files cannot be right, it repairs them and marks the data as unusable.
func (e *Epochs) open(recorded *store.Progress) error {
	h := e.h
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
	case recorded != nil && current > max(known.Current, known.Adopting) && accepted == known.Accepted && h.Log.durable == known.Lineage.Last():
		// Before zooid raises currentEpoch, it records that intent in the progress file. Here
		// currentEpoch has risen with no such record. Apache and older releases of zooid make no
		// such record, but they nearly always change acceptedEpoch or the log as well.
		err = fmt.Errorf("the file currentEpoch holds %d, and this server has not adopted an epoch since %d", current, known.Current)
	default:
		// The files are sound. One that has been deleted gets its last known value back.
		e.accepted, e.current = accepted, current
		return e.repair(max(accepted, known.Accepted), max(current, known.Current))
	}
	// The repair removes the evidence of the damage. So first write the distrust marker, the
	// file that says that the data must not be used.
	h.Integrity.distrustInMemory(err)
	current = max(known.Current, h.Log.durable.Epoch())
	if err := WriteMarker(h.opts.FS, h.opts.MarkerDir, current); err != nil {
		return err
	}
	return e.repair(max(accepted, known.Accepted, current), current)
}

// repair sets the two epoch files to the given values, and writes only a file whose value
// changes. It waits for the disk.
func (e *Epochs) repair(accepted, current int64) (err error) {
	if accepted != e.accepted {
		err = e.h.opts.Store.SetAcceptedEpoch(accepted)
	}
	if current != e.current && err == nil {
		err = e.h.opts.Store.SetCurrentEpoch(current)
	}
	e.accepted, e.current = accepted, current
	return err
}
