package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/tools/load"
)

const (
	failureCount = 5
	// samplesPerFailure is the time from one failure to the next, in throughput samples.
	// The failed servers are restarted halfway through this time.
	samplesPerFailure = 40
)

func failureNames() [failureCount]string {
	return [...]string{"a follower", "another", "the leader", "two followers", "the next leader"}
}

func timeline(t *trial) ([]measurement, error) {
	d := t.shrink(classic())
	c, err := t.start(layout{voters: 7}, d)
	if err == nil {
		err = t.warm(c.Addrs(), d)
	}
	if err != nil {
		return nil, err
	}
	clients, err := t.clients(c.ConnectString(), 30)
	if err != nil {
		return nil, err
	}
	before := sessionsOf(clients)
	work := &load.Load{Root: root, Nodes: d.nodes, Size: d.size, ReadPercent: 70, InFlight: 100}
	ctx, end := context.WithCancel(t.ctx)
	loaded := make(chan error, 1)
	go func() {
		_, err := work.Run(ctx, clients, 0)
		loaded <- err
	}()
	step := t.duration / 24
	rates, err := runFailures(c, work, step)
	end()
	if err := errors.Join(err, <-loaded); err != nil {
		return nil, err
	}
	if _, err := c.AwaitLeader(); err != nil {
		return nil, err
	}
	applied, err := d.applied(c.Addrs()[0])
	if sure := t.written + work.Written.Load(); err == nil && (applied < sure || applied > sure+work.Unknown.Load()) {
		err = fmt.Errorf("%d writes were applied, of %d acknowledged and %d unknown", applied, sure, work.Unknown.Load())
	}
	if !slices.Equal(before, sessionsOf(clients)) {
		err = errors.Join(err, errors.New("a session expired"))
	}

	measurements := []measurement{{"median" + perSecond, median(rates)}}
	for i, name := range failureNames() {
		at := samplesPerFailure/2 + i*samplesPerFailure
		usual, back := max(median(rates[at-samplesPerFailure/4:at]), median(rates)), 0
		for n, rate := range rates[at : at+samplesPerFailure/2] {
			if rate < usual/2 {
				back = n + 1
			}
		}
		measurements = append(measurements, measurement{"s below half after losing " + name, (step * time.Duration(back)).Seconds()})
	}
	measurements = append(measurements, measurement{"", step.Seconds()})
	for _, rate := range rates {
		measurements = append(measurements, measurement{"", rate})
	}
	return measurements, err
}

func sessionsOf(clients []*client.Client) (ids []int64) {
	for _, c := range clients {
		ids = append(ids, c.Status().Session)
	}
	return ids
}

// runFailures kills and restarts servers in the order of failureNames. It returns the
// throughput, in requests a second, of each sampling interval. The argument `step` is the
// length of an interval.
func runFailures(c *cluster.Cluster, work *load.Load, step time.Duration) ([]float64, error) {
	rates, sampled := make([]float64, samplesPerFailure/2+failureCount*samplesPerFailure), make(chan struct{})
	began := time.Now()
	await := func(sample int) { time.Sleep(time.Until(began.Add(time.Duration(sample) * step))) }
	go func() {
		defer close(sampled)
		last, at := work.Answered.Load(), began
		for i := range rates {
			await(i + 1)
			count, now := work.Answered.Load(), time.Now()
			rates[i], last, at = float64(count-last)/now.Sub(at).Seconds(), count, now
		}
	}()
	var victims []*cluster.Server
	for i := range failureCount {
		await(samplesPerFailure/2 + i*samplesPerFailure - 4)
		// If no server says that it leads, the ensemble is still recovering. Assume that the
		// server with the highest id will lead.
		leader := cmp.Or(findLeader(c.Servers, 4*step), c.Servers[len(c.Servers)-1])
		followers := slices.DeleteFunc(c.VotersBut(leader), func(s *cluster.Server) bool { return slices.Contains(victims, s) })
		victims = [failureCount][]*cluster.Server{followers[:1], followers[:1], {leader}, followers[:2], {leader}}[i]
		await(samplesPerFailure/2 + i*samplesPerFailure)
		for _, s := range victims {
			s.Kill()
		}
		await((i + 1) * samplesPerFailure)
		for _, s := range victims {
			if err := s.Start(); err != nil {
				return nil, err
			}
		}
	}
	<-sampled
	return rates, nil
}

// findLeader returns the leader, or nil if none is found within the given time. It asks
// all servers concurrently, because a server that is starting may answer late and would
// delay the next failure.
func findLeader(servers []*cluster.Server, patience time.Duration) *cluster.Server {
	found := make(chan *cluster.Server, len(servers))
	for _, s := range servers {
		go func() {
			if s.Leads() {
				found <- s
			}
		}()
	}
	select {
	case leader := <-found:
		return leader
	case <-time.After(patience):
		return nil
	}
}
