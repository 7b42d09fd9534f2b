package server

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/pace"
)

type diskJob struct {
	work, done func()
	// untimed keeps the job out of the figures on syncs.
	untimed bool
}

// disk is a history.Disk with one goroutine for each lane.
type disk struct {
	ordered, background chan diskJob
	// stop ends both lanes, and reports whether their jobs ended in time.
	stop func() bool
	// jobs counts the ordered ones.
	jobs atomic.Int64

	// These describe the ordered lane, and belong to the loop.
	times metrics.Distribution
	slow  int64
}

// newDisk takes a count of the waits for a descriptor, which are not the disk's fault.
func newDisk(turn func(func()), slow time.Duration, waits func() int64, log *slog.Logger) *disk {
	d := &disk{ordered: make(chan diskJob, 1), background: make(chan diskJob, 1)}
	var lanes sync.WaitGroup
	lanes.Go(func() {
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
				log.Warn("the disk is slow, and writes wait for it", "took", took.Round(time.Millisecond))
			}
			turn(func() {
				if d.times.Add(took, 1); wasSlow {
					d.slow++
				}
				job.done()
			})
		}
	})
	lanes.Go(func() {
		for job := range d.background {
			job.work()
			turn(job.done)
		}
	})
	d.stop = sync.OnceValue(func() bool {
		close(d.ordered)
		close(d.background)
		idle := make(chan struct{})
		go func() {
			lanes.Wait()
			close(idle)
		}()
		select {
		case <-idle:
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

// Pacer makes bulk work rest if the log was written in the last tenth of a second.
func (d *disk) Pacer() func() {
	seen, written := d.jobs.Load(), time.Time{}
	return pace.Bulk(func() bool {
		if jobs := d.jobs.Load(); jobs != seen {
			seen, written = jobs, time.Now()
		}
		return time.Since(written) < 100*time.Millisecond
	})
}
