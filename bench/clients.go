package main

import (
	"context"
	"errors"
	"io"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/internal/tools/load"
)

// clients compares zooid's Go client with go-zookeeper/zk, by reading one znode of 100
// bytes over one connection. go-zookeeper has no asynchronous calls, so it needs a
// goroutine for each request in flight.
func clients(t *trial) ([]measurement, error) {
	const inFlight = 256
	c, err := t.start(layout{voters: 1}, dataset{1, 100})
	if err != nil {
		return nil, err
	}
	ours, err := t.clients(c.ConnectString(), 1)
	if err != nil {
		return nil, err
	}
	theirs, _, err := zk.Connect(c.Addrs(), sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	path, brief := nodePath(0), t.duration/3
	other, err1 := callRate(inFlight, brief, func() error { _, _, err := theirs.Get(path); return err })
	blocking, err2 := callRate(inFlight, brief, func() error { _, _, err := ours[0].Get(t.ctx, path); return err })
	ctx, cancel := context.WithTimeout(t.ctx, brief)
	defer cancel()
	reads := &load.Load{Root: root, Nodes: 1, ReadPercent: 100, InFlight: inFlight}
	result, err3 := reads.Run(ctx, ours, 0)
	return []measurement{
		{"go-zookeeper/zk" + perSecond, other}, {"client, blocking" + perSecond, blocking},
		{"client, asynchronous" + perSecond, float64(reads.Answered.Load()) / result.Took.Seconds()},
	}, errors.Join(err1, err2, err3)
}

func callRate(goroutines int, d time.Duration, call func() error) (float64, error) {
	var calls atomic.Int64
	var ended atomic.Bool
	var running sync.WaitGroup
	errs, began := make([]error, goroutines), time.Now()
	time.AfterFunc(d, func() { ended.Store(true) })
	for i := range errs {
		running.Go(func() {
			for ; errs[i] == nil && !ended.Load(); calls.Add(1) {
				errs[i] = call()
			}
		})
	}
	running.Wait()
	return float64(calls.Load()) / time.Since(began).Seconds(), errors.Join(errs...)
}
