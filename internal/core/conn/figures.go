package conn

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// figures are what a connection keeps only for monitoring, under its lock.
type figures struct {
	secure            bool
	opened            time.Duration
	bytesIn, bytesOut int64
	forgotten         Traffic // as of the last reset
	last              Answer
	latency           metrics.Summary

	// Requests that are answered at once are timed by the batch, from the Feed
	// that brought the first to the Take of their replies. So they cost no look
	// at the clock, and touch nothing that connections share.
	untaken      int64
	untakenSince time.Duration
	unreported   metrics.Summary
}

// hubFigures belong to the loop, except for refusals.
type hubFigures struct {
	gone           Traffic // of closed connections, less what a reset took away
	handshakes     int64
	reads, updates metrics.Distribution
	refusals       [len(refusalCodes)]atomic.Int64
	auditor        Auditor
}

// refusalCodes are the errors that a rule or a setting causes. Those that the
// tree's content causes, such as NoNode, are an application's daily business.
var refusalCodes = [...]wire.Code{
	wire.NoAuth, wire.AuthFailed, wire.InvalidACL, wire.QuotaExceeded, wire.NotReadOnly, wire.EphemeralOnLocalSession, wire.AuthRequired,
	wire.SessionExpired, wire.SessionMoved, wire.ReconfigDisabled, wire.Unimplemented, wire.BadArguments, wire.MarshallingError,
}

// RefusalReasons names the counts of Status.Refusals.
func RefusalReasons() [len(refusalCodes)]string {
	return [...]string{
		"no_auth", "auth_failed", "invalid_acl", "quota", "read_only", "local_session", "auth_required",
		"session_expired", "session_moved", "reconfig_disabled", "unimplemented", "bad_arguments", "malformed",
	}
}

func (f *hubFigures) countRefusal(code wire.Code) {
	if code == wire.OK {
		return
	}
	if i := slices.Index(refusalCodes[:], code); i >= 0 {
		f.refusals[i].Add(1)
	}
}

// answerCounted is answer, for a request that may be refused only then.
func (c *Conn) answerCounted(req *request) {
	const codeAt = 4 + 4 + 8 // after the length, the xid and the zxid
	start := len(c.out)
	c.noteRequest(req)
	if c.answer(req); len(c.out) >= start+codeAt+4 {
		c.hub.figures.countRefusal(wire.Code(binary.BigEndian.Uint32(c.out[start+codeAt:])))
	}
}

func (c *Conn) noteRequest(req *request) {
	last := &c.figures.last
	if last.Op, last.Zxid = req.op, c.hub.tree.Zxid(); req.xid >= 0 {
		last.Xid = req.xid
	}
}

func (c *Conn) answerAtOnce(req *request) {
	f := &c.figures
	if f.untaken++; f.untaken == 1 {
		f.untakenSince = req.arrived
	}
	c.answerCounted(req)
}

func (f *figures) taken(size int, now time.Duration) {
	f.bytesOut += int64(size)
	if f.untaken > 0 {
		f.last.At, f.last.Took = now, now-f.untakenSince
		f.latency.Add(f.last.Took, f.untaken)
		f.unreported.Add(f.last.Took, f.untaken)
		f.untaken = 0
	}
}

// noteDequeued times a request that had to wait for the loop.
func (c *Conn) noteDequeued(req *request, now time.Duration) {
	f, all := &c.figures, &c.hub.figures.reads
	if req.route > refused {
		all = &c.hub.figures.updates
	}
	c.noteRequest(req)
	f.last.At, f.last.Took = now, now-req.arrived
	f.latency.Add(f.last.Took, 1)
	all.Add(f.last.Took, 1)
}

// reportReads is for the loop.
func (c *Conn) reportReads() {
	if f := &c.figures; f.unreported.Count > 0 {
		c.hub.figures.reads.Merge(f.unreported)
		f.unreported = metrics.Summary{}
	}
}

// retire keeps the totals of a connection that has ended.
func (c *Conn) retire() {
	c.mu.Lock()
	defer c.unlock()
	c.reportReads()
	c.hub.figures.gone.add(c.traffic(), 1)
}

// An Auditor is told of changes in the loop. It must not wait, or keep its arguments.
type Auditor interface {
	// Write gives the outcome of a write of one of this server's clients.
	Write(client netip.Addr, req *wire.Request, outcome *txn.Txn)
	// Ended gives an ephemeral node that goes with its session.
	Ended(session int64, path []byte)
}

// Audit sets the Hub's Auditor.
func (h *Hub) Audit(a Auditor) { h.figures.auditor = a }

func (c *Conn) noteOutcome(req *request, x *txn.Txn) {
	f := &c.hub.figures
	for i := range x.Changes {
		f.countRefusal(x.Changes[i].Code)
	}
	switch req.op {
	case wire.OpCreateSession, wire.OpCloseSession, wire.OpSync:
	default:
		if f.auditor != nil {
			f.auditor.Write(c.addr.Addr(), &wire.Request{Session: x.Session, Op: req.op, Body: req.body, Identities: req.identities}, x)
		}
	}
}

// auditClose precedes the txn's effect on the tree.
func (h *Hub) auditClose(x *txn.Txn) {
	if x.Type != wire.OpCloseSession || h.figures.auditor == nil {
		return
	}
	var path []byte
	for n := range h.tree.Ephemerals(x.Session) {
		path = h.tree.AppendPath(path[:0], n)
		h.figures.auditor.Ended(x.Session, path)
	}
}
