package test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const pressureBatch = 200

// A value of the type pressure is a set of clients that pipeline requests as fast as the
// servers answer. Unlike cluster.Ledger, it tolerates no disconnection: the test fails if any
// request fails, is lost or is applied twice.
type pressure struct {
	t      *testing.T
	writes []*atomic.Int64
	stop   func()
}

func startPressure(t *testing.T, servers []*cluster.Server, clientsEach int) *pressure {
	p := &pressure{t: t}
	var stopped atomic.Bool
	var clients sync.WaitGroup
	p.stop = func() {
		stopped.Store(true)
		clients.Wait()
	}
	for _, s := range slices.Repeat(servers, clientsEach) {
		c, writes := harness.Connect(t, s), new(atomic.Int64)
		path := c.OK(rawclient.Create("/pressure", nil, wire.Sequential)).Path()
		p.writes = append(p.writes, writes)
		t.Cleanup(p.stop) // Cleanups run in reverse, so the client stops before its connection closes.
		clients.Go(func() {
			for !stopped.Load() {
				if err := sendBatch(c.Conn, path, writes); err != nil {
					t.Errorf("a client of server %d: %v", s.ID, err)
					return
				}
			}
		})
	}
	return p
}

// sendBatch pipelines one batch of writes and reads. Each write expects the version that
// the previous write left.
func sendBatch(conn *rawclient.Conn, path string, writes *atomic.Int64) error {
	data, requests := []byte(strings.Repeat("x", 100)), []rawclient.Request{rawclient.Sync()}
	for i := range int64(pressureBatch) {
		requests = append(requests, rawclient.SetData(path, data, int32(writes.Load()+i)), get(path))
	}
	replies, err := conn.Do(requests...)
	if i := slices.IndexFunc(replies, func(f rawclient.Frame) bool { return f.Code != wire.OK }); i >= 0 {
		return fmt.Errorf("got the %v", replies[i])
	}
	if err == nil {
		writes.Add(pressureBatch)
	}
	return err
}

// awaitProgress waits until every client has had a whole new batch answered.
func (p *pressure) awaitProgress() {
	p.t.Helper()
	goals := map[*atomic.Int64]int64{}
	for _, writes := range p.writes {
		goals[writes] = writes.Load() + 2*pressureBatch
	}
	for writes, goal := range goals {
		harness.Eventually(p.t, "a client's writes are answered", func() bool { return writes.Load() >= goal || p.t.Failed() })
	}
}

func (p *pressure) total() (n int64) {
	for _, writes := range p.writes {
		n += writes.Load()
	}
	return n
}

// fill creates the znode `parent` and n children under it, with up to 1,000 children in each
// multi.
func fill(c *harness.Client, parent string, n int, mode wire.CreateMode) {
	c.T.Helper()
	c.OK(create(parent, ""))
	for made := 0; made < n; {
		var creates []rawclient.Request
		for ; made < n && len(creates) < 1000; made++ {
			creates = append(creates, rawclient.Create(fmt.Sprintf("%s/%050d", parent, made), nil, mode))
		}
		c.OK(rawclient.Multi(creates...))
	}
}

// forbidElections returns a function that fails the test if any of the servers has
// started an election since the call of forbidElections.
func forbidElections(t *testing.T, servers []*cluster.Server) func() {
	counts := func() (n []int64) {
		for _, s := range servers {
			n = append(n, harness.Metric(t, s, "zk_looking_count"))
		}
		return n
	}
	before := counts()
	return func() {
		t.Helper()
		if now := counts(); !slices.Equal(now, before) {
			t.Fatalf("the elections of %v went from %v to %v", servers, before, now)
		}
	}
}
