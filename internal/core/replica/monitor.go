package replica

import (
	"cmp"
	"iter"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// Stats are a Replica's own counters.
type Stats struct {
	ExpiredSessions int64
	// Propagation is from a txn's proposal, by the leader's clock, to its effect here.
	Propagation metrics.Distribution
}

func (r *Replica) notePropagation(x *txn.Txn) {
	if r.serving {
		r.stats.Propagation.Add(time.Duration(r.clock.UnixMs-x.Time)*time.Millisecond, 1)
	}
}

// Waiting is a reason not to be ready that every healthy server has at times. Any
// other error of Ready needs an operator, and makes zooid status fail.
type Waiting string

func (w Waiting) Error() string { return string(w) }

// Ready returns nil if this server is in a quorum, has caught up and holds a
// lease, or else why not.
func (r *Replica) Ready() error {
	switch obstacle := r.node.Obstacle(); {
	case r.stopping:
		return Waiting("this server is stopping")
	case r.history.CheckSpace() != nil:
		return r.history.CheckSpace()
	case obstacle != nil && (!r.serving || !r.hub.Leased(r.clock.Now)):
		return obstacle
	case r.readOnly:
		return Waiting("this server has no quorum, and is in read-only mode")
	case !r.serving:
		return Waiting("this server has no leader, or has not caught up with it")
	case !r.hub.Leased(r.clock.Now):
		return Waiting("this server has not heard from a quorum lately")
	}
	return nil
}

// Obstacle returns what would keep a server that has yet to start from voting, or nil.
// It waits for the disk.
func (r *Replica) Obstacle() error {
	r.history.NoteFreeSpace(r.store.FreeSpace())
	return cmp.Or(r.node.Obstacle(), r.history.CheckSpace())
}

// Hub returns the client connections.
func (r *Replica) Hub() *conn.Hub { return r.hub }

// Store returns the files. Unlike the other methods, it is for any goroutine.
func (r *Replica) Store() *store.Store { return r.store }

// Digests is history.History.Digests.
func (r *Replica) Digests() []history.Digest { return r.history.Digests() }

// Snapshot is history.History.Snapshot.
func (r *Replica) Snapshot(done func(txn.Zxid, error)) { r.history.Snapshot(done) }

// Expiries yields each session with the time, by the shell's clock, at which it
// expires unless it is heard from. Only a leader knows; elsewhere it is nil.
func (r *Replica) Expiries() iter.Seq2[int64, time.Duration] {
	if r.office == nil {
		return nil
	}
	return r.office.sessions.Expiries(r.clock.Now - r.clock.Awake)
}

// Restore makes t, which it takes over, the whole history of a standalone server
// that is Ready. newest is the highest zxid that t's own history is known to have had.
//
// The new history begins an epoch above both, so no zxid is used twice. Every
// session ends, since its client may have seen what t lacks.
func (r *Replica) Restore(t *tree.Tree, newest txn.Zxid, done func(txn.Zxid)) {
	start := txn.MakeZxid(max(r.history.Last(), r.zxid(), newest).Epoch()+1, 0)
	t.Restart(start)
	r.node.Restore(t, func() { done(start) })
}
