package conn

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/slow"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// connStats are what a connection records for monitoring. The Conn's lock guards them.
type connStats struct {
	secure  bool
	opened  time.Duration
	traffic Traffic
	// trafficAtReset is the value of the field traffic at the last ResetClients. The
	// connection's own report subtracts it.
	trafficAtReset Traffic
	last           Answer
	latency        metrics.Summary

	batch readBatch
	// uncollected holds the latencies of the batches until the event loop adds them to the
	// hub's totals. So timing a read writes to no memory that other connections use.
	uncollected metrics.Summary
}

// A readBatch is the reads that were answered on arrival, and whose replies Conn.Take has not yet
// handed out for writing. They are all timed as one, from `began` until Take, so that a read does
// not have to look at the clock.
type readBatch struct {
	size  int64
	began time.Duration
	// These describe the first read, in case the batch turns out slow.
	op   wire.Op
	path []byte
	// behindOutput means that earlier replies were still being written.
	behindOutput bool
}

// answered records a request as the connection's latest. Pings and other requests with
// a negative xid do not change the recorded xid, because their xids are fixed and not
// chosen by the client.
func (s *connStats) answered(req *request, zxid txn.Zxid) {
	s.last.Op, s.last.Zxid = req.op, zxid
	if req.xid >= 0 {
		s.last.Xid = req.xid
	}
}

// answeredAtOnce counts a read that was answered on arrival. Such reads are timed together, as
// one batch.
func (c *Conn) answeredAtOnce(req *request) {
	b := &c.stats.batch
	if b.size++; b.size == 1 {
		path := wire.LeadingPath(req.op, req.body)
		b.began, b.op, b.behindOutput = req.arrived, req.op, c.writing > 0
		b.path = append(b.path[:0], path[:min(len(path), slow.MaxPath)]...)
	}
}

// outputTaken counts output that has been taken for writing to the socket. It also stops
// timing the batch of reads whose replies are in that output.
func (s *connStats) outputTaken(size int, now time.Duration) {
	s.traffic.BytesSent += int64(size)
	if s.batch.size > 0 {
		s.last.At, s.last.Took = now, now-s.batch.began
		s.latency.Add(s.last.Took, s.batch.size)
		s.uncollected.Add(s.last.Took, s.batch.size)
		s.batch.size = 0
	}
}

// hubStats are the totals over all connections. Only the event loop may use the fields
// that are not atomic.
type hubStats struct {
	// closed is the traffic of the connections that have ended. ResetTotals subtracts the
	// grand total from it, so it can be negative.
	closed         Traffic
	handshakes     int64
	reads, updates metrics.Distribution
	refusals       [len(refusalCodes)]atomic.Int64
	authFailures   atomic.Int64
}

// dequeued times a request that has waited in a connection's queue, for both that
// connection's stats and the hub's.
func (h *hubStats) dequeued(s *connStats, req *request, zxid txn.Zxid, now time.Duration) {
	all := &h.reads
	if req.route.needsLeader() {
		all = &h.updates
	}
	s.answered(req, zxid)
	s.last.At, s.last.Took = now, now-req.arrived
	s.latency.Add(s.last.Took, 1)
	all.Add(s.last.Took, 1)
}

// collectReads moves the latencies of a connection's recent reads into the totals.
func (h *hubStats) collectReads(s *connStats) {
	if s.uncollected.Count > 0 {
		h.reads.Merge(s.uncollected)
		s.uncollected = metrics.Summary{}
	}
}

// addClosed adds the stats of a connection that has ended to the totals.
func (h *hubStats) addClosed(s *connStats) {
	h.collectReads(s)
	h.closed.add(s.traffic, 1)
}

// refusalCodes are the errors that are counted as refused requests: those that a
// permission, a setting or a malformed request causes. Errors that depend on the tree's
// content, such as NoNode, are part of an application's normal work, and are not counted.
var refusalCodes = [...]wire.Code{
	wire.NoAuth, wire.AuthFailed, wire.InvalidACL, wire.QuotaExceeded, wire.NotReadOnly, wire.EphemeralOnLocalSession, wire.AuthRequired,
	wire.SessionExpired, wire.SessionMoved, wire.ReconfigDisabled, wire.Unimplemented, wire.BadArguments, wire.MarshallingError,
}

// RefusalReasons returns the metric label for each element of Status.Refusals.
func RefusalReasons() [len(refusalCodes)]string {
	return [...]string{
		"no_auth", "auth_failed", "invalid_acl", "quota", "read_only", "local_session", "auth_required",
		"session_expired", "session_moved", "reconfig_disabled", "unimplemented", "bad_arguments", "malformed",
	}
}

// countRefusal counts a reply's code, if that is one of refusalCodes.
func (h *hubStats) countRefusal(code wire.Code) {
	if code == wire.OK {
		return
	}
	if i := slices.Index(refusalCodes[:], code); i >= 0 {
		h.refusals[i].Add(1)
	}
}
