// Package history is one server's copy of the replicated history: the tree, the
// tail of txns not yet applied to it, and the order in which both reach the disk.
//
// Its methods belong to the replica's loop and never wait. Work on the store goes
// to a Disk, and its outcome comes back as a callback in that loop.
package history

import (
	"fmt"
	"log/slog"
	"sort"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// Limits bound what a History keeps in memory and leaves to replay, in bytes.
type Limits struct {
	// Recent is how much is kept after it is applied and durable, so that a
	// follower that is a little behind costs no disk read.
	Recent int
	// Unapplied is how much of a sync is held back from the tree.
	Unapplied int
	// Unwritten is how far the log may fall behind before input stops.
	Unwritten int
	// SnapshotFloor is the least weight of log that is worth a snapshot.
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
	Log    *slog.Logger
	Limits Limits
	Tree   tree.Options
	// TreeLock is held for writing around every change to the tree.
	TreeLock *sync.RWMutex

	// FS and MarkDir are where Distrust leaves its mark.
	FS      vfs.FS
	MarkDir string

	// Member is false for a standalone server, which has no epochs and no one to
	// repair it.
	Member bool
	// AutoCreate lets a member with no data vote.
	AutoCreate bool
	// SnapCount and SnapSize, unless 0, say after how many txns or bytes a
	// snapshot is due.
	SnapCount, SnapSize int64
	PurgeInterval       time.Duration
	Retain              int

	// Apply applies a txn to the tree. Replace says that clients must not go on
	// with what they saw, and gives the tree from now on. Both run under TreeLock.
	Apply   func(*txn.Txn)
	Replace func(*tree.Tree)
	// Fail reports a storage error after which the process must end.
	Fail func(error)
	// Appended, unless nil, lets a checker see each txn and the zxid before it.
	Appended func(prev txn.Zxid, payload []byte)
}

// A History is the tree and the txns around its zxid.
type History struct {
	opts Options
	tree *tree.Tree

	// entries are the txns that follow base. They include all that are not yet
	// applied, which start at next, and all that are not yet durable.
	base    txn.Zxid
	entries [][]byte
	next    int
	durable txn.Zxid
	// The bytes in entries: all, not yet applied, and not yet durable.
	size, unapplied, unwritten int

	// provisional means that the tree may hold txns that never commit.
	provisional bool
	// lost means that the data cannot be trusted until a leader replaces it.
	lost bool
	// damage is why, unless there never was any data. unloaded means that the files
	// hold a history that did not load.
	damage   error
	unloaded bool
	// astray means that a standalone server is using a member's directory.
	astray bool
	knowledge
	// The epochs as their files have them, or -1.
	accepted, current int64

	queue     queue
	snapshots snapshots
	upkeep    upkeep
	space     space
	decoded   txn.Txn
	diverging bool
	compared  int64
	stats     Stats
	digests   []Digest
}

// Tree returns the tree, which a Truncate or an Install may replace.
func (h *History) Tree() *tree.Tree { return h.tree }

// Applied returns the tree's zxid.
func (h *History) Applied() txn.Zxid { return h.tree.Zxid() }

// Durable returns the zxid up to which the history survives a power cut.
func (h *History) Durable() txn.Zxid { return h.durable }

// Last returns the end of the history.
func (h *History) Last() txn.Zxid { return h.before(len(h.entries)) }

// Lost reports whether this server must not vote, and needs a leader's snapshot.
func (h *History) Lost() bool { return h.lost }

// Congested reports whether the log is so far behind that no more should be added.
func (h *History) Congested() bool { return h.unwritten > h.opts.Limits.Unwritten }

func (h *History) before(i int) txn.Zxid {
	if i == 0 {
		return h.base
	}
	return txn.ZxidOf(h.entries[i-1])
}

// after returns the index of the first entry above z.
func (h *History) after(z txn.Zxid) int {
	return sort.Search(len(h.entries), func(i int) bool { return txn.ZxidOf(h.entries[i]) > z })
}

// Find returns the last point of the history at or below z, unless only the
// disk can tell.
func (h *History) Find(z txn.Zxid) (point txn.Zxid, ok bool) {
	return h.before(h.after(z)), z >= h.base
}

// Between returns the txns above from and up to to, all of which Find must
// know. The list is valid until the History changes.
func (h *History) Between(from, to txn.Zxid) [][]byte {
	if from < h.base {
		panic(fmt.Sprintf("history: txns after %v wanted, but kept only after %v", from, h.base))
	}
	return h.entries[h.after(from):h.after(max(from, to))]
}

// Since is store.Store.Since. Unlike the other methods, it is for any goroutine.
func (h *History) Since(from, to txn.Zxid, wantSnapshot bool) (*store.Catchup, error) {
	return h.opts.Store.Since(from, to, wantSnapshot)
}

// Pacer is Disk.Pacer, and also for any goroutine.
func (h *History) Pacer() func() { return h.opts.Disk.Pacer() }

// Append adds a well-formed txn, and keeps payload.
func (h *History) Append(payload []byte) {
	if z := txn.ZxidOf(payload); !z.Follows(h.Last()) {
		panic(fmt.Sprintf("history: %v appended after %v", z, h.Last()))
	}
	if h.astray && !h.strayed {
		// These txns take the zxids that the ensemble gives to others.
		h.strayed = true
		h.MarkConflict()
	}
	if h.opts.Appended != nil {
		h.opts.Appended(h.Last(), payload)
	}
	h.entries = append(h.entries, payload)
	h.lineage.Extend(payload)
	h.newest = max(h.newest, txn.TimeOf(payload))
	h.size += len(payload)
	h.unapplied += len(payload)
	h.unwritten += len(payload)
	h.log(payload)
}

// Commit applies the txns up to z, which no later leader can take back.
func (h *History) Commit(z txn.Zxid) {
	h.apply(z)
	if h.noteCommitted(z); h.Applied() <= z && !h.lost {
		h.provisional = false
	}
	h.snapshotIfDue()
}

// Spill applies the txns up to z before they are final, if there are too many
// to hold. It costs the clients their connections.
func (h *History) Spill(z txn.Zxid) {
	if h.unapplied <= h.opts.Limits.Unapplied {
		return
	}
	h.replace(h.tree)
	h.apply(z)
}

func (h *History) apply(z txn.Zxid) {
	// Readers get a turn after each batch.
	const batch = 256
	for end := h.after(z); h.next < end; {
		h.opts.TreeLock.Lock()
		for stop := min(end, h.next+batch); h.next < stop; h.next++ {
			h.applyOne(h.entries[h.next])
		}
		h.opts.TreeLock.Unlock()
	}
	h.trim()
}

func (h *History) applyOne(payload []byte) {
	x := &h.decoded
	if err := x.Decode(payload); err != nil {
		panic(fmt.Sprintf("history: %v", err))
	}
	h.opts.Apply(x)
	h.unapplied -= len(payload)
	h.snapshots.txns++
	h.snapshots.bytes += int64(len(payload))
	if !x.HasDigest {
		return
	}
	h.keepDigest(x.Zxid)
	differs := x.Digest != h.tree.Digest()
	if differs {
		h.stats.DigestMismatches++
		if !h.diverging {
			h.opts.Log.Error("the tree's digest differs from the leader's", "zxid", x.Zxid)
		}
	}
	h.diverging = differs
	h.compared++
}

// Agreement returns how many txns have had their digest compared with the tree's,
// and whether the last one differed.
func (h *History) Agreement() (compared int64, differs bool) { return h.compared, h.diverging }

func (h *History) trim() {
	for h.next > 0 && h.size-max(h.unapplied, h.unwritten) > h.opts.Limits.Recent {
		z := txn.ZxidOf(h.entries[0])
		if z > h.durable {
			return
		}
		h.size -= len(h.entries[0])
		h.base, h.entries[0] = z, nil
		h.entries, h.next = h.entries[1:], h.next-1
	}
}

// Tick starts the work that depends on time.
func (h *History) Tick() {
	h.noteIfIdle()
	h.snapshotIfDue()
	h.upkeepIfDue()
}

// Close frees the tree. No job of the Disk may be running.
func (h *History) Close() {
	h.opts.TreeLock.Lock()
	defer h.opts.TreeLock.Unlock()
	h.tree.Close()
}
