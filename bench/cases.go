package main

import "github.com/zooid/zooid/internal/testkit/cluster"

// A benchCase is one experiment of the benchmark. To add a case, list it in allCases.
type benchCase struct {
	name, about string
	contenders  []contender
	// The function `run` performs the experiment. Every call must return the same measurements
	// in the same order, because results are matched by position.
	run func(*trial) ([]measurement, error)
	// If `once` is true, the case runs a single time, whatever -runs says. It is set for cases
	// that take long, or that compute their own medians.
	once bool
	plot func(dir string, r results) error
}

// A measurement is one row of the result table. A measurement without a name is not
// printed, and serves only as data for a plot.
type measurement struct {
	name  string
	value float64
}

type results map[contender][]measurement

// classic returns the dataset that ZooKeeper's own published experiments use.
func classic() dataset { return dataset{nodes: 1000, size: 1024} }

func allCases() []benchCase {
	alone, asShipped, atBest := []contender{zooid}, []contender{zooid, apache}, []contender{zooid, tuned}
	small, large := dataset{1000, 100}, dataset{500_000, 100}
	kill := func(s *cluster.Server) error { s.Kill(); return nil }
	return []benchCase{
		{"ceilings", "what a server that only replies, and the disk, can do", alone, ceilings, false, nil},
		{"throughput", "3 servers, 1,000 nodes of 1 KiB, under several loads", everyone(), throughput, true, plotThroughput},
		{"top", "what zooid top costs in throughput", alone, topCost, true, nil},
		{"standby", "the lag of backup --follow, and a takeover from its archive, with a million nodes", alone, standby, true, nil},
		{"idle", "one server's start and its memory", asShipped, idle, false, nil},
		{"million", "one server with a million nodes of 100 bytes", asShipped, million, false, nil},
		{"watchers", "one server with 5,000 sessions that watch one node", asShipped, watchers(5000), false, nil},
		{"neighbours", "two quiet clients beside each of many unfriendly loads, on 1 and 3 servers", atBest, neighbours, true, nil},
		{"failover-kill", "kill -9 of the leader, 1,000 nodes", asShipped, failover(small, kill), true, nil},
		{"failover-kill-large", "kill -9 of the leader, 500,000 nodes", asShipped, failover(large, kill), true, nil},
		{"failover-stop", "SIGSTOP to the leader", asShipped, failover(small, (*cluster.Server).Pause), true, nil},
		{"failover-term", "SIGTERM to the leader", asShipped, failover(small, (*cluster.Server).Stop), true, nil},
		{"sweep", "throughput against the share of reads, for 3, 5, 7 and 9 servers", atBest, sweep, true, plotSweep},
		{"timeline", "throughput of 7 servers through five failures", atBest, timeline, true, plotTimeline},
		{"observers", "processor time for each request, with and without observers", alone, observers, true, nil},
		{"cores", "reads of one server on one core and on two", alone, cores, false, nil},
		{"client", "the Go client beside go-zookeeper/zk, on one connection", alone, clients, false, nil},
		{"nodes-1m", "a million nodes, a thousand to a parent", alone, nodes(1_000_000, 1000), true, nil},
		{"nodes-10m", "ten times that", alone, nodes(10_000_000, 1000), true, nil},
		{"children-1m", "one parent with a million children", alone, nodes(1_000_000, 1_000_000), true, nil},
		{"children-10m", "ten times that", alone, nodes(10_000_000, 10_000_000), true, nil},
		{"thinning", "memory after deleting 99 of every 100 of a million nodes", alone, thinning, true, nil},
		{"watches-1m", "a million watches", alone, watches(1_000_000), true, nil},
		{"watches-10m", "ten times that", alone, watches(10_000_000), true, nil},
		{"sessions-1k", "a thousand sessions that watch one node", alone, watchers(1000), true, nil},
		{"sessions-10k", "ten times that", alone, watchers(10_000), true, nil},
		{"snapshot", "write latency and memory while ten million nodes are written, and sent to a follower", alone, snapshots, true, nil},
		{"churn", "memory while sessions, nodes and watches come and go", alone, churn, true, nil},
	}
}
