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

// A sink takes the server's figures, for one form of output.
type sink interface {
	gauge(name string, value any)
	counter(name string, value int64)
	// reasons is a counter with a part for each reason.
	reasons(name string, parts []Count)
	// namespaces is a gauge or a counter, as kind says, with a part for each namespace.
	namespaces(name, kind string, list []replica.Namespace, value func(replica.Namespace) int64)
	// percentiles says whether Apache gives more than the median.
	summary(name string, d *metrics.Distribution, percentiles bool)
}

// report is the one list of figures behind mntr, the monitor command and /metrics.
func (m *Monitor) report(s *status, out sink) {
	c, z, latency := &s.Clients, &s.Zab, s.latency()
	if !m.standalone() {
		out.gauge("quorum_size", z.Membership.Voters()) // all of them, not a majority
	}
	out.gauge("avg_latency", json.Number(fractionalMillis(latency.Mean())))
	out.gauge("min_latency", latency.Min.Milliseconds())
	out.gauge("max_latency", ceilMillis(latency.Max))
	out.gauge("packets_received", c.Received)
	out.gauge("packets_sent", c.Sent)
	out.gauge("num_alive_connections", len(c.Clients))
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
	out.summary("fsynctime", &s.shell.Fsync, false)
	out.summary("snapshottime", &s.History.SnapshotTime, false)
	out.summary("dbinittime", &s.shell.Load, false)
	out.summary("election_time", &z.ElectionTime, false)
	out.summary("follower_sync_time", &z.SyncTime, false)
	out.summary("readlatency", &c.Reads, true)
	out.summary("updatelatency", &c.Updates, true)
	out.summary("propagation_latency", &s.Propagation, true)
	out.summary("quorum_ack_latency", &z.QuorumAck, true)
	m.reportOwn(s, out)
}

func reportCounters(s *status, out sink) {
	var dropped int64
	for _, closed := range s.shell.Closed {
		dropped += closed.Count
	}
	out.counter("looking_count", s.Zab.Elections)
	out.counter("proposal_count", s.Zab.Proposals)
	out.counter("commit_count", s.Zab.QuorumAck.Count)
	out.counter("diff_count", s.Zab.DiffsSent)
	out.counter("snap_count", s.Zab.SnapsSent)
	out.counter("connection_request_count", s.Clients.Handshakes)
	out.counter("connection_rejected", s.shell.Rejected)
	out.counter("connection_drop_count", dropped)
	out.counter("stale_sessions_expired", s.ExpiredSessions)
	out.counter("digest_mismatches_count", s.History.DigestMismatches)
	out.counter("unrecoverable_error_count", s.shell.Failures)
	out.counter("bytes_received_count", s.Clients.BytesReceived)
	out.counter("response_bytes", s.Clients.BytesSent)
}

// reportQuotas takes a turn of its own, so that other commands do not pay for reading every quota.
func (m *Monitor) reportQuotas(out sink) {
	var list []replica.Namespace
	if m.Turn(func() { list = m.Replica.Namespaces() }); len(list) == 0 {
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

// reportOwn adds what Apache does not have.
func (m *Monitor) reportOwn(s *status, out sink) {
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
	out.reasons("zooid_refused_connections", s.shell.Closed)
}

func reportFiles(out sink) {
	if dir, err := os.Open("/dev/fd"); err == nil {
		defer dir.Close()
		if names, err := dir.Readdirnames(0); err == nil {
			out.gauge("open_file_descriptor_count", len(names)-1) // less the one for dir
		}
	}
	if most, known := vfs.DescriptorLimit(); known {
		out.gauge("max_file_descriptor_count", most)
	}
}

// flat is the sink that gives every number a key of its own.
type flat func(key string, value any)

func (put flat) gauge(name string, value any)     { put(name, value) }
func (put flat) counter(name string, value int64) { put(name, value) }

func (put flat) reasons(name string, parts []Count) {
	for _, p := range parts {
		put(name+"_"+p.Reason, p.Count)
	}
}

func (put flat) namespaces(name, _ string, list []replica.Namespace, value func(replica.Namespace) int64) {
	for _, n := range list {
		put(n.Name+"_"+name, value(n))
	}
}

// summary gives whole numbers wherever Apache does.
func (put flat) summary(name string, d *metrics.Distribution, percentiles bool) {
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

func (m *Monitor) flatten(s *status, put flat) {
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
