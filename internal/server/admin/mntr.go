package admin

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// A statsSink formats the server's stats for one kind of output: mntr's flat keys, or Prometheus.
type statsSink interface {
	gauge(name string, value any)
	counter(name string, value int64)
	// reasons reports a counter that is broken down by reason.
	reasons(name string, parts []Count)
	// namespaces reports one value for each namespace, which is a child of the root with quotas.
	// The parameter `kind` is "gauge" or "counter".
	namespaces(name, kind string, list []replica.Namespace, value func(replica.Namespace) int64)
	// summary reports a distribution of durations. The parameter `percentiles` is true for the
	// metrics for which Apache also reports high percentiles.
	summary(name string, d *metrics.Distribution, percentiles bool)
}

// report passes every stat to the sink `out`. The four-letter word mntr, the HTTP command
// "monitor" and /metrics all call this method, so they show the same stats.
func (m *Monitor) report(s *status, out statsSink) {
	c, z, latency := &s.Clients, &s.Zab, s.latency()
	if !m.standalone() {
		// As in Apache, this is the number of voters, not the size of a majority.
		out.gauge("quorum_size", z.Membership.Voters())
	}
	out.gauge("avg_latency", json.Number(fractionalMillis(latency.Mean())))
	out.gauge("min_latency", latency.Min.Milliseconds())
	out.gauge("max_latency", ceilMillis(latency.Max))
	out.gauge("packets_received", c.Received)
	out.gauge("packets_sent", c.Sent)
	out.gauge("num_alive_connections", c.Connections)
	out.gauge("outstanding_requests", c.Queued)
	out.gauge("znode_count", s.nodeCount())
	out.gauge("watch_count", c.Watches)
	out.gauge("ephemerals_count", s.Tree.Ephemerals)
	out.gauge("approximate_data_size", s.Tree.DataSize)
	out.gauge("uptime", time.Since(m.Started).Milliseconds())
	out.gauge("global_sessions", s.Tree.Sessions)
	out.gauge("local_sessions", s.LocalSessions)
	out.gauge("auth_failed_count", c.AuthFailures)
	reportFiles(out)
	if s.isLeader() {
		out.gauge("learners", z.Learners)
		out.gauge("synced_followers", z.SyncedFollowers)
		out.gauge("synced_non_voting_followers", z.SyncedNonVoters)
		out.gauge("synced_observers", z.SyncedObservers)
		out.gauge("pending_syncs", z.PendingSyncs)
		out.gauge("leader_uptime", z.LeaderUptime.Milliseconds())
		out.gauge("last_proposal_size", z.LastProposal)
		out.gauge("min_proposal_size", z.MinProposal)
		out.gauge("max_proposal_size", z.MaxProposal)
	}
	reportCounters(s, out)
	m.reportQuotas(out)
	out.summary("fsynctime", &s.process.Fsync, false)
	out.summary("snapshottime", &s.History.SnapshotTime, false)
	out.summary("dbinittime", &s.process.Load, false)
	out.summary("election_time", &z.ElectionTime, false)
	out.summary("follower_sync_time", &z.SyncTime, false)
	out.summary("readlatency", &c.Reads, true)
	out.summary("updatelatency", &c.Updates, true)
	out.summary("propagation_latency", &s.Propagation, true)
	out.summary("quorum_ack_latency", &z.QuorumAck, true)
	m.reportOwn(s, out)
}

func reportCounters(s *status, out statsSink) {
	var dropped int64
	for _, closed := range s.process.Closed {
		dropped += closed.Count
	}
	out.counter("looking_count", s.Zab.Elections)
	out.counter("proposal_count", s.Zab.Proposals)
	out.counter("commit_count", s.Zab.QuorumAck.Count)
	out.counter("diff_count", s.Zab.DiffsSent)
	out.counter("snap_count", s.Zab.SnapsSent)
	out.counter("connection_request_count", s.Clients.Handshakes)
	out.counter("connection_rejected", s.process.Rejected)
	out.counter("connection_drop_count", dropped)
	out.counter("stale_sessions_expired", s.ExpiredSessions)
	out.counter("digest_mismatches_count", s.History.DigestMismatches)
	out.counter("unrecoverable_error_count", s.process.Failures)
	out.counter("bytes_received_count", s.Clients.BytesReceived)
	out.counter("response_bytes", s.Clients.BytesSent)
}

// reportQuotas reports the quota metrics. It enters the event loop separately to read them, instead
// of getting them from m.status, so that the other commands do not pay for reading every quota.
func (m *Monitor) reportQuotas(out statsSink) {
	var list []replica.Namespace
	m.Turn(func() { list = m.Replica.Namespaces() })
	if len(list) == 0 {
		return
	}
	out.namespaces("quota_count_limit_per_namespace", "gauge", list, func(n replica.Namespace) int64 { return n.Limit.Count })
	out.namespaces("quota_bytes_limit_per_namespace", "gauge", list, func(n replica.Namespace) int64 { return n.Limit.Bytes })
	out.namespaces("quota_count_usage_per_namespace", "gauge", list, func(n replica.Namespace) int64 { return n.Used.Count })
	out.namespaces("quota_bytes_usage_per_namespace", "gauge", list, func(n replica.Namespace) int64 { return n.Used.Bytes })
	// As in Apache, a namespace has this counter only once one of its writes has been refused.
	list = slices.DeleteFunc(list, func(n replica.Namespace) bool { return n.Refused == 0 })
	out.namespaces("quota_exceeded_error_per_namespace", "counter", list, func(n replica.Namespace) int64 { return n.Refused })
}

// reportOwn reports the metrics that Apache does not have. Their names start with zooid_.
func (m *Monitor) reportOwn(s *status, out statsSink) {
	number := map[bool]int{true: 1}
	out.gauge("zooid_ready", number[s.ready])
	out.gauge("zooid_stays_out", number[s.Zab.StaysOut])
	out.gauge("zooid_data_damaged", number[s.Damaged])
	out.gauge("zooid_disk_full", number[s.DiskFull])
	if free, err := m.FreeSpace(); err == nil {
		out.gauge("zooid_disk_free_bytes", free)
	}
	out.gauge("zooid_zxid_room", max(0, int64(replica.DefaultLimits().LastCounter)-int64(s.Zxid.Counter())))
	out.gauge("zooid_sequence_room", s.extremes.SequenceRoom)
	out.gauge("zooid_largest_child_list", s.extremes.Children)
	out.gauge("zooid_tree_memory_bytes", s.TreeMemory)
	out.gauge("zooid_memory_limit_bytes", m.Config.MemoryLimit)
	out.counter("zooid_memory_limit_refusals", s.OverMemory)
	out.gauge("zooid_client_memory_bytes", s.Clients.Memory)
	reportSerialShare(s.process.Serial, out)
	out.counter("zooid_snapshots", s.History.Snapshots)
	out.counter("zooid_diffs_received", s.Zab.Diffs)
	out.counter("zooid_truncs_received", s.Zab.Truncs)
	out.counter("zooid_snaps_received", s.Zab.Snaps)
	out.counter("zooid_admin_denied", m.denied.Load())
	if m.Audit != nil {
		out.counter("zooid_audit_lines_lost", m.Audit.Dropped())
	}
	var requests []Count
	for i, reason := range conn.RefusalReasons() {
		requests = append(requests, Count{reason, s.Clients.Refusals[i]})
	}
	out.reasons("zooid_refused_requests", requests)
	out.reasons("zooid_refused_connections", s.process.Closed)
}

// reportSerialShare reports how much of the server's work only one core at a time can do.
func reportSerialShare(serial time.Duration, out statsSink) {
	out.counter("zooid_serial_microseconds", serial.Microseconds())
	if used, known := processorTime(); known {
		out.counter("zooid_processor_microseconds", used.Microseconds())
		out.gauge("zooid_serial_share_percent", int64(100*serial/max(used, 1)))
	}
}

func reportFiles(out statsSink) {
	if dir, err := os.Open("/dev/fd"); err == nil {
		defer dir.Close()
		if names, err := dir.Readdirnames(0); err == nil {
			// Do not count the descriptor of dir itself.
			out.gauge("open_file_descriptor_count", len(names)-1)
		}
	}
	if most, known := vfs.DescriptorLimit(); known {
		out.gauge("max_file_descriptor_count", most)
	}
}

// flatSink is the statsSink for mntr and the monitor command. It reports each number under its own key.
type flatSink func(key string, value any)

func (put flatSink) gauge(name string, value any)     { put(name, value) }
func (put flatSink) counter(name string, value int64) { put(name, value) }

func (put flatSink) reasons(name string, parts []Count) {
	for _, p := range parts {
		put(name+"_"+p.Reason, p.Count)
	}
}

func (put flatSink) namespaces(name, _ string, list []replica.Namespace, value func(replica.Namespace) int64) {
	for _, n := range list {
		put(n.Name+"_"+name, value(n))
	}
}

// summary reports whole milliseconds for everything but the average, as Apache does.
func (put flatSink) summary(name string, d *metrics.Distribution, percentiles bool) {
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
	m.flatten(s, func(key string, value any) { b = fmt.Appendf(b, "zk_%s\t%v\n", key, value) })
	return b
}
