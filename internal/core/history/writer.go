package history

import (
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// A Disk runs work that may wait for files. Each method returns at once, runs the callback
// `work` outside the event loop, and then calls `done` in a later turn of that loop. A
// History runs at most one ordered job and one background job at a time.
type Disk interface {
	// Ordered runs a job that clients' writes wait for, such as a write to the log or to an
	// epoch file.
	Ordered(work, done func())
	// Unsynced runs an ordered job that makes no fsync. It is a separate method so that an
	// implementation can leave such jobs out of its fsync timings.
	Unsynced(work, done func())
	// Background runs a snapshot or a purge, alongside the ordered jobs.
	Background(work, done func())
	// Pacer returns a function for one long task, such as a snapshot, to call between its
	// steps. That function sleeps while clients are writing, so no lock may be held.
	// Pacer is safe to call from any goroutine.
	Pacer() func()
}

// retryFullDisk is the pause before a job that found the disk full is tried again.
const retryFullDisk = 250 * time.Millisecond

// A job is one step of the ordered disk work. It writes a batch of txns, or runs the function
// in its field `work`. A job with neither only waits: its callback `done` is called once all
// earlier jobs have finished.
type job struct {
	batch [][]byte
	// begin, if it is not nil, runs in the event loop just before the job starts.
	begin func()
	work  func() error
	// done runs in the event loop after the job has succeeded. A batch has none.
	done func()
	// progress says what to do, after the batch or the work, with the progress file, which
	// records how far the log has got.
	progress progressUpdate
	// exclusive means that the job replaces files, so no snapshot or purge may run meanwhile.
	exclusive bool
	// plainError means that an error from the function `work` is reported as it is, and not as a
	// disk failure.
	plainError bool
}

// A writer runs the ordered jobs one at a time. While one batch of txns is being written and
// fsynced, the next one fills, so that many writes share each fsync.
type writer struct {
	h    *History
	jobs []*job
	// running means that the Disk is running the first job. After a failure the field
	// stays true, so that nothing more is written.
	running bool
	// diskFull means that the first job found no space, and is tried again at retryAt.
	diskFull bool
	retryAt  time.Duration
}

// addToBatch adds a txn to the last job, if that is a batch that has not started.
func (w *writer) addToBatch(payload []byte) {
	if n := len(w.jobs); n == 0 || w.jobs[n-1].batch == nil || n == 1 && w.running {
		w.enqueue(&job{progress: writeUnsynced})
	}
	last := w.jobs[len(w.jobs)-1]
	last.batch = append(last.batch, payload)
}

func (w *writer) enqueue(j *job) { w.jobs = append(w.jobs, j) }

func (w *writer) flush() {
	h := w.h
	for !w.running && len(w.jobs) > 0 && h.opts.Clock.Now >= w.retryAt {
		j := w.jobs[0]
		switch {
		case j.exclusive && (h.Snapshots.running || h.upkeep.running):
			h.Snapshots.Cancel()
			return
		case j.batch == nil && j.work == nil && j.progress == noUpdate:
			w.finish(nil)
			continue
		}
		w.start(j)
	}
}

func (w *writer) start(j *job) {
	h := w.h
	w.running = true
	if j.begin != nil {
		j.begin()
	}
	durable := h.Log.durable
	if j.batch != nil {
		durable = txn.ZxidOf(j.batch[len(j.batch)-1])
	}
	run, updateProgress := h.opts.Disk.Ordered, h.Integrity.progressWriter(j.progress, durable)
	if j.batch == nil && j.work == nil && j.progress == writeUnsynced {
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
			err = updateProgress()
		}
	}, func() { w.finish(err) })
}

// finish handles the outcome of the first job. A full disk only pauses writes. Any other
// error ends the server: after a failed fsync the kernel may have dropped the data, and
// a second fsync could then report success.
func (w *writer) finish(err error) {
	h := w.h
	full := errors.Is(err, store.ErrNoSpace)
	if err != nil && !full {
		if !w.jobs[0].plainError {
			err = fmt.Errorf("the disk failed, and a retry could hide a loss: %w", err)
		}
		h.opts.Fail(err)
		return
	}
	if full && !w.diskFull {
		h.opts.Logger.Error("the disk is full; writes wait until there is room; "+h.Space.advice(), "error", err, "event", "disk")
	} else if w.diskFull && !full {
		h.opts.Logger.Info("the disk has room again", "event", "disk")
	}
	w.running, w.diskFull = false, full
	if full {
		w.retryAt = h.opts.Clock.Now + retryFullDisk
		return
	}
	j := w.jobs[0]
	w.jobs[0], w.jobs = nil, w.jobs[1:]
	if j.batch == nil {
		j.done()
	} else {
		h.Log.noteDurable(j.batch)
	}
}
