package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/tools/archive"
	"github.com/zooid/zooid/internal/tools/objects"
	"github.com/zooid/zooid/internal/tools/remote"
)

// standby keeps an archive of a million nodes under a load of writes. It then destroys the servers, and
// measures how long three new ones take to serve from the archive.
func standby(t *trial) ([]measurement, error) {
	d := t.shrink(dataset{1_000_000, 100})
	c, err := t.start(layout{voters: 3, admin: true, settings: map[string]string{"zooid.openAdmin": "true"}}, d)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "zooid-standby-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	measurements, err := t.followLoad(c, d, dir)
	if err != nil {
		return nil, err
	}
	for _, s := range c.Servers {
		s.Kill()
		if err := wipe(s); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	err = inParallel(len(c.Servers), func(i int) error {
		if out, code := c.Zooid("restore", dir, c.Servers[i].DataDir(), "--epoch", "1000"); code != 0 {
			return errors.New(out)
		}
		return nil
	})
	restored := time.Since(began)
	for _, s := range c.Servers {
		if err == nil {
			err = s.Start()
		}
	}
	if err == nil {
		_, err = c.AwaitLeader()
	}
	if err != nil {
		return nil, err
	}
	return append(measurements, measurement{"three restores at once, ms", ms(restored)}, measurement{"until all three serve, ms", ms(time.Since(began))}), d.await(c.Addrs())
}

// followLoad keeps an archive in dir while a load of writes runs, and returns the archive's lag.
func (t *trial) followLoad(c *cluster.Cluster, d dataset, dir string) ([]measurement, error) {
	admin, err := remote.At(c.Servers[0].SpareAddr(0), nil)
	if err != nil {
		return nil, err
	}
	follower := &archive.Follower{Servers: []remote.Admin{admin}, Store: objects.Directory(dir), Log: slog.New(slog.NewTextHandler(t.log, nil))}
	ctx, stop := context.WithCancel(t.ctx)
	defer stop()
	ended, lags := make(chan error, 1), make(chan []time.Duration, 1)
	go func() { ended <- follower.Run(ctx) }()
	if err := cluster.Await("the archive has begun", func() bool { _, known := follower.Lag(); return known }); err != nil {
		return nil, err
	}
	go func() {
		lag, _ := follower.Lag()
		all := []time.Duration{lag}
		for pace.Sleep(ctx, 10*time.Millisecond) {
			lag, _ = follower.Lag()
			all = append(all, lag)
		}
		lags <- all
	}()
	result, err := t.run(c.Addrs(), d, pipelined(0))
	stop()
	all := <-lags
	slices.Sort(all)
	if err := errors.Join(err, <-ended); err != nil {
		return nil, fmt.Errorf("following: %w", err)
	}
	return []measurement{{"writes" + perSecond, result.perSecond}, {"median lag, ms", ms(all[len(all)/2])}, {"longest lag, ms", ms(all[len(all)-1])}}, nil
}
