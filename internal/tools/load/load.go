// Package load sends reads and writes to any ZooKeeper-compatible ensemble through the
// public client, and measures their throughput and latency. The caller opens the clients and
// creates the root node.
package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/zooid/zooid/client"

	"github.com/zooid/zooid/internal/pace"
)

// A Load describes a workload: a set of nodes, and the mix and rate of requests on them.
type Load struct {
	// Root is the path under which Populate creates the nodes.
	Root string
	// Nodes is the number of nodes, and Size is the number of bytes in each.
	Nodes, Size int
	ReadPercent int
	// InFlight is the most requests that each client may have awaiting replies.
	InFlight int
	// Rate, unless 0, is the total number of requests per second over all clients. A
	// request's latency is then measured from when it was scheduled, and not from when it
	// was sent, so a stall counts against every request that it delays.
	Rate int

	// Answered counts the requests that have succeeded so far.
	Answered atomic.Int64
	// Written counts the writes that have succeeded so far.
	Written atomic.Int64
	// Unknown counts the writes whose replies were lost, and which may have been applied.
	Unknown atomic.Int64
}

// A Result describes the measured part of a run.
type Result struct {
	Took time.Duration
	// Latency holds the latency of each successful request, in microseconds.
	Latency *hdrhistogram.Histogram
	// Interrupted counts the requests that failed because their connection or session ended.
	Interrupted int64
}

// NewHistogram returns a histogram for latencies from a microsecond to an hour, recorded in
// microseconds.
func NewHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, time.Hour.Microseconds(), 2) }

// Path returns the path of a node.
func (l *Load) Path(node int) string { return fmt.Sprintf("%s/%07d", l.Root, node) }

func (l *Load) value() []byte {
	data := make([]byte, l.Size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It cannot fail.
	return data
}

// Each starts an asynchronous call for each i from 0 to n-1, without waiting between them.
// Each call must report its result to the callback `done`. After a failure, no more calls
// are started. When all the started calls have reported, the first error is returned.
func Each(n int, call func(i int, done func(error))) error {
	var pending sync.WaitGroup
	var first atomic.Pointer[error]
	done := func(err error) {
		if err != nil {
			first.CompareAndSwap(nil, &err)
		}
		pending.Done()
	}
	for i := 0; i < n && first.Load() == nil; i++ {
		pending.Add(1)
		call(i, done)
	}
	pending.Wait()
	if first.Load() != nil {
		return *first.Load()
	}
	return nil
}

// Populate creates the nodes under Root, which must exist.
func (l *Load) Populate(ctx context.Context, c *client.Client) error {
	data := l.value()
	return Each(l.Nodes, func(i int, done func(error)) {
		c.CreateAsync(ctx, l.Path(i), data, func(_ string, _ client.Stat, err error) { done(err) })
	})
}

// Remove deletes the load's nodes, skipping any that do not exist, and then deletes Root.
func (l *Load) Remove(ctx context.Context, c *client.Client) error {
	err := Each(l.Nodes, func(i int, done func(error)) {
		c.DeleteAsync(ctx, l.Path(i), client.AnyVersion, func(err error) {
			if errors.Is(err, client.ErrNoNode) {
				err = nil
			}
			done(err)
		})
	})
	if err != nil {
		return err
	}
	return c.Delete(ctx, l.Root, client.AnyVersion)
}

// drainTimeout is how long Run waits for outstanding replies after it has stopped sending.
const drainTimeout = 30 * time.Second

// Run makes requests until ctx ends, and measures those that are scheduled after the warmup.
// If a server refuses a request, Run stops and returns that error.
func (l *Load) Run(ctx context.Context, clients []*client.Client, warmup time.Duration) (Result, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	calls, abandon := context.WithCancel(context.Background())
	defer abandon()
	paths := make([]string, l.Nodes)
	for i := range paths {
		paths[i] = l.Path(i)
	}
	began := time.Now()
	workers := make([]*worker, len(clients))
	var running sync.WaitGroup
	for i, c := range clients {
		w := &worker{Load: l, client: c, paths: paths, from: began.Add(warmup), latency: NewHistogram(), stop: stop}
		workers[i] = w
		running.Go(func() { w.run(ctx, calls, began, i, len(clients)) })
	}
	<-ctx.Done()
	defer time.AfterFunc(drainTimeout, abandon).Stop()
	running.Wait()

	result := Result{Took: time.Since(began) - warmup, Latency: NewHistogram()}
	for _, w := range workers {
		if w.err != nil {
			return result, w.err
		}
		result.Latency.Merge(w.latency)
		result.Interrupted += w.interrupted
	}
	return result, nil
}

// A worker generates the requests of one client. Its latency, interrupted and err fields are
// written only by that client's callbacks, which run one at a time, so they need no lock.
type worker struct {
	*Load
	client *client.Client
	paths  []string
	from   time.Time
	stop   func()

	latency     *hdrhistogram.Histogram
	interrupted int64
	err         error
}

func (w *worker) run(ctx, calls context.Context, began time.Time, index, workers int) {
	random, data := rand.New(rand.NewPCG(uint64(index), 1)), w.value()
	window := make(chan struct{}, w.InFlight)
	var pending sync.WaitGroup
	defer pending.Wait()
	for n := index; ctx.Err() == nil; n += workers {
		var due time.Time
		if w.Rate > 0 {
			due = began.Add(time.Duration(float64(n) / float64(w.Rate) * float64(time.Second)))
			if wait := time.Until(due); wait > 0 && !pace.Sleep(ctx, wait) {
				return
			}
		}
		window <- struct{}{}
		if w.Rate == 0 {
			due = time.Now()
		}
		write := random.IntN(100) >= w.ReadPercent
		done := func(err error) {
			w.count(due, write, err)
			<-window
			pending.Done()
		}
		pending.Add(1)
		if path := w.paths[random.IntN(len(w.paths))]; write {
			w.client.SetAsync(calls, path, data, client.AnyVersion, func(_ client.Stat, err error) { done(err) })
		} else {
			w.client.GetAsync(calls, path, func(_ []byte, _ client.Stat, err error) { done(err) })
		}
	}
}

func (w *worker) count(due time.Time, write bool, err error) {
	switch {
	case err == nil:
		w.Answered.Add(1)
		if write {
			w.Written.Add(1)
		}
		if !due.Before(w.from) {
			_ = w.latency.RecordValue(min(time.Since(due), time.Hour).Microseconds()) // cannot fail: the value is capped
		}
	case errors.Is(err, client.ErrConnectionLost), errors.Is(err, client.ErrSessionExpired), errors.Is(err, context.Canceled):
		w.interrupted++
		if errors.Is(err, client.ErrOutcomeUnknown) {
			w.Unknown.Add(1)
		}
	case w.err == nil:
		w.err = err
		w.stop()
	}
}
