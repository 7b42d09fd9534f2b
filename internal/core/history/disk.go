package history

import (
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// A Disk runs work outside the loop, and then done inside it. Each of its two
// lanes is given one job at a time.
type Disk interface {
	// Ordered is for the log and the epochs, which writes wait for.
	Ordered(work, done func())
	// Unsynced is Ordered for work that syncs nothing, and so tells nothing of the disk's speed.
	Unsynced(work, done func())
	// Background is for snapshots and purges.
	Background(work, done func())
	// Pacer returns what one piece of bulk work calls between its steps, with no
	// lock held, to give way to writes. It is for any goroutine.
	Pacer() func()
}

const retryFullDisk = 250 * time.Millisecond

// A job is a batch of txns to log, or other work, or neither.
type job struct {
	batch [][]byte
	// begin, unless nil, runs in the loop just before work, when all earlier jobs are done.
	begin  func()
	work   func() error
	done   func()
	record recording
	// alone means that no background job may run beside it.
	alone bool
	// explained means that an error of work needs no more words to end the server with.
	explained bool
}

// queue holds the ordered jobs. One batch fills while the one before it syncs.
type queue struct {
	jobs    []*job
	running bool // the first job, or for good after a failure
	full    bool
	retryAt time.Duration
}

func (h *History) log(payload []byte) {
	q := &h.queue
	if n := len(q.jobs); n == 0 || q.jobs[n-1].batch == nil || n == 1 && q.running {
		q.jobs = append(q.jobs, &job{record: noted})
	}
	last := q.jobs[len(q.jobs)-1]
	last.batch = append(last.batch, payload)
}

func (h *History) enqueue(j *job) { h.queue.jobs = append(h.queue.jobs, j) }

// Flush starts the next job, if the disk is free.
func (h *History) Flush() {
	q := &h.queue
	for !q.running && len(q.jobs) > 0 && h.opts.Clock.Now >= q.retryAt {
		j := q.jobs[0]
		switch {
		case j.alone && (h.snapshots.running || h.upkeep.running):
			h.snapshots.cancelled.Store(true)
			return
		case j.batch == nil && j.work == nil && j.record == unrecorded:
			h.finish(nil)
			continue
		}
		h.start(j)
	}
}

func (h *History) start(j *job) {
	h.queue.running = true
	if j.begin != nil {
		j.begin()
	}
	run, record := h.opts.Disk.Ordered, h.recorder(j)
	if j.batch == nil && j.work == nil && j.record == noted {
		run = h.opts.Disk.Unsynced
	}
	var err error
	run(func() {
		if j.batch != nil {
			err = h.opts.Store.Append(j.batch)
		} else if j.work != nil {
			err = j.work()
		}
		if err == nil {
			err = record()
		}
	}, func() { h.finish(err) })
}

func (h *History) finish(err error) {
	q := &h.queue
	full := errors.Is(err, store.ErrNoSpace)
	if err != nil && !full {
		if !q.jobs[0].explained {
			err = fmt.Errorf("the disk failed, and a retry could hide a loss: %w", err)
		}
		h.opts.Fail(err)
		return
	}
	if full && !q.full {
		h.opts.Log.Error("the disk is full; writes wait until there is room; "+h.spaceAdvice(), "error", err)
	} else if q.full && !full {
		h.opts.Log.Info("the disk has room again")
	}
	q.running, q.full = false, full
	if full {
		q.retryAt = h.opts.Clock.Now + retryFullDisk
		return
	}
	j := q.jobs[0]
	q.jobs[0], q.jobs = nil, q.jobs[1:]
	if j.batch == nil {
		j.done()
		return
	}
	h.durable = txn.ZxidOf(j.batch[len(j.batch)-1])
	for _, payload := range j.batch {
		h.unwritten -= len(payload)
	}
	h.trim()
}

// Full reports whether writes are waiting for room.
func (h *History) Full() bool { return h.queue.full }

// InOrder runs other work that writes, after all that was asked of the log so far
// and before all that follows.
func (h *History) InOrder(work func() error, done func()) {
	h.enqueue(&job{done: done, explained: true, work: func() error {
		err := work()
		if vfs.IsNoSpace(err) {
			err = fmt.Errorf("%w: %w", store.ErrNoSpace, err)
		}
		return err
	}})
}
