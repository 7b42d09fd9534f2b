// Package history is one server's copy of the replicated history. It owns the tree and the
// txns that have not been applied to it yet, and decides in which order they reach the disk.
// It promises that a crash at any point leaves files that understate what the server had, and
// never overstate it.
//
// It does not decide what is committed, which is Zab's job, and it applies txns only while it
// loads the files. After that, the replica applies them. Unless a comment says otherwise, its
// methods must be called in the replica's event loop, and they never wait. Work on files goes
// to a Disk, and its outcome comes back as a callback in a later turn of that loop.
package history

import (
	"log/slog"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// Limits bound how much a History keeps in memory, and how much log it leaves for a restart to
// replay. They are in bytes.
type Limits struct {
	// Recent is how many bytes of txns stay in memory after they are applied and durable. A
	// follower that is only that far behind is synchronized without reading the disk.
	Recent int
	// Unapplied is how many bytes of txns a follower may hold back from its tree while it
	// synchronizes with a leader.
	Unapplied int
	// Unwritten is how many bytes of txns may wait for the disk before input is paused.
	Unwritten int
	// SnapshotFloor is the smallest log that is worth a snapshot, however small the tree is.
	SnapshotFloor int64
	Space         SpaceLimits
}

// DefaultLimits returns the limits of a real server.
func DefaultLimits() Limits {
	return Limits{Recent: 8 << 20, Unapplied: 64 << 20, Unwritten: 64 << 20, SnapshotFloor: 256 << 20,
		Space: SpaceLimits{Reserve: 1 << 20, Low: 2 << 30}}
}

// Options configure a History.
type Options struct {
	Store  *store.Store
	Disk   Disk
	Clock  *clock.Clock
	Logger *slog.Logger
	Limits Limits
	Tree   tree.Options
	// TreeLock is held for writing around every change to the tree.
	TreeLock *sync.RWMutex

	// FS and MarkerDir are the file system and the directory for the distrust marker, the file
	// that says that the history must not be used.
	FS        vfs.FS
	MarkerDir string

	// Member is true for a server of an ensemble. A standalone server has no epoch files,
	// and no leader that could repair its data.
	Member bool
	// AutoCreate is db.autocreate. If it is false, a member with no data may not lead, or help
	// to start a new ensemble.
	AutoCreate bool
	// SnapCount is the number of txns, and SnapSize the number of bytes of txns, after
	// which a snapshot is due. 0 means that the setting is not used.
	SnapCount, SnapSize int64
	// PurgeInterval is the time between purges. 0 turns purging off.
	PurgeInterval time.Duration
	// Retain is how many snapshots a purge keeps.
	Retain int

	// Replaced is called, with TreeLock held, whenever the tree stops being a continuation
	// of what clients have seen. Its argument is the tree to use from then on.
	Replaced func(*tree.Tree)
	// Fail reports a storage error after which the process must end.
	Fail func(error)
	// Appended, if it is not nil, is called with each new txn and the zxid before it.
	// The simulator's checker uses it.
	Appended func(prev txn.Zxid, payload []byte)
}

// A History is the tree, together with the parts that keep it on disk. Each part has one job.
type History struct {
	Log       Log
	Epochs    Epochs
	Integrity Integrity
	Snapshots Snapshots
	Space     Space
	Digests   Digests

	opts   Options
	writer writer
	upkeep upkeep
	stats  Stats

	tree *tree.Tree
	// provisional means that the tree may hold txns that will never commit, for example
	// because it was just loaded from disk or received from a leader.
	provisional bool
}

func newHistory(opts Options) *History {
	h := &History{opts: opts}
	h.Log.h, h.Integrity.h, h.Snapshots.h, h.Space.h, h.Digests.h, h.writer.h, h.upkeep.h = h, h, h, h, h, h, h
	h.Epochs = Epochs{h: h, accepted: -1, current: -1}
	return h
}

// Tree returns the tree. A truncation or an Install may replace it by another.
func (h *History) Tree() *tree.Tree { return h.tree }

// NoteApplied records that the replica has just applied x, the first of Log.Unapplied, to the tree.
func (h *History) NoteApplied(x *txn.Txn) {
	h.Snapshots.txns++
	h.Snapshots.bytes += int64(h.Log.advance())
	h.Digests.check(x)
}

// NoteCommitted records that the txns up to z have committed, so that no later leader can
// take them back. The replica has applied them already.
func (h *History) NoteCommitted(z txn.Zxid) {
	h.Integrity.noteCommitted(z)
	if h.tree.Zxid() <= z && !h.Integrity.lost {
		h.provisional = false
	}
	h.Snapshots.startIfDue()
}

// MakeProvisional prepares the tree for txns that may never commit. Clients must not see
// such txns, so it calls Options.Replaced. No snapshot is taken until NoteCommitted has
// reached the tree's zxid.
func (h *History) MakeProvisional() { h.replaceTree(h.tree) }

func (h *History) replaceTree(t *tree.Tree) {
	h.opts.TreeLock.Lock()
	defer h.opts.TreeLock.Unlock()
	h.opts.Replaced(t)
	if h.tree != nil && h.tree != t {
		h.tree.Close()
	}
	h.tree, h.provisional = t, true
}

// Stats are a History's counters.
type Stats struct {
	Snapshots, DigestMismatches int64
	SnapshotTime                metrics.Distribution
}

// Stats returns the counters.
func (h *History) Stats() Stats { return h.stats }

// Tick starts the disk work that has become due.
func (h *History) Tick() {
	h.Integrity.noteProgressIfIdle()
	h.Snapshots.startIfDue()
	h.upkeep.startIfDue()
}

// Close frees the tree. No job may be running on the Disk.
func (h *History) Close() {
	h.opts.TreeLock.Lock()
	defer h.opts.TreeLock.Unlock()
	h.tree.Close()
}
