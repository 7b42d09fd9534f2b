package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/testkit/cluster"
)

// run measures one load, after a short warm-up with the same load.
func (t *trial) run(addrs []string, d dataset, s shape) (loadResult, error) {
	return t.load(addrs, d, s, t.duration/4, t.duration)
}

func throughput(t *trial) ([]measurement, error) {
	d := t.shrink(classic())
	c, err := t.start(layout{voters: 3}, d)
	if err == nil {
		err = t.warm(c.Addrs(), d)
	}
	if err != nil {
		return nil, err
	}
	// All runs use the same servers, so the warm-up is needed only once.
	measurements, err := medians(t.runs, t.log, func() ([]measurement, error) { return t.eachLoad(c, d) })
	if err != nil {
		return nil, err
	}
	return measurements, d.audit(c.Addrs(), t.written)
}

func (t *trial) eachLoad(c *cluster.Cluster, d dataset) ([]measurement, error) {
	var measurements []measurement
	for _, l := range []struct {
		name string
		shape
	}{
		{"all reads", pipelined(100)}, {"90% reads", pipelined(90)}, {"70% reads", pipelined(70)}, {"all writes", pipelined(0)},
		{"120 blocking clients", shape{90, 120, 1}}, {"one blocking writer", shape{0, 1, 1}},
	} {
		if wanted, _ := path.Match(t.loads, l.name); !wanted {
			continue
		}
		leader, err := c.AwaitLeader()
		if err != nil {
			return nil, err
		}
		// The leader's address comes last, so a load with a single client always uses a
		// follower.
		servers := append(c.VotersBut(leader), leader)
		serialShares, err1 := t.measureSerialShares(servers[0], leader)
		result, err2 := t.run(addrsOf(servers), d, l.shape)
		shares, err3 := serialShares()
		if err := errors.Join(err1, err2, err3); err != nil {
			return nil, err
		}
		measurements = append(measurements, measurement{l.name + perSecond, result.perSecond})
		if l.readPercent == 90 {
			measurements = append(measurements, measurement{l.name + ", 99th percentile, ms", ms(result.p99)})
		}
		if l.shape == pipelined(90) {
			measurements = append(measurements,
				measurement{l.name + ", a follower's serial share, %", shares[0]}, measurement{l.name + ", the leader's serial share, %", shares[1]})
		}
	}
	return measurements, nil
}

// measureSerialShares returns a function that gives, for each server, the percentage of its
// processor time since this call for which it held its event loop. For Apache that is NaN.
func (t *trial) measureSerialShares(servers ...*cluster.Server) (func() ([]float64, error), error) {
	serial, total := make([]float64, len(servers)), make([]float64, len(servers))
	add := func(sign float64) (err error) {
		for i := 0; i < len(servers) && t.contender == zooid; i++ {
			held, err1 := servers[i].Metric("zk_zooid_serial_microseconds")
			used, err2 := servers[i].Metric("zk_zooid_processor_microseconds")
			serial[i], total[i], err = serial[i]+sign*float64(held), total[i]+sign*float64(used), errors.Join(err, err1, err2)
		}
		return err
	}
	return func() ([]float64, error) {
		err := add(1)
		for i := range serial {
			serial[i] *= 100 / total[i]
		}
		return serial, err
	}, add(-1)
}

const perSecond = ", requests/s"

func sweepSizes() []int  { return []int{3, 5, 7, 9} }
func sweepShares() []int { return []int{0, 25, 50, 75, 90, 100} }

func sweep(t *trial) ([]measurement, error) {
	var measurements []measurement
	d := t.shrink(classic())
	for _, voters := range sweepSizes() {
		c, err := t.start(layout{voters: voters}, d)
		if err != nil {
			return nil, err
		}
		leader, err := c.AwaitLeader()
		addrs := addrsOf(c.VotersBut(leader))
		if err == nil {
			err = t.warm(addrs, d)
		}
		for _, share := range sweepShares() {
			var result loadResult
			if err == nil {
				result, err = t.load(addrs, d, pipelined(share), t.duration/16, t.duration/4)
			}
			measurements = append(measurements, measurement{fmt.Sprintf("%d servers, %d%% reads%s", voters, share, perSecond), result.perSecond})
		}
		if err == nil {
			err = d.audit(addrs, t.written)
		}
		if err != nil {
			return nil, err
		}
	}
	return measurements, nil
}

// processorTime runs a load, and returns for each group of servers the CPU time that the
// group spent on each request, in microseconds.
func (t *trial) processorTime(addrs []string, d dataset, s shape, groups ...[]*cluster.Server) ([]float64, loadResult, error) {
	spent := make([]float64, len(groups))
	add := func(sign float64) (err error) {
		for i, group := range groups {
			total, failed := totalProcessorTime(group)
			spent[i], err = spent[i]+sign*float64(total.Microseconds()), errors.Join(err, failed)
		}
		return err
	}
	before := add(-1)
	result, err := t.run(addrs, d, s)
	if err = errors.Join(before, err, add(1)); err != nil {
		return nil, result, err
	}
	for i := range spent {
		spent[i] /= float64(result.answered)
	}
	return spent, result, nil
}

// observers measures the CPU time that voters and observers spend on each request. If
// the ensemble has observers, all clients connect to the observers.
func observers(t *trial) ([]measurement, error) {
	var measurements []measurement
	d := t.shrink(classic())
	for _, n := range []int{0, 2, 4} {
		c, err := t.start(layout{voters: 3, observers: n}, d)
		if err != nil {
			return nil, err
		}
		addrs := c.Addrs()
		if n > 0 {
			addrs = addrs[3:]
		}
		for i, what := range []string{"write", "read"} {
			spent, _, err := t.processorTime(addrs, d, pipelined(100*i), c.Servers[:3], c.Servers[3:])
			if err != nil {
				return nil, err
			}
			measurements = append(measurements, measurement{fmt.Sprintf("%d observers, µs of all voters for a %s", n, what), spent[0]})
			if n > 0 {
				measurements = append(measurements, measurement{fmt.Sprintf("%d observers, µs of all observers for a %s", n, what), spent[1]})
			}
		}
	}
	return measurements, nil
}

// cores measures the read throughput of one server with GOMAXPROCS set to 1 and to 2.
// The values are small, so that the load generator takes as little CPU time as possible
// from the server.
func cores(t *trial) ([]measurement, error) {
	defer os.Unsetenv("GOMAXPROCS")
	var measurements []measurement
	d := t.shrink(dataset{1000, 16})
	for _, n := range []string{"1", "2"} {
		if err := os.Setenv("GOMAXPROCS", n); err != nil {
			return nil, err
		}
		c, err := t.start(layout{voters: 1}, d)
		if err != nil {
			return nil, err
		}
		spent, result, err := t.processorTime(c.Addrs(), d, pipelined(100), c.Servers)
		if err != nil {
			return nil, err
		}
		measurements = append(measurements, measurement{"GOMAXPROCS=" + n + perSecond, result.perSecond}, measurement{"GOMAXPROCS=" + n + ", µs for a read", spent[0]})
	}
	return measurements, nil
}

func ceilings(t *trial) ([]measurement, error) {
	d := t.shrink(classic())
	echo, err := startEcho(d)
	if err != nil {
		return nil, err
	}
	defer echo.Close()
	addrs := []string{echo.Addr().String()}
	many, err1 := t.run(addrs, d, pipelined(100))
	blocking, err2 := t.run(addrs, d, shape{100, 120, 1})
	bytes, err3 := syncRate(t.duration)
	return []measurement{
		{"echo, pipelined" + perSecond, many.perSecond}, {"echo, blocking" + perSecond, blocking.perSecond}, {"disk, MB/s synced by three logs", mb(bytes)},
	}, errors.Join(err1, err2, err3)
}

// syncRate returns how many bytes a second the disk can make durable. Like the txn logs of
// three servers, three files are written at once into preallocated space. Each file is fsynced
// after every MiB.
func syncRate(d time.Duration) (int64, error) {
	dir, err := os.MkdirTemp("", "zooid-bench")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	block, began := dataset{size: 1 << 20}.value(0), time.Now()
	var total atomic.Int64
	var writers sync.WaitGroup
	errs := make([]error, 3)
	for i := range errs {
		writers.Go(func() {
			f, err := vfs.OS().Create(path.Join(dir, fmt.Sprint(i)))
			errs[i] = err
			if err != nil {
				return
			}
			defer f.Close()
			const claim = 64 << 20
			for at := int64(0); errs[i] == nil && time.Since(began) < d; at += int64(len(block)) {
				if at%claim == 0 {
					errs[i] = f.Allocate(at, claim)
				}
				n, err := f.WriteAt(block, at)
				errs[i] = errors.Join(errs[i], err, f.Sync())
				total.Add(int64(n))
			}
		})
	}
	writers.Wait()
	return int64(float64(total.Load()) / time.Since(began).Seconds()), errors.Join(errs...)
}
