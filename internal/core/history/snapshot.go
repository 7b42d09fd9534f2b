package history

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
)

const (
	// replayCost is what a txn adds to the log's weight beyond its bytes, since
	// small txns are slow to replay for their size.
	replayCost = 512
	// retrySnapshot is the pause after a snapshot has failed.
	retrySnapshot = 10 * time.Second
)

var errCancelled = errors.New("cancelled")

// snapshots is the state of the background lane.
type snapshots struct {
	txns, bytes int64 // applied since the last snapshot
	wanted      bool
	notBefore   time.Duration
	running     bool
	writing     bool // it has the background lane, which it lacks while it waits for the roll
	cancelled   atomic.Bool
	waiting     []func(txn.Zxid, error) // for the next snapshot
}

// WantSnapshot asks for a snapshot, however short the log is.
func (h *History) WantSnapshot() { h.snapshots.wanted = true }

// CancelSnapshot abandons the snapshot that is being written.
func (h *History) CancelSnapshot() { h.snapshots.cancelled.Store(true) }

func (h *History) snapshotDue() bool {
	s, o := &h.snapshots, &h.opts
	switch {
	case s.wanted, o.SnapSize > 0 && s.bytes >= o.SnapSize, h.spaceWantsSnapshot():
		return true
	case o.SnapCount > 0:
		return s.txns >= o.SnapCount
	}
	weight := s.bytes + replayCost*s.txns
	return weight >= o.Limits.SnapshotFloor && weight >= h.tree.Stats().SnapshotSize
}

// backgroundFree reports whether a background job may start. None does while
// the tree is provisional: a TRUNC may yet need the older files.
func (h *History) backgroundFree() bool {
	for _, j := range h.queue.jobs {
		if j.alone {
			return false
		}
	}
	return !h.snapshots.running && !h.provisional
}

func (h *History) snapshotIfDue() {
	s := &h.snapshots
	if s.running || !h.snapshotDue() || !h.backgroundFree() || h.opts.Clock.Now < s.notBefore {
		return
	}
	s.running, s.wanted, s.txns, s.bytes = true, false, 0, 0
	s.cancelled.Store(false)
	h.opts.TreeLock.Lock()
	view := h.tree.Freeze()
	h.opts.TreeLock.Unlock()
	began, waiting := h.opts.Clock.Now, s.waiting
	s.waiting = nil

	// Behind the roll, all that the view holds is durable in the log. A snapshot
	// ahead of the log would leave a hole in it after a crash.
	// A load from this snapshot learns the lineage before it from the record.
	h.enqueue(&job{work: h.opts.Store.Roll, record: savedIfRoom, done: func() {
		h.writeInBackground(func() error {
			return h.opts.Store.WriteSnapshot(view.Zxid(), view.Digest(), h.body(view, &s.cancelled, h.Pacer()))
		}, func(err error) {
			h.snapshotted(view, began, err)
			for _, done := range waiting {
				done(view.Zxid(), err)
			}
		})
	}})
}

func (h *History) snapshotted(view *tree.View, began time.Duration, err error) {
	s := &h.snapshots
	h.opts.TreeLock.Lock()
	view.Release()
	h.opts.TreeLock.Unlock()
	s.running = false
	if err == nil {
		h.stats.Snapshots++
		h.stats.SnapshotTime.Add(h.opts.Clock.Now-began, 1)
		// The next snapshot may be due already, and so on for ever.
		h.upkeepIfDue()
		return
	}
	s.wanted = true
	if !errors.Is(err, errCancelled) {
		s.notBefore = h.opts.Clock.Now + retrySnapshot
		h.opts.Log.Error("a snapshot failed; the log still holds everything", "error", err)
	}
}

// body returns a function that writes view while the tree goes on changing.
func (h *History) body(view *tree.View, cancelled *atomic.Bool, yield func()) func(io.Writer) error {
	return func(w io.Writer) error {
		var part []byte
		for more := true; more; {
			h.opts.TreeLock.RLock()
			if cancelled.Load() {
				h.opts.TreeLock.RUnlock()
				return errCancelled
			}
			part, more = view.Next(part[:0])
			h.opts.TreeLock.RUnlock()
			if _, err := w.Write(part); err != nil {
				return err
			}
			yield()
		}
		return nil
	}
}
