package admin

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// A statsSink formats the server's stats for one kind of output: mntr's flat keys, or Prometheus.
// The parameter `help` is a sentence that tells an operator what the metric means, and its unit.
type statsSink interface {
	gauge(name string, value any, help string)
	counter(name string, value int64, help string)
	// reasons reports a counter that is broken down by reason.
	reasons(name string, parts []Count, help string)
	// namespaces reports one value for each namespace, which is a child of the root with quotas.
	// The parameter `kind` is "gauge" or "counter".
	namespaces(name, kind string, list []replica.Namespace, value func(replica.Namespace) int64, help string)
	// summary reports a distribution of durations. The parameter `percentiles` is true for the
	// metrics for which Apache also reports high percentiles.
	summary(name string, d *metrics.Distribution, percentiles bool, help string)
}

// report passes every stat to the sink `out`. The four-letter word mntr, the HTTP command
// "monitor" and /metrics all call this method, so they show the same stats.
func (m *Monitor) report(s *status, out statsSink) {
	c, z, latency := &s.Clients, &s.Zab, s.latency()
	if !m.standalone() {
		// As in Apache, this is the number of voters, not the size of a majority.
		out.gauge("quorum_size", z.Membership.Voters(), "The number of voters in the ensemble, not the size of a majority.")
	}
	out.gauge("avg_latency", json.Number(fractionalMillis(latency.Mean())), "The mean time to answer a request since the start or srst, in ms.")
	out.gauge("min_latency", latency.Min.Milliseconds(), "The shortest time to answer a request since the start or srst, in ms.")
	out.gauge("max_latency", ceilMillis(latency.Max), "The longest time to answer a request since the start or srst, in ms.")
	out.gauge("packets_received", c.Received, "Packets received from clients since the start or srst.")
	out.gauge("packets_sent", c.Sent, "Packets sent to clients since the start or srst.")
	out.gauge("num_alive_connections", c.Connections, "Client connections that are open now.")
	out.gauge("outstanding_requests", c.Queued, "Requests that have been received and not yet answered.")
	out.gauge("znode_count", s.nodeCount(), "Nodes in the tree. As in Apache, the root counts twice.")
	out.gauge("watch_count", c.Watches, "Watches that this server's clients have set.")
	out.gauge("ephemerals_count", s.Tree.Ephemerals, "Ephemeral nodes in the tree, without containers and TTL nodes.")
	out.gauge("approximate_data_size", s.Tree.DataSize, "The size of all paths and data in the tree, in bytes.")
	out.gauge("uptime", time.Since(m.Started).Milliseconds(), "The time since the server started, in ms.")
	out.gauge("global_sessions", s.Tree.Sessions, "Sessions that the whole ensemble knows.")
	out.gauge("local_sessions", s.LocalSessions, "Sessions that only this server knows.")
	out.gauge("auth_failed_count", c.AuthFailures, "Clients that failed to authenticate, or lacked a required identity.")
	reportFiles(out)
	if s.isLeader() {
		out.gauge("learners", z.Learners, "Followers and observers that are connected to this leader.")
		out.gauge("synced_followers", z.SyncedFollowers, "Voting followers that have caught up with this leader.")
		out.gauge("synced_non_voting_followers", z.SyncedNonVoters, "Followers that have caught up with this leader and have no vote.")
		out.gauge("synced_observers", z.SyncedObservers, "Observers that have caught up with this leader.")
		out.gauge("pending_syncs", z.PendingSyncs, "Sync requests that wait on this leader.")
		out.gauge("leader_uptime", z.LeaderUptime.Milliseconds(), "The time for which this server has been the leader, in ms.")
		out.gauge("last_proposal_size", z.LastProposal, "The size of this leader's latest proposal in bytes, or -1 if there is none.")
		out.gauge("min_proposal_size", z.MinProposal, "The size of this leader's smallest proposal in bytes, or -1 if there is none.")
		out.gauge("max_proposal_size", z.MaxProposal, "The size of this leader's largest proposal in bytes, or -1 if there is none.")
	}
	reportCounters(s, out)
	m.reportQuotas(out)
	out.summary("fsynctime", &s.process.Fsync, false, "The time to write and sync one batch of the transaction log or one epoch file, in ms.")
	out.summary("snapshottime", &s.History.SnapshotTime, false, "The time to write a snapshot, in ms.")
	out.summary("dbinittime", &s.process.Load, false, "The time to load the data directory at the start, in ms.")
	out.summary("election_time", &z.ElectionTime, false, "The duration of a leader election, in ms.")
	out.summary("follower_sync_time", &z.SyncTime, false, "The time that this server took to catch up with a leader, in ms.")
	out.summary("readlatency", &c.Reads, true, "The time to answer a read, in ms.")
	out.summary("updatelatency", &c.Updates, true, "The time to answer a write, in ms.")
	out.summary("propagation_latency", &s.Propagation, true, "The time from the leader making a transaction to this server applying it, in ms.")
	out.summary("quorum_ack_latency", &z.QuorumAck, true, "The time from a proposal to its acknowledgement by a quorum, in ms.")
	m.reportOwn(s, out)
}

func reportCounters(s *status, out statsSink) {
	var dropped int64
	for _, closed := range s.process.Closed {
		dropped += closed.Count
	}
	out.counter("looking_count", s.Zab.Elections, "Times that this server has begun to look for a leader.")
	out.counter("proposal_count", s.Zab.Proposals, "Transactions that this server has proposed as leader.")
	out.counter("commit_count", s.Zab.QuorumAck.Count, "Transactions that this server has committed as leader.")
	out.counter("diff_count", s.Zab.DiffsSent, "Times that this server, as leader, has sent a member the transactions that it lacked.")
	out.counter("snap_count", s.Zab.SnapsSent, "Times that this server, as leader, has sent a member a whole snapshot.")
	out.counter("connection_request_count", s.Clients.Handshakes, "Requests of clients to open or resume a session.")
	out.counter("connection_rejected", s.process.Rejected, "Connections refused at maxClientCnxns, maxCnxns or the limit on file descriptors.")
	out.counter("connection_drop_count", dropped, "Connections that the server has refused or closed, for any reason.")
	out.counter("stale_sessions_expired", s.ExpiredSessions, "Sessions that expired because their clients were silent.")
	out.counter("digest_mismatches_count", s.History.DigestMismatches, "Times that the tree's digest differed from the one recorded with a transaction.")
	out.counter("unrecoverable_error_count", s.process.Failures, "Errors that end the server's process.")
	out.counter("bytes_received_count", s.Clients.BytesReceived, "Bytes received from clients since the start or srst.")
	out.counter("response_bytes", s.Clients.BytesSent, "Bytes sent to clients since the start or srst.")
}

// reportQuotas reports the quota metrics. It enters the event loop separately to read them, instead
// of getting them from m.status, so that the other commands do not pay for reading every quota.
func (m *Monitor) reportQuotas(out statsSink) {
	var list []replica.Namespace
	m.Turn(func() { list = m.Replica.Namespaces() })
	if len(list) == 0 {
		return
	}
	out.namespaces("quota_count_limit_per_namespace", "gauge", list, func(n replica.Namespace) int64 { return n.Limit.Count },
		"The number of nodes that the quotas in a namespace allow.")
	out.namespaces("quota_bytes_limit_per_namespace", "gauge", list, func(n replica.Namespace) int64 { return n.Limit.Bytes },
		"The bytes of data that the quotas in a namespace allow.")
	out.namespaces("quota_count_usage_per_namespace", "gauge", list, func(n replica.Namespace) int64 { return n.Used.Count },
		"The nodes that count against the quotas in a namespace.")
	out.namespaces("quota_bytes_usage_per_namespace", "gauge", list, func(n replica.Namespace) int64 { return n.Used.Bytes },
		"The bytes of data that count against the quotas in a namespace.")
	// As in Apache, a namespace has this counter only once one of its writes has been refused.
	list = slices.DeleteFunc(list, func(n replica.Namespace) bool { return n.Refused == 0 })
	out.namespaces("quota_exceeded_error_per_namespace", "counter", list, func(n replica.Namespace) int64 { return n.Refused },
		"Writes that were refused at a quota in a namespace.")
}

// reportOwn reports the metrics that Apache does not have. Their names start with zooid_.
// One line here adds a metric, with its help text, to mntr and to Prometheus.
func (m *Monitor) reportOwn(s *status, out statsSink) {
	number := map[bool]int{true: 1}
	out.gauge("zooid_ready", number[s.ready], "1 while /readyz passes, and otherwise 0.")
	out.gauge("zooid_draining", number[s.Draining], "1 from zooid drain until a restart or zooid drain --cancel.")
	out.gauge("zooid_limits", s.Limits, "The number of limits from zooid limit that are in force.")
	out.counter("zooid_slow_requests", s.Clients.Slow, "The requests that took at least zooid.slowRequest.")
	out.gauge("zooid_stays_out", number[s.Zab.StaysOut], "1 while the server refuses to join its ensemble and waits for an operator.")
	out.gauge("zooid_data_damaged", number[s.Damaged], "1 while the server waits for a leader to replace its damaged data.")
	out.gauge("zooid_disk_full", number[s.DiskFull], "1 while writes wait for disk space.")
	if free, err := m.FreeSpace(); err == nil {
		out.gauge("zooid_disk_free_bytes", free, "The free space on the data disk or the log disk, whichever has less.")
	}
	out.gauge("zooid_zxid_room", max(0, int64(replica.DefaultLimits().LastCounter)-int64(s.Zxid.Counter())), "How many more transactions fit in this epoch. At 0, the leader hands over.")
	out.gauge("zooid_sequence_room", s.extremes.SequenceRoom, "The fewest sequence numbers that any node has left for its children.")
	out.gauge("zooid_largest_child_list", s.extremes.Children, "The largest number of children of one node.")
	out.gauge("zooid_tree_memory_bytes", s.TreeMemory, "The size of the tree in memory.")
	out.gauge("zooid_memory_limit_bytes", m.Config.MemoryLimit, "The setting zooid.memoryLimit, or 0 if the tree has no limit.")
	out.counter("zooid_memory_limit_refusals", s.OverMemory, "Writes that this server, as leader, has refused at zooid.memoryLimit.")
	out.gauge("zooid_client_memory_bytes", s.Clients.Memory, "The size of the requests, replies and events that are held for clients.")
	reportSerialShare(s.process.Serial, out)
	out.counter("zooid_snapshots", s.History.Snapshots, "Snapshots that this server has written.")
	out.counter("zooid_diffs_received", s.Zab.Diffs, "Times that a leader has sent this server the transactions that it lacked.")
	out.counter("zooid_truncs_received", s.Zab.Truncs, "Times that a leader has made this server drop uncommitted transactions.")
	out.counter("zooid_snaps_received", s.Zab.Snaps, "Times that a leader has sent this server a whole snapshot.")
	out.counter("zooid_admin_denied", m.denied.Load(), "Snapshots and restores that were refused with status 401 or 403.")
	if m.Audit != nil {
		out.counter("zooid_audit_lines_lost", m.Audit.Dropped(), "Lines that were dropped from the audit log.")
	}
	var requests []Count
	for i, reason := range conn.RefusalReasons() {
		requests = append(requests, Count{reason, s.Clients.Refusals[i]})
	}
	out.reasons("zooid_refused_requests", requests, "Requests that the server has refused, by reason.")
	out.reasons("zooid_refused_connections", s.process.Closed, "Connections that the server has refused or closed, by reason.")
}

// reportSerialShare reports how much of the server's work only one core at a time can do.
func reportSerialShare(serial time.Duration, out statsSink) {
	out.counter("zooid_serial_microseconds", serial.Microseconds(), "The time for which the event loop has been held, which more cores cannot share.")
	if used, known := processorTime(); known {
		out.counter("zooid_processor_microseconds", used.Microseconds(), "The processor time that the whole process has used.")
		out.gauge("zooid_serial_share_percent", int64(100*serial/max(used, 1)), "The event loop's time as a share of the processor time, since the start.")
	}
}

func reportFiles(out statsSink) {
	if open, known := openDescriptors(); known {
		out.gauge("open_file_descriptor_count", open, "File descriptors that the process has open.")
	}
	if most, known := vfs.DescriptorLimit(); known {
		out.gauge("max_file_descriptor_count", most, "The most file descriptors that the process may have open.")
	}
}

// flatSink is the statsSink for mntr and the monitor command. It reports each number under its own key.
type flatSink func(key string, value any)

func (put flatSink) gauge(name string, value any, _ string)     { put(name, value) }
func (put flatSink) counter(name string, value int64, _ string) { put(name, value) }

func (put flatSink) reasons(name string, parts []Count, _ string) {
	for _, p := range parts {
		put(name+"_"+p.Reason, p.Count)
	}
}

func (put flatSink) namespaces(name, _ string, list []replica.Namespace, value func(replica.Namespace) int64, _ string) {
	for _, n := range list {
		put(n.Name+"_"+name, value(n))
	}
}

// summary reports whole milliseconds for everything but the average, as Apache does.
func (put flatSink) summary(name string, d *metrics.Distribution, percentiles bool, _ string) {
	put("avg_"+name, json.Number(fractionalMillis(d.Mean())))
	put("min_"+name, d.Min.Milliseconds())
	put("max_"+name, ceilMillis(d.Max))
	put("cnt_"+name, d.Count)
	put("sum_"+name, d.Total.Milliseconds())
	if percentiles {
		put("p50_"+name, d.Quantile(0.5).Milliseconds())
		put("p95_"+name, d.Quantile(0.95).Milliseconds())
		put("p99_"+name, d.Quantile(0.99).Milliseconds())
		put("p999_"+name, d.Quantile(0.999).Milliseconds())
	}
}

func (m *Monitor) flatten(s *status, put flatSink) {
	put("version", versionText)
	put("server_state", s.mode())
	if state := map[string]string{"leader": "leading", "follower": "following", "observer": "observing"}[s.mode()]; state != "" {
		put("peer_state", state+" - broadcast")
	}
	m.report(s, put)
}

func (m *Monitor) mntr(s *status) (b []byte) {
	m.flatten(s, func(key string, value any) {
		// ClickHouse parses this key as an integer.
		if key == "avg_latency" && m.Config.Keeper {
			value = s.latency().Mean().Milliseconds()
		}
		b = fmt.Appendf(b, "zk_%s\t%v\n", key, value)
	})
	// ClickHouse and its operator recognize a leader by this key, which Apache dropped in 3.6.
	if m.Config.Keeper && s.isLeader() {
		b = fmt.Appendf(b, "zk_followers\t%d\n", s.Zab.Learners-s.Zab.SyncedObservers)
	}
	return b
}
