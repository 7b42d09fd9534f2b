package history

import "fmt"

// SpaceLimits say how much of the disk should stay free, in bytes.
type SpaceLimits struct {
	// Reserve is the size of the reserve file, which is deleted to make room when a full
	// disk would stop an election. A disk with no more than this much free counts as full.
	Reserve int64
	// Low is the base of the threshold for low space. With less free space than the
	// threshold, the server warns and purges early. The threshold grows with the size of
	// the tree.
	Low int64
}

// Space keeps track of the disk's free space, and warns when it runs low.
type Space struct {
	h        *History
	measured bool
	free     int64
	// measureErr is why the latest measurement failed, or nil.
	measureErr error
	// snapshotFoundFull means that a snapshot has run out of space since the periodic job that
	// purges and measures the disk last ran.
	snapshotFoundFull bool
	// warnedAt is the free space at the last warning, plus one. 0 means no warning so far.
	warnedAt int64
}

// KeepReserve creates the reserve file, which sets disk space aside so that a full disk cannot
// stop an election. The file must exist before the first election. KeepReserve waits for the
// disk. An error is ignored here: if the disk is full, Check says so, and any other failure
// will also hit the next write.
func (s *Space) KeepReserve() { _ = s.h.opts.Store.KeepReserve(s.h.opts.Limits.Space.Reserve) }

// lowMark returns the free space below which space is low. It leaves room for a few more
// snapshots and their logs.
func (s *Space) lowMark() int64 { return s.h.opts.Limits.Space.Low + 4*s.h.tree.Stats().SnapshotSize }

func (s *Space) known() bool { return s.measured && s.measureErr == nil }

func (s *Space) low() bool { return s.known() && s.free < s.lowMark() }

func (s *Space) full() bool { return s.known() && s.free <= s.h.opts.Limits.Space.Reserve }

// NoteFree records a result of the store's FreeSpace. It logs a warning when space gets
// low, and again each time that the free space has halved.
func (s *Space) NoteFree(free int64, measureErr error) {
	s.measured, s.free, s.measureErr = true, free, measureErr
	switch {
	case measureErr != nil:
	case !s.low():
		s.warnedAt = 0
	case s.warnedAt != 0 && free+1 > s.warnedAt/2:
	case s.full():
		s.warnedAt = free + 1
		s.h.opts.Logger.Error("the disk is full, so this server is not ready; "+s.advice(), "freeBytes", free, "event", "disk")
	default:
		s.warnedAt = free + 1
		s.h.opts.Logger.Warn("the disk is filling, and writes stop when it is full; "+s.advice(), "freeMiB", free>>20, "event", "disk")
	}
}

// Check returns an error if the disk is full, or if its free space could not be measured.
// A full disk is reported even while writes still succeed in the log's preallocated space.
func (s *Space) Check() error {
	switch {
	case s.h.writer.diskFull || s.full():
		return fmt.Errorf("the disk is full; %s", s.advice())
	case s.measureErr != nil:
		return fmt.Errorf("cannot tell whether the disk has room: %w", s.measureErr)
	}
	return nil
}

func (s *Space) advice() string {
	if s.h.opts.PurgeInterval == 0 {
		return "free some space or run zooid purge, and set autopurge.purgeInterval=1"
	}
	return fmt.Sprintf("purging is on and keeps %d snapshots, so grow the volume, or give up the older ones with zooid purge --retain 1", s.h.opts.Retain)
}

// needsSnapshot reports whether a snapshot should be taken early, because the disk is small.
// A purge can only remove logs that are older than every snapshot that it retains. So
// without early snapshots, the logs would fill such a disk before any could be purged.
func (s *Space) needsSnapshot() bool {
	h := s.h
	if h.opts.PurgeInterval == 0 || !s.known() {
		return false
	}
	// The disk must hold Retain+2 logs at once: one for each retained snapshot, the one
	// before the oldest of those, and the one being written.
	share := s.free / int64(h.opts.Retain+2)
	return h.Snapshots.bytes > max(share, h.opts.Limits.Space.Reserve) && h.Snapshots.bytes > h.tree.Stats().SnapshotSize
}
