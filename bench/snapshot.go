package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
	"github.com/zooid/zooid/internal/tools/load"
)

// snapshots measures how a snapshot affects write latency and the leader's memory.
// Clients of the leader write at half of their maximum rate during three phases: while
// the leader does nothing else, while it writes a snapshot to disk, and while it sends a
// snapshot to a follower.
func snapshots(t *trial) ([]measurement, error) {
	c, err := t.start(layout{voters: 3, each: func(s *cluster.Server, settings map[string]string) {
		settings["admin.enableServer"], settings["zooid.openAdmin"] = "true", "true"
		settings["admin.serverAddress"], settings["admin.serverPort"] = "127.0.0.1", strconv.Itoa(s.SparePort(0))
		// With this snapCount, a server never starts a snapshot by itself.
		settings["snapCount"] = "2000000000"
	}}, dataset{0, 100})
	if err != nil {
		return nil, err
	}
	leader, err := c.AwaitLeader()
	if err != nil {
		return nil, err
	}
	count, data := t.scaled(10_000_000), dataset{size: 100}.value(0)
	_, err1 := pipeline(leader.Addr(), count, func(i int) rawclient.Request { return rawclient.Create(nodePath(i), data, wire.Persistent) })
	clients, err2 := t.clients(leader.Addr(), 4)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	writes := &load.Load{Root: root, Nodes: max(count/10, 1), Size: 100, InFlight: 250}
	during := func(work func() error) (load.Result, float64, error) {
		ctx, end := context.WithCancel(t.ctx)
		before, err := leader.Memory()
		peak, worked := before, make(chan error, 1)
		go func() { worked <- work() }()
		go func() {
			for ; len(worked) == 0; time.Sleep(50 * time.Millisecond) {
				now, _ := leader.Memory()
				peak = max(peak, now)
			}
			end()
		}()
		result, failed := writes.Run(ctx, clients, 0)
		<-ctx.Done()
		return result, 100 * float64(peak-before) / float64(before), errors.Join(err, failed, <-worked)
	}
	rest := func() error { time.Sleep(t.duration * 2 / 3); return nil }
	most, _, err := during(rest)
	if err != nil {
		return nil, err
	}
	writes.Rate = int(float64(most.Latency.TotalCount()) / most.Took.Seconds() / 2)
	measurements := []measurement{{"half load, writes/s", float64(writes.Rate)}}
	follower := c.VotersBut(leader)[0]
	for _, step := range []struct {
		name          string
		prepare, work func() error
	}{
		{"undisturbed", syncDisks, rest},
		{"writing", syncDisks, func() error { return takeSnapshot(leader) }},
		{"sending", func() error {
			follower.Kill()
			return errors.Join(wipe(follower), syncDisks())
		}, func() error {
			_, err := restart(follower)
			return err
		}},
	} {
		if err := step.prepare(); err != nil {
			return nil, err
		}
		result, growth, err := during(step.work)
		if err != nil {
			return nil, err
		}
		measurements = append(measurements, measurement{step.name + ", 99th percentile, ms", float64(result.Latency.ValueAtQuantile(99)) / 1000},
			measurement{step.name + ", leader's memory grows, %", growth}, measurement{step.name + ", s", result.Took.Seconds()})
	}
	return measurements, nil
}

func takeSnapshot(s *cluster.Server) error {
	reply, err := http.Get("http://" + s.SpareAddr(0) + "/commands/snapshot?streaming=false")
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the snapshot command answered %s: %s", reply.Status, body)
	}
	return err
}

// syncDisks flushes all pending disk writes, so that earlier work, such as the removal
// of gigabytes of files, does not slow the next measurement.
func syncDisks() error { return exec.Command("sync").Run() }
