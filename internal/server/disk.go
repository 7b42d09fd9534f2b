package server

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/pace"
)

// A diskJob is a pair of functions. The function `work` runs outside the event loop, and then
// the function `done` runs in the event loop.
type diskJob struct {
	work, done func()
	// untimed keeps the job out of the fsync stats, because the job makes no fsync.
	untimed bool
}

// disk implements history.Disk. It has two job queues, called lanes.
// The ordered lane writes the log and the epochs, and the background lane writes snapshots and
// purges.
type disk struct {
	ordered, background chan diskJob
	// stop shuts down both job queues, and reports whether their jobs finished within stopLimit.
	stop func() bool
	// idle is closed when, after stop, the last job has finished.
	idle chan struct{}
	// jobs counts the jobs that have been started from the queue `ordered`, apart from those marked
	// untimed. Pacer watches this count to detect writes to the log.
	jobs atomic.Int64

	// times holds the durations of the jobs from the queue `ordered`, apart from those marked
	// untimed. The field `slow` counts the jobs that took longer than the warning threshold. Both
	// fields may only be used in the event loop.
	times metrics.Distribution
	slow  int64
}

// newDisk starts the goroutines of the two job queues, ordered and background. An ordered job
// that takes longer than the duration `slow` is logged and counted. The exception is a job that
// had to wait for a file descriptor, which is not the disk's fault. The callback `waits` returns
// the total number of such waits so far.
func newDisk(turn func(func()), slow time.Duration, waits func() int64, log *slog.Logger) *disk {
	d := &disk{ordered: make(chan diskJob, 1), background: make(chan diskJob, 1), idle: make(chan struct{})}
	var lanes sync.WaitGroup
	runOrdered := func() {
		for job := range d.ordered {
			if job.untimed {
				job.work()
				turn(job.done)
				continue
			}
			began, waited := time.Now(), waits()
			d.jobs.Add(1)
			job.work()
			took := time.Since(began)
			wasSlow := took > slow && waits() == waited
			if wasSlow {
				log.Warn("the disk is slow, and writes wait for it", "took", took.Round(time.Millisecond), "event", "disk")
			}
			turn(func() {
				d.times.Add(took, 1)
				if wasSlow {
					d.slow++
				}
				job.done()
			})
		}
	}
	// The turn that ends one job starts the next, and then goes on to apply what has committed. With
	// a second goroutine, the disk does not sit idle for the rest of that turn. The History starts no
	// job before the previous one has ended, so the order is kept.
	lanes.Go(runOrdered)
	lanes.Go(runOrdered)
	lanes.Go(func() {
		for job := range d.background {
			job.work()
			turn(job.done)
		}
	})
	d.stop = sync.OnceValue(func() bool {
		close(d.ordered)
		close(d.background)
		go func() {
			lanes.Wait()
			close(d.idle)
		}()
		select {
		case <-d.idle:
			return true
		case <-time.After(stopLimit):
			return false
		}
	})
	return d
}

func (d *disk) Ordered(work, done func())    { d.ordered <- diskJob{work: work, done: done} }
func (d *disk) Unsynced(work, done func())   { d.ordered <- diskJob{work, done, true} }
func (d *disk) Background(work, done func()) { d.background <- diskJob{work: work, done: done} }

// Pacer returns a function for bulk work to call between its steps. The function sleeps if the
// log was written in the last tenth of a second, so that client writes get most of the disk.
func (d *disk) Pacer() func() {
	seen, written := d.jobs.Load(), time.Time{}
	return pace.Bulk(func() bool {
		if jobs := d.jobs.Load(); jobs != seen {
			seen, written = jobs, time.Now()
		}
		return time.Since(written) < 100*time.Millisecond
	})
}
