package history

import (
	"errors"
	"time"

	"github.com/zooid/zooid/internal/storage/store"
)

const (
	// upkeepInterval is the pause between two measurements of the free space.
	upkeepInterval = time.Second
	// retryPurge is the pause after a purge has failed.
	retryPurge = 10 * time.Second
)

// upkeep is the periodic background job. It measures the free space, purges old files when a
// purge is due or space is low, and recreates the reserve file (disk space set aside for
// emergencies) if that was deleted to make room.
type upkeep struct {
	h       *History
	running bool
	// waitingSnapshot, if it is not nil, starts a snapshot that is waiting for this job to end.
	waitingSnapshot func()
	// nextRun is when the job runs again.
	nextRun time.Duration
	// nextPurge is when the job purges even if there is plenty of space.
	nextPurge time.Duration
	// noPurgeBefore is the earliest time for another try after a purge has failed.
	noPurgeBefore time.Duration
}

// purgeAtStart runs before the history is loaded. Loading and the first election both
// write files, which would fail if old files have filled the disk.
func (u *upkeep) purgeAtStart() {
	if o := &u.h.opts; o.PurgeInterval > 0 {
		u.reportPurge(o.Store.Purge(o.Retain))
	}
}

// reportPurge logs a purge's error, and returns false if the purge failed.
func (u *upkeep) reportPurge(err error) bool {
	if err == nil || errors.Is(err, store.ErrInstallPending) {
		return true
	}
	// A store whose load has failed refuses to purge, and the damage has been logged already.
	if !u.h.Integrity.lost {
		u.h.opts.Logger.Error("a purge failed", "error", err)
	}
	return false
}

// startIfDue starts the job if it is time. It needs no leader and no progress of the log, so
// that a server can free a full disk by itself. Only the scheduled purge waits while the tree
// may hold uncommitted txns, because a truncation may still need the old files.
func (u *upkeep) startIfDue() {
	h := u.h
	o, now := &h.opts, h.opts.Clock.Now
	replacingFiles := h.writer.running && h.writer.jobs[0].exclusive
	if u.running || h.Snapshots.writing || replacingFiles {
		return
	}
	mayPurge := o.PurgeInterval > 0 && now >= u.noPurgeBefore
	scheduled := mayPurge && now >= u.nextPurge && h.mayStartBackground()
	if !scheduled && now < u.nextRun {
		return
	}
	if scheduled {
		u.nextPurge = now + o.PurgeInterval
	}
	var (
		foundFull, low       = h.writer.diskFull || h.Space.snapshotFoundFull, h.Space.lowMark()
		free                 int64
		measureErr, purgeErr error
	)
	u.running, h.Space.snapshotFoundFull = true, false
	o.Disk.Background(func() {
		free, measureErr = o.Store.FreeSpace()
		if scheduled || mayPurge && (foundFull || measureErr != nil || free < low) {
			purgeErr = o.Store.Purge(o.Retain)
		}
		h.Space.KeepReserve()
		free, measureErr = o.Store.FreeSpace()
	}, func() {
		u.running, u.nextRun = false, o.Clock.Now+upkeepInterval
		if !u.reportPurge(purgeErr) {
			u.noPurgeBefore = o.Clock.Now + retryPurge
		}
		h.Space.NoteFree(free, measureErr)
		if start := u.waitingSnapshot; start != nil {
			u.waitingSnapshot = nil
			start()
		}
	})
}

// runSnapshot runs the callback `work`, which writes a snapshot, as a background job. Only
// one background job runs at a time, so it first waits for the upkeep job if that is
// running.
func (u *upkeep) runSnapshot(work func() error, done func(error)) {
	if u.running {
		u.waitingSnapshot = func() { u.runSnapshot(work, done) }
		return
	}
	h := u.h
	var err error
	h.Snapshots.writing = true
	h.opts.Disk.Background(func() { err = work() }, func() {
		h.Snapshots.writing = false
		h.Space.snapshotFoundFull = h.Space.snapshotFoundFull || errors.Is(err, store.ErrNoSpace)
		// If space is short, purge at once: the new snapshot has made older files needless.
		if h.Space.snapshotFoundFull || h.Space.low() {
			u.nextRun = 0
		}
		done(err)
	})
}
