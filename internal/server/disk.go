package server

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/metrics"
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

func newDisk(turn func(func()), slow time.Duration, log *slog.Logger) *disk {
	d := &disk{ordered: make(chan diskJob, 1), background: make(chan diskJob, 1)}
	var lanes sync.WaitGroup
	lanes.Go(func() {
		for job := range d.ordered {
			if job.untimed {
				job.work()
				turn(job.done)
				continue
			}
			began := time.Now()
			d.jobs.Add(1)
			job.work()
			took := time.Since(began)
			if took > slow {
				log.Warn("the disk is slow, and writes wait for it", "took", took.Round(time.Millisecond))
			}
			turn(func() {
				if d.times.Add(took, 1); took > slow {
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

const (
	spaceCheck = 10 * time.Second
	// lowSpace is the least free space that draws no warning, with a small tree.
	lowSpace = 2 << 30
)

// watchSpace warns while there is still room for a few snapshots and their logs,
// and again each time that room has halved.
func (s *server) watchSpace(ctx context.Context) {
	var warnedAt int64
	for alive := true; alive; alive = pace.Sleep(ctx, spaceCheck) {
		var needed int64
		s.turn(func() {
			t, _ := s.replica.Tree()
			needed = lowSpace + 4*t.Stats().SnapshotSize
		})
		free, err := s.replica.FreeSpace()
		switch {
		case err != nil || free >= needed:
			warnedAt = 0
		case warnedAt == 0 || free+1 < warnedAt/2:
			warnedAt = free + 1
			s.log.Warn("the disk is filling, and writes stop when it is full; free some space, or set autopurge.purgeInterval",
				"freeMiB", free>>20)
		}
	}
}
