package history

import (
	"errors"
	"time"

	"github.com/zooid/zooid/internal/storage/store"
)

const (
	// upkeepInterval is the pause between two looks at the free space.
	upkeepInterval = time.Second
	// retryPurge is the pause after a purge has failed.
	retryPurge = 10 * time.Second
)

// upkeep is the background job that purges, keeps the reserve and measures the free space.
type upkeep struct {
	running bool
	// then, unless nil, starts a snapshot that waits for the background lane.
	then func()
	// next is when it runs again, and nextPurge when it purges with space to spare.
	next, nextPurge time.Duration
	// noPurgeBefore is set after a purge has failed.
	noPurgeBefore time.Duration
}

// purgeAtStart precedes the load, because the load and the election both write,
// and old files may have filled the disk.
func (h *History) purgeAtStart() {
	if h.opts.PurgeInterval > 0 {
		h.reportPurge(h.opts.Store.Purge(h.opts.Retain))
	}
}

// reportPurge returns false if the purge failed.
func (h *History) reportPurge(err error) bool {
	if err == nil || errors.Is(err, store.ErrInstallPending) {
		return true
	}
	// A store that is damaged refuses to purge, and the load has said why.
	if !h.lost {
		h.opts.Log.Error("a purge failed", "error", err)
	}
	return false
}

// upkeepIfDue needs neither a leader nor a log that moves. Only the purge by the
// clock waits while the tree is provisional, since a TRUNC may yet need old files.
func (h *History) upkeepIfDue() {
	u, o, now := &h.upkeep, &h.opts, h.opts.Clock.Now
	rewriting := h.queue.running && h.queue.jobs[0].alone
	if u.running || h.snapshots.writing || rewriting {
		return
	}
	mayPurge := o.PurgeInterval > 0 && now >= u.noPurgeBefore
	scheduled := mayPurge && now >= u.nextPurge && h.backgroundFree()
	if !scheduled && now < u.next {
		return
	}
	if scheduled {
		u.nextPurge = now + o.PurgeInterval
	}
	var (
		refused, low       = h.queue.full || h.space.refused, h.lowSpace()
		free               int64
		unknown, purgeFail error
	)
	u.running, h.space.refused = true, false
	o.Disk.Background(func() {
		free, unknown = o.Store.FreeSpace()
		if scheduled || mayPurge && (refused || unknown != nil || free < low) {
			purgeFail = o.Store.Purge(o.Retain)
		}
		h.KeepReserve()
		free, unknown = o.Store.FreeSpace()
	}, func() {
		u.running, u.next = false, o.Clock.Now+upkeepInterval
		if !h.reportPurge(purgeFail) {
			u.noPurgeBefore = o.Clock.Now + retryPurge
		}
		h.NoteFreeSpace(free, unknown)
		if then := u.then; then != nil {
			u.then = nil
			then()
		}
	})
}

// writeInBackground gives the background lane to a snapshot, once upkeep has left it.
func (h *History) writeInBackground(work func() error, done func(error)) {
	if h.upkeep.running {
		h.upkeep.then = func() { h.writeInBackground(work, done) }
		return
	}
	var err error
	h.snapshots.writing = true
	h.opts.Disk.Background(func() { err = work() }, func() {
		h.snapshots.writing = false
		h.space.refused = h.space.refused || errors.Is(err, store.ErrNoSpace)
		// On a small disk, the files that this snapshot supersedes must go at once.
		if h.space.refused || h.spaceIsLow() {
			h.upkeep.next = 0
		}
		done(err)
	})
}
