package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/tools/load"
)

// A shape describes a load: the percentage of requests that are reads, the number of
// connections, and the number of requests in flight on each connection.
type shape struct{ readPercent, conns, inFlight int }

// pipelined returns the load of ZooKeeper's published experiments: 30 connections, each
// with 100 requests in flight.
func pipelined(readPercent int) shape { return shape{readPercent, 30, 100} }

type loadResult struct {
	perSecond float64
	p99       time.Duration
	// answered counts every answered request, including those of the warm-up.
	answered int64
}

// load runs a load against the servers. It keeps s.inFlight requests outstanding on
// every connection during the warm-up and the measured duration, and then waits for the
// remaining replies.
func (t *trial) load(addrs []string, d dataset, s shape, warmup, duration time.Duration) (loadResult, error) {
	var measuring atomic.Bool
	generators := make([]*generator, s.conns)
	for i := range generators {
		conn, err := connect(addrs[i%len(addrs)])
		if err != nil {
			return loadResult{}, err
		}
		defer conn.Close()
		generators[i] = newGenerator(conn.Socket(), d, s.readPercent, s.inFlight, uint64(i))
		generators[i].measuring = &measuring
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	failures := make(chan error, len(generators))
	var wg sync.WaitGroup
	for _, g := range generators {
		wg.Go(func() {
			if err := g.run(ctx); err != nil {
				failures <- fmt.Errorf("a connection to %v: %w", g.sock.RemoteAddr(), err)
				stop()
			}
		})
	}
	answeredAfter := func(wait time.Duration) (answered int64, at time.Time) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		for _, g := range generators {
			answered += g.answered.Load()
		}
		return answered, time.Now()
	}
	before, began := answeredAfter(warmup)
	measuring.Store(true)
	fmt.Fprintf(t.log, "measuring %+v\n", s)
	after, ended := answeredAfter(duration)
	stop()
	wg.Wait()
	if len(failures) > 0 {
		return loadResult{}, <-failures
	}

	result := loadResult{perSecond: float64(after-before) / ended.Sub(began).Seconds()}
	latency := load.NewHistogram()
	for _, g := range generators {
		t.written, result.answered = t.written+g.writes, result.answered+g.received
		latency.Merge(g.latency)
	}
	result.p99 = time.Duration(latency.ValueAtQuantile(99)) * time.Microsecond
	return result, nil
}
