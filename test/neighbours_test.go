package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestLargeReadsBehindTheWriteThatMadeThemLarge(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		c, value := harness.Connect(t, s), strings.Repeat("x", 1_000_000)
		c.OK(create("/a", ""))
		requests := slices.Concat([]rawclient.Request{set("/a", value)}, slices.Repeat([]rawclient.Request{get("/a")}, 100), []rawclient.Request{set("/a", "")})
		for i, reply := range c.Pipeline(requests...)[1:101] {
			if string(reply.Data()) != value {
				t.Fatalf("read %d has %d bytes", i, len(reply.Data()))
			}
		}
	})
}

func TestClientsThatDoNotReadLeaveOthersServed(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	quiet, deaf := harness.Connect(t, s), harness.Connect(t, s)
	quiet.OK(create("/large", strings.Repeat("x", 1_000_000)), create("/modest", strings.Repeat("x", 20_000)))
	reads := slices.Repeat([]rawclient.Request{get("/large")}, 100)
	harness.Check(t, deaf.Send(reads...))
	for range 50 {
		harness.Check(t, harness.Connect(t, s).Send(reads...))
	}
	quiet.OK(slices.Repeat([]rawclient.Request{get("/modest"), set("/large", strings.Repeat("y", 1_000_000))}, 20)...)
	if held := harness.Metric(t, s, "zk_zooid_client_memory_bytes"); held > 64<<20 {
		t.Errorf("clients hold %d bytes", held)
	}
	for range reads {
		data := harness.Must(deaf.Next()).Data()
		if len(data) != 1_000_000 || data[0] != data[len(data)-1] {
			t.Fatalf("a reply has %d bytes, or mixes two values", len(data))
		}
	}
}

func TestWatchersGetEveryEventOfAHugeSessionInOrder(t *testing.T) {
	t.Parallel()
	nodes := size(50_000)
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		owner := harness.Connect(t, s)
		fill(owner, "/members", nodes, wire.Ephemeral)
		var watchers []*harness.Client
		for range 40 {
			c := harness.Connect(t, s)
			c.OK(rawclient.AddWatch("/members", rawclient.RecursiveMode))
			watchers = append(watchers, c)
		}
		owner.OK(rawclient.CloseSession())
		// The events take 180 MB on the wire, so no watcher survives if each has its own copy.
		for _, c := range []*harness.Client{watchers[0], watchers[len(watchers)-1]} {
			for i := range nodes {
				if got := harness.Must(c.Next()).Event().Path; got != fmt.Sprintf("/members/%050d", i) {
					t.Fatalf("event %d is for %s", i, got)
				}
			}
		}
	})
}

func TestMemoryLimitRefusesGrowthAndAllowsTheRest(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, servers *cluster.Cluster, s *cluster.Server) {
		c, value := harness.Connect(t, s), strings.Repeat("x", 600_000)
		c.OK(create("/a", value))
		c.OK(create("/b", value))
		c.Want(wire.QuotaExceeded, create("/c", ""))
		c.Want(wire.QuotaExceeded, set("/a", value+"x"))
		c.OK(get("/a"), set("/a", value), rawclient.Delete("/b", rawclient.AnyVersion))
		harness.Connect(t, s).OK(create("/c", ""))
		leader := harness.AwaitLeader(t, servers)
		harness.AwaitLog(t, leader, "zooid.memoryLimit")
		if refused := harness.Metric(t, leader, "zk_zooid_memory_limit_refusals"); refused != 2 {
			t.Errorf("%d refusals are counted", refused)
		}
	}, "-Dzookeeper.zooid.memoryLimit=1m")
}
