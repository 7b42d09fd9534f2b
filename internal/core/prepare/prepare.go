// Package prepare turns write requests into txns, on the leader.
//
// A request is checked, ACLs included, against the tree plus all txns that have
// been proposed. So its txn holds an outcome that no replica has to check
// again. Every request yields exactly one txn, even if that txn only records an
// error. The caller assigns zxids, checks sessions, and proposes the txns.
package prepare

import (
	"bytes"
	"math"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Options are the settings that affect whether a write succeeds, and what its
// txn holds.
type Options struct {
	Policy        *acl.Policy
	ExtendedTypes bool
	Digests       bool
	EnforceQuota  bool
	// Warn, if not nil, receives warnings for the operator that an error code
	// cannot convey, such as an exceeded soft quota.
	Warn func(message string, attrs ...any)
	// OverQuota, if not nil, is called with the quota's path whenever a quota
	// refuses a write.
	OverQuota func(limited string)
	// MemoryLimit is the size of the tree in memory, in bytes, from which writes that would grow it
	// are refused. 0 means no limit.
	MemoryLimit int64
	// OverMemory, if not nil, is called whenever MemoryLimit refuses a write.
	OverMemory func()
	// MaxTxn is the largest txn that an Apache server with the same settings can read.
	MaxTxn int
	// Keeper turns on ClickHouse Keeper's writes, and protects its nodes of discovery.
	Keeper bool
}

// A Stamp is the zxid and the time that a txn will have.
type Stamp struct {
	Zxid txn.Zxid
	Time int64
}

// A Preparer prepares the txns of one leader's epoch. The caller must propose
// each encoded txn that a method returns before it asks for the next.
type Preparer struct {
	pending
	opts    Options
	txn     txn.Txn // the txn being built
	before  uint64  // the digest before that txn
	scratch []byte
	// sequence is the counter that a check of SequencePath has asked for, until a create of
	// the same multi uses it. It is 0 otherwise.
	sequence int32
	removed  removals
}

// New returns a Preparer for a tree that holds the whole history so far.
func New(t *tree.Tree, opts Options) *Preparer {
	p := &Preparer{opts: opts, pending: pending{
		tree: t, digest: t.Digest(),
		newest: map[string]*edit{}, closing: map[int64]bool{}, created: map[int64][]*edit{}, charged: map[string]tree.Usage{},
	}}
	if opts.Keeper {
		p.born = map[string][]*edit{}
	}
	return p
}

func (p *Preparer) warn(message string, attrs ...any) {
	if p.opts.Warn != nil {
		p.opts.Warn(message, attrs...)
	}
}

func (p *Preparer) begin(at Stamp, session int64, cxid int32) {
	p.txn = txn.Txn{
		Header:  txn.Header{Session: session, Cxid: cxid, Zxid: at.Zxid, Time: at.Time},
		Changes: p.txn.Changes[:0],
	}
	p.before, p.grown, p.sequence, p.removed = p.digest, 0, 0, removals{}
}

// finish encodes the txn being built, which is a multi or has exactly one
// change. If the txn failed, finish undoes its edits. A txn that exceeds MaxTxn
// is replaced by an error txn.
func (p *Preparer) finish(multi bool) []byte {
	x := &p.txn
	x.Type = wire.OpMulti
	if !multi {
		x.Type = x.Changes[0].Type
	}
	if x.Failed() {
		p.undo(x.Zxid, p.before)
	} else {
		x.Digest, x.HasDigest = p.digest, p.opts.Digests
	}
	p.scratch = x.Append(p.scratch[:0])
	if len(p.scratch) > p.opts.MaxTxn && x.Type != wire.OpError && x.Type != wire.OpCloseSession {
		p.scratch = nil
		return p.refuse(wire.BadArguments)
	}
	return bytes.Clone(p.scratch)
}

func (p *Preparer) single(c txn.Change) []byte {
	p.txn.Changes = append(p.txn.Changes[:0], c)
	return p.finish(false)
}

func (p *Preparer) refuse(code wire.Code) []byte {
	p.txn.HasDigest = false
	return p.single(refusal(code))
}

func refusal(code wire.Code) txn.Change { return txn.Change{Type: wire.OpError, Code: code} }

// Request returns the encoded txn for a client's request. sessionState is the
// result of checking the request's session: OK, SessionExpired or SessionMoved.
func (p *Preparer) Request(at Stamp, req *wire.Request, sessionState wire.Code) []byte {
	p.begin(at, req.Session, req.Cxid)
	r, dialect := wire.NewReader(req.Body), wire.DialectOf(req.Op, req.Body)
	switch {
	case sessionState == wire.SessionMoved:
		// Check for a moved session before anything else. The session's new
		// connection may be using the same cxid, and would mistake any other
		// outcome for the reply to its own request.
		return p.refuse(sessionState)
	case dialect == wire.Malformed, dialect == wire.Keeper && (!p.opts.Keeper || !req.Keeper):
		return p.refuse(wire.MarshallingError)
	case req.Op == wire.OpCreateSession:
		return p.single(txn.Change{Type: req.Op, Timeout: r.Int()})
	case req.Op == wire.OpCloseSession:
		return p.single(p.closeSession())
	case req.Op == wire.OpReconfig:
		return p.refuse(wire.ReconfigDisabled)
	case req.Op == wire.OpMulti:
		return p.multi(&r, req.Identities, sessionState)
	}
	w := r.Write(req.Op)
	if r.Err() != nil {
		return p.refuse(wire.MarshallingError) // A peer has forwarded a read.
	}
	if dialect == wire.Keeper {
		return p.keeperRequest(&w, req.Identities, sessionState)
	}
	return p.single(p.write(&w, req.Identities, sessionState))
}

// Reconfig returns the encoded txn that sets /zookeeper/config to the given
// text. The parameter `verdict` is the result of the caller's own checks.
// Unless it is OK, the txn records that error.
func (p *Preparer) Reconfig(at Stamp, req *wire.Request, text string, verdict wire.Code) []byte {
	p.begin(at, req.Session, req.Cxid)
	path := []byte(tree.ConfigPath)
	var old node
	if verdict == wire.OK {
		old, verdict = p.access(path, wire.PermWrite, req.Identities)
	}
	if verdict != wire.OK {
		return p.refuse(verdict)
	}
	n := old
	n.Version, n.DataLength = -1, int32(len(text))
	p.put(path, at.Zxid, old, n)
	return p.single(txn.Change{Type: wire.OpReconfig, Path: path, Data: []byte(text), Version: -1})
}

func (p *Preparer) multi(r *wire.Reader, ids []wire.Identity, sessionState wire.Code) []byte {
	failed, aclBytes, entries := false, 0, *r
	for w, more := r.MultiWrite(); more; w, more = r.MultiWrite() {
		c := refusal(wire.RuntimeInconsistency)
		if !failed {
			if w.Op.IsCreate() {
				w.Op = multiCreateOp(&w)
			}
			c = p.write(&w, ids, sessionState)
			if failed = c.Type == wire.OpError; failed && p.removed.nodes > 0 {
				p.dropDescendants(entries)
			}
		}
		if c.Code == wire.MarshallingError {
			return p.refuse(c.Code)
		}
		// Check the size here, and not only later in p.finish. An "auth" ACL entry can
		// expand thousands of times over, so building the whole multi could exhaust
		// memory.
		aclBytes += len(c.ACL)
		if aclBytes > p.opts.MaxTxn {
			return p.refuse(wire.BadArguments)
		}
		p.txn.Changes = append(p.txn.Changes, c)
	}
	return p.finish(true)
}

// dropDescendants leaves one change in the txn for each of the given entries that has been prepared.
// The reply to a failed multi lists its changes one by one.
func (p *Preparer) dropDescendants(entries wire.Reader) {
	kept := p.txn.Changes[:0]
	for _, changes := range p.txn.Outcomes(entries) {
		kept = append(kept, changes[len(changes)-1])
	}
	p.txn.Changes = kept
}

// multiCreateOp returns the txn type for a create inside a multi. There the
// create mode decides the type, so a createTTL with a non-TTL mode becomes a
// plain create. The result is never create2, because Apache 3.8.0 stops halfway
// through a multi that contains a create2.
func multiCreateOp(w *wire.Write) wire.Op {
	switch {
	case w.Mode.IsTTL():
		return wire.OpCreateTTL
	case w.Mode == wire.Container:
		return wire.OpCreateContainer
	case w.Op == wire.OpCreate2, w.Op == wire.OpCreateTTL:
		return wire.OpCreate
	}
	return w.Op
}

// resumeCxid is the cxid of the error txn that records a session's move to a
// new connection. That txn also has the code OK, which no real error has.
const resumeCxid = math.MinInt32

// Resume returns the txn that records a session's move to a new connection.
// Apache sees it as an ordinary error txn. With session 0, the txn is a no-op.
func (p *Preparer) Resume(at Stamp, session int64) []byte {
	p.begin(at, session, resumeCxid)
	return p.refuse(wire.OK)
}

// IsResume reports whether x came from Resume.
func IsResume(x *txn.Txn) bool {
	return x.Type == wire.OpError && x.Cxid == resumeCxid && x.Changes[0].Code == wire.OK
}
