package history

import "fmt"

// SpaceLimits say how much of the disk should stay free, in bytes.
type SpaceLimits struct {
	// Reserve is the size of the store's reserve. A disk with no more than that
	// free beside it counts as full.
	Reserve int64
	// Low is the least free space that starts no purge, with a small tree.
	Low int64
}

// space is what is known of the disk's free space.
type space struct {
	measured bool
	free     int64
	unknown  error // why the last measurement failed
	// refused means that a snapshot has found no room since the last upkeep.
	refused bool
	// warnedAt is one more than the free space at the last warning, or 0.
	warnedAt int64
}

// KeepReserve claims the store's reserve, which must exist before the first election.
// It waits for the disk. A failure shows as a full disk, or fails the next write too.
func (h *History) KeepReserve() { _ = h.opts.Store.KeepReserve(h.opts.Limits.Space.Reserve) }

// lowSpace leaves room for a few snapshots and their logs.
func (h *History) lowSpace() int64 { return h.opts.Limits.Space.Low + 4*h.tree.Stats().SnapshotSize }

func (h *History) spaceIsLow() bool { return h.space.known() && h.space.free < h.lowSpace() }

func (s *space) known() bool { return s.measured && s.unknown == nil }

func (h *History) spaceIsGone() bool {
	return h.space.known() && h.space.free <= h.opts.Limits.Space.Reserve
}

// NoteFreeSpace takes a result of the store's FreeSpace. It warns when space gets
// low, and again each time that it has halved.
func (h *History) NoteFreeSpace(free int64, unknown error) {
	s := &h.space
	s.measured, s.free, s.unknown = true, free, unknown
	switch {
	case unknown != nil:
	case !h.spaceIsLow():
		s.warnedAt = 0
	case s.warnedAt != 0 && free+1 > s.warnedAt/2:
	case h.spaceIsGone():
		s.warnedAt = free + 1
		h.opts.Log.Error("the disk is full, so this server is not ready; "+h.spaceAdvice(), "freeBytes", free)
	default:
		s.warnedAt = free + 1
		h.opts.Log.Warn("the disk is filling, and writes stop when it is full; "+h.spaceAdvice(), "freeMiB", free>>20)
	}
}

// CheckSpace returns an error if the disk is full, even while the log still has
// claimed space to write into, or if there is no telling.
func (h *History) CheckSpace() error {
	switch {
	case h.queue.full || h.spaceIsGone():
		return fmt.Errorf("the disk is full; %s", h.spaceAdvice())
	case h.space.unknown != nil:
		return fmt.Errorf("cannot tell whether the disk has room: %w", h.space.unknown)
	}
	return nil
}

func (h *History) spaceAdvice() string {
	if h.opts.PurgeInterval == 0 {
		return "free some space or run zooid purge, and set autopurge.purgeInterval=1"
	}
	return fmt.Sprintf("purging is on and keeps %d snapshots, so grow the volume, or give up the older ones with zooid purge --retain 1", h.opts.Retain)
}

// spaceWantsSnapshot reports whether the log has taken its share of a small disk.
// A purge can remove only logs that are older than all the snapshots it retains,
// so without early snapshots the logs would fill that disk first.
func (h *History) spaceWantsSnapshot() bool {
	if h.opts.PurgeInterval == 0 || !h.space.known() {
		return false
	}
	// A purge leaves a log for each snapshot, and the one before. One more is being written.
	share := h.space.free / int64(h.opts.Retain+2)
	return h.snapshots.bytes > max(share, h.opts.Limits.Space.Reserve) && h.snapshots.bytes > h.tree.Stats().SnapshotSize
}
