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
	// replayCost is added to each txn's size when the log's size is compared with the tree's,
	// to decide whether a snapshot is due. Replaying even a tiny txn takes time, so bytes alone
	// would understate how long a restart takes.
	replayCost = 512
	// retrySnapshot is the pause after a snapshot has failed.
	retrySnapshot = 10 * time.Second
)

var errCancelled = errors.New("cancelled")

// Snapshots decides when a snapshot is due, and writes it in the background from a
// copy-on-write view of the tree while writes go on.
type Snapshots struct {
	h *History
	// txns and bytes are the number and the total size of the txns applied since the last
	// snapshot began.
	txns, bytes int64
	// requested means that a snapshot is due however short the log is.
	requested bool
	// notBefore is the earliest time for another try after a failure.
	notBefore time.Duration
	// running is true from the call of Tree.Freeze, which fixes the snapshot's contents, until
	// the snapshot has ended.
	running bool
	// writing is true while the Disk runs the background job that writes the snapshot.
	writing   bool
	cancelled atomic.Bool
	// waiting holds the callbacks from Take. They get the outcome of the next snapshot that
	// begins.
	waiting []func(txn.Zxid, error)
}

// Request makes a snapshot due, however short the log is.
func (s *Snapshots) Request() { s.requested = true }

// Take calls done when a snapshot that began after this call is on disk, or has failed.
// No snapshot begins while the tree may hold uncommitted txns.
func (s *Snapshots) Take(done func(txn.Zxid, error)) {
	s.waiting = append(s.waiting, done)
	s.Request()
	s.startIfDue()
}

// Cancel abandons the snapshot that is being written, if there is one.
func (s *Snapshots) Cancel() { s.cancelled.Store(true) }

// due reports whether a snapshot should be taken. Unless snapCount is set, that is when
// the log has outgrown the tree. So snapshots cost the same per write at any size of tree.
func (s *Snapshots) due() bool {
	h, o := s.h, &s.h.opts
	switch {
	case s.requested, o.SnapSize > 0 && s.bytes >= o.SnapSize, h.Space.needsSnapshot():
		return true
	case o.SnapCount > 0:
		return s.txns >= o.SnapCount
	}
	weight := s.bytes + replayCost*s.txns
	return weight >= o.Limits.SnapshotFloor && weight >= h.tree.Stats().SnapshotSize
}

// mayStartBackground reports whether a snapshot or a scheduled purge may start. Neither may
// while the tree is provisional, that is, while it may hold uncommitted txns. A leader may
// still truncate the log, and the tree must then be rebuilt from the older files.
func (h *History) mayStartBackground() bool {
	for _, j := range h.writer.jobs {
		if j.exclusive {
			return false
		}
	}
	return !h.Snapshots.running && !h.provisional
}

func (s *Snapshots) startIfDue() {
	h := s.h
	if s.running || !s.due() || !h.mayStartBackground() || h.opts.Clock.Now < s.notBefore {
		return
	}
	s.running, s.requested, s.txns, s.bytes = true, false, 0, 0
	s.cancelled.Store(false)
	h.opts.TreeLock.Lock()
	view := h.tree.Freeze()
	h.opts.TreeLock.Unlock()
	began, waiting := h.opts.Clock.Now, s.waiting
	s.waiting = nil

	// Start a new log file first. Once that job is done, every txn in the snapshot is durable in
	// the log. A snapshot that got ahead of the log would leave a gap in it after a crash. The
	// job also fsyncs the progress file, from which a server that starts from this snapshot
	// learns which earlier txns its history holds.
	h.writer.enqueue(&job{work: h.opts.Store.Roll, progress: syncIfRoom, done: func() {
		h.upkeep.runSnapshot(func() error {
			return h.opts.Store.WriteSnapshot(view.Zxid(), view.Digest(), s.bodyOf(view, &s.cancelled, h.opts.Disk.Pacer()))
		}, func(err error) {
			s.finish(view, began, err)
			for _, done := range waiting {
				done(view.Zxid(), err)
			}
		})
	}})
}

func (s *Snapshots) finish(view *tree.View, began time.Duration, err error) {
	h := s.h
	h.opts.TreeLock.Lock()
	view.Release()
	h.opts.TreeLock.Unlock()
	s.running = false
	if err == nil {
		h.stats.Snapshots++
		h.stats.SnapshotTime.Add(h.opts.Clock.Now-began, 1)
		h.opts.Logger.Info("wrote a snapshot", "took", (h.opts.Clock.Now - began).Round(time.Millisecond), "event", "snapshot")
		// Give a purge its chance now. Under heavy writes the next snapshot is always due
		// already, and a purge that waited for the next tick might never run.
		h.upkeep.startIfDue()
		return
	}
	s.requested = true
	if !errors.Is(err, errCancelled) {
		s.notBefore = h.opts.Clock.Now + retrySnapshot
		h.opts.Logger.Error("a snapshot failed; the log still holds everything", "error", err, "event", "snapshot")
	}
}

// writeNow writes a snapshot of t at full speed through the callback `write`, and waits
// for the disk. Nothing else may use t meanwhile.
func (s *Snapshots) writeNow(t *tree.Tree, write func(txn.Zxid, uint64, func(io.Writer) error) error) error {
	view := t.Freeze()
	defer view.Release()
	return write(view.Zxid(), view.Digest(), s.bodyOf(view, new(atomic.Bool), func() {}))
}

// bodyOf returns a function that writes the snapshot's body from the given view of the tree.
// That function holds the tree's lock only while it encodes one small part, and calls `yield`
// between parts, so that clients' writes can go on.
func (s *Snapshots) bodyOf(view *tree.View, cancelled *atomic.Bool, yield func()) func(io.Writer) error {
	lock := s.h.opts.TreeLock
	return func(w io.Writer) error {
		var part []byte
		for more := true; more; {
			lock.RLock()
			if cancelled.Load() {
				lock.RUnlock()
				return errCancelled
			}
			part, more = view.Next(part[:0])
			lock.RUnlock()
			if _, err := w.Write(part); err != nil {
				return err
			}
			yield()
		}
		return nil
	}
}
