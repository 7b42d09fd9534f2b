package replica

import (
	"fmt"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// An applier applies txns to the tree, and passes on their effects: events to the
// watchers, and the reply to the client that made the write. It implements zab.StateMachine.
type applier struct {
	r *Replica
	// current is the txn being applied. This field and the field stats are reused, so that
	// applying a txn allocates nothing.
	current txn.Txn
	// writer is the connection that waits for the current txn, or nil.
	writer *conn.Conn
	// stats collects the Stat of each node that the current txn creates or changes, for its reply.
	stats []wire.Stat
	// onEffect is the method value a.noteEffect, made once to save an allocation for each txn.
	onEffect func(*tree.Effect)
	auditor  Auditor
	// changesLimits means that the current txn has changed the operator's limits.
	changesLimits bool
}

func (a *applier) init(r *Replica) { a.r, a.onEffect = r, a.noteEffect }

func (a *applier) Commit(z txn.Zxid) {
	a.applyThrough(z)
	a.r.history.NoteCommitted(z)
}

// ApplyEarly applies the txns of a long synchronization with a leader before they are known to
// have committed, if there are too many to hold in memory. Clients must not see those txns, so
// all clients are disconnected.
func (a *applier) ApplyEarly(z txn.Zxid) {
	if h := a.r.history; h.Log.TooManyUnapplied() {
		h.MakeProvisional()
		a.applyThrough(z)
	}
}

// applyThrough applies the txns up to z. It releases the tree's lock after each batch, so
// that a long run of txns does not hold up reads.
func (a *applier) applyThrough(z txn.Zxid) {
	const batchTxns, batchBytes = 256, 256 << 10
	r := a.r
	for txns := r.history.Log.Unapplied(z); len(txns) > 0; {
		r.treeLock.Lock()
		for count, size := 0, 0; len(txns) > 0 && count < batchTxns && size < batchBytes; count, txns = count+1, txns[1:] {
			size += len(txns[0])
			mustDecode(&a.current, txns[0])
			a.apply(&a.current)
			r.history.NoteApplied(&a.current)
		}
		r.treeLock.Unlock()
	}
}

// mustDecode decodes a txn that was checked when it entered the log, or came from a leader.
func mustDecode(x *txn.Txn, payload []byte) {
	if err := x.Decode(payload); err != nil {
		panic(fmt.Sprintf("replica: %v", err))
	}
}

// apply applies one txn, with the tree locked. The events are sent while the tree changes and
// the reply afterwards, so a client that watches its own write gets the event first.
func (a *applier) apply(x *txn.Txn) {
	r := a.r
	if x.Type == wire.OpCreateSession {
		delete(r.locals, x.Session) // If the session was local, it has now become global.
	}
	if prepare.IsResume(x) {
		r.hub.CloseSession(x.Session) // The session is moving, so its old connection must end.
	}
	a.writer = r.hub.Awaiting(x, r.clock.Now)
	a.auditSessionEnd(x)

	a.stats = a.stats[:0]
	r.history.Tree().Apply(x, a.onEffect)
	r.hub.Applied(x)
	if a.changesLimits {
		a.changesLimits = false
		r.loadLimits(r.history.Tree())
	}

	if a.writer != nil {
		a.auditWrite(a.writer, x)
		r.noteOwnAuthor(a.writer, x)
		a.writer.Committed(x, a.stats, r.clock.Now)
		a.writer = nil
	}
	if x.Type == wire.OpCloseSession {
		r.hub.CloseSession(x.Session)
	}
	r.notePropagation(x)
	if r.leadership != nil {
		r.leadership.preparer.Applied(x.Zxid)
	}
}

// noteEffect is called by the tree for each node that the current txn changes.
func (a *applier) noteEffect(e *tree.Effect) {
	a.r.hub.FireWatches(a.current.Zxid, e)
	a.changesLimits = a.changesLimits || string(e.Path) == limit.Path
	if e.Op != wire.OpDelete && a.writer != nil {
		a.stats = append(a.stats, e.Stat)
	}
}

func (a *applier) Applied() txn.Zxid { return a.r.history.Tree().Zxid() }

func (a *applier) Digest() uint64 { return a.r.history.Tree().Digest() }

func (a *applier) DigestChecks() (compared int64, differs bool) { return a.r.history.Digests.Checks() }

func (a *applier) DigestIsPortable() bool { return a.r.history.Tree().HasOnlyASCIIPaths() }

// treeReplaced switches the connections to a tree that is not a continuation of the one
// that their clients have seen. It ends the local sessions too, because there is no telling
// which of them became global in the txns that this server has skipped.
func (r *Replica) treeReplaced(t *tree.Tree) {
	clear(r.locals)
	r.hub.SetTree(t)
	r.loadLimits(t)
}
