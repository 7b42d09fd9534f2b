package replica

import (
	"cmp"
	"iter"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// Stats are a Replica's own counters.
type Stats struct {
	ExpiredSessions int64
	// OverMemory counts the writes that this server, as leader, has refused because of zooid.memoryLimit.
	OverMemory int64
	// Propagation is the time from a txn's proposal until it is applied here. It compares the
	// leader's wall clock with this server's.
	Propagation metrics.Distribution
}

func (r *Replica) notePropagation(x *txn.Txn) {
	if r.serving {
		r.stats.Propagation.Add(time.Duration(r.clock.UnixMs-x.Time)*time.Millisecond, 1)
	}
}

// Waiting is the type of error that Ready returns for a temporary state, such as an
// election. Any other error from Ready needs an operator, and makes zooid status fail.
type Waiting string

func (w Waiting) Error() string { return string(w) }

// Ready returns nil if this server is in a quorum, has caught up, and holds a serving lease
// (the right to answer clients). Otherwise it returns the reason why not.
func (r *Replica) Ready() error {
	switch obstacle := r.node.Obstacle(); {
	case r.stopping:
		return Waiting("this server is stopping")
	case r.history.Space.Check() != nil:
		return r.history.Space.Check()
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

// Obstacle returns what would keep this server from voting or serving, or nil. It is for a
// replica that has been opened but not started, as in zooid check, and it waits for the disk.
func (r *Replica) Obstacle() error {
	r.history.Space.NoteFree(r.store.FreeSpace())
	return cmp.Or(r.node.Obstacle(), r.history.Space.Check())
}

// Hub returns the client connections.
func (r *Replica) Hub() *conn.Hub { return r.hub }

// Store returns the server's files. It is safe to call from any goroutine.
func (r *Replica) Store() *store.Store { return r.store }

// Digests returns a sample of the tree's recent digests, oldest first.
func (r *Replica) Digests() []history.Digest { return r.history.Digests.Recent() }

// Snapshot starts a snapshot, and calls done when it is on disk or has failed.
func (r *Replica) Snapshot(done func(txn.Zxid, error)) { r.history.Snapshots.Take(done) }

// Expiries yields each session with the time, on the monotonic clock that Begin is given, at
// which it expires unless its client is heard from. Only a leader knows those times, so any
// other server returns nil.
func (r *Replica) Expiries() iter.Seq2[int64, time.Duration] {
	if r.leadership == nil {
		return nil
	}
	return r.leadership.sessions.Expiries(r.clock.Now - r.clock.Awake)
}

// FreeSpace measures the free space on the data's disk, in bytes. It waits for the disk, and
// is safe to call from any goroutine.
func (r *Replica) FreeSpace() (int64, error) { return r.store.FreeSpace() }

// NoteFreeSpace records a result of FreeSpace, so that the next Ready uses it in place of
// the last periodic measurement.
func (r *Replica) NoteFreeSpace(free int64, err error) { r.history.Space.NoteFree(free, err) }

// AdminOf returns the Env.Admin of a member of the ensemble, or "" if it has not announced one.
func (r *Replica) AdminOf(id int64) string { return r.node.AdminOf(id) }
