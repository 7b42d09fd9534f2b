package history

import (
	"errors"
	"fmt"
	"sort"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// A Log is the end of the transaction log, kept in memory. It holds every txn that is not
// yet applied or not yet durable, and some recent ones before those. It implements zab.Log.
type Log struct {
	h *History

	// base is the zxid just before the first txn in memory.
	base txn.Zxid
	// entries are the encoded txns in memory, oldest first.
	entries [][]byte
	// next is the index of the first entry that has not been applied to the tree.
	next    int
	durable txn.Zxid

	size      int // The bytes in all entries.
	unapplied int // The bytes in the entries that are not applied yet.
	unwritten int // The bytes in the entries that are not durable yet.
}

// Last returns the zxid at the end of the log.
func (l *Log) Last() txn.Zxid { return l.zxidBefore(len(l.entries)) }

// Durable returns the zxid up to which the log survives a power cut.
func (l *Log) Durable() txn.Zxid { return l.durable }

// Congested reports whether so many txns wait for the disk that no more should be added.
func (l *Log) Congested() bool { return l.unwritten > l.h.opts.Limits.Unwritten }

// DiskFull reports whether writes are waiting for free space.
func (l *Log) DiskFull() bool { return l.h.writer.diskFull }

// Flush starts the next write, if the disk is free. The txns appended since the last
// write form one batch, which costs one fsync.
func (l *Log) Flush() { l.h.writer.flush() }

func (l *Log) zxidBefore(i int) txn.Zxid {
	if i == 0 {
		return l.base
	}
	return txn.ZxidOf(l.entries[i-1])
}

// indexAfter returns the index of the first entry whose zxid is above z.
func (l *Log) indexAfter(z txn.Zxid) int {
	return sort.Search(len(l.entries), func(i int) bool { return txn.ZxidOf(l.entries[i]) > z })
}

// Find returns the highest zxid in the log that is not above z. inMemory is false if z is
// older than the txns in memory, and the result then means nothing.
func (l *Log) Find(z txn.Zxid) (found txn.Zxid, inMemory bool) {
	return l.zxidBefore(l.indexAfter(z)), z >= l.base
}

// Between returns the txns whose zxids are above `from` and at most `to`. It requires
// that Find(from) reports inMemory. The list is valid until the log next changes.
func (l *Log) Between(from, to txn.Zxid) [][]byte {
	if from < l.base {
		panic(fmt.Sprintf("history: txns after %v wanted, but kept only after %v", from, l.base))
	}
	return l.entries[l.indexAfter(from):l.indexAfter(max(from, to))]
}

// Unapplied returns the txns up to z that have not been applied to the tree. The caller
// applies them in order, and calls History.NoteApplied after each. The list shares the log's
// memory, and NoteApplied may clear the entries that have been applied.
func (l *Log) Unapplied(z txn.Zxid) [][]byte { return l.entries[l.next:max(l.next, l.indexAfter(z))] }

// TooManyUnapplied reports whether the txns that wait to be applied exceed Limits.Unapplied.
func (l *Log) TooManyUnapplied() bool { return l.unapplied > l.h.opts.Limits.Unapplied }

// Append adds a txn to the log, and queues it for the disk. The txn must be well formed,
// and must follow the last one. The Log keeps payload, so the caller must not change it.
func (l *Log) Append(payload []byte) {
	if z := txn.ZxidOf(payload); !z.Follows(l.Last()) {
		panic(fmt.Sprintf("history: %v appended after %v", z, l.Last()))
	}
	l.h.Integrity.noteAppended(payload)
	if l.h.opts.Appended != nil {
		l.h.opts.Appended(l.Last(), payload)
	}
	l.entries = append(l.entries, payload)
	l.size += len(payload)
	l.unapplied += len(payload)
	l.unwritten += len(payload)
	l.h.writer.addToBatch(payload)
}

// advance counts the next entry as applied, and returns its size.
func (l *Log) advance() (size int) {
	size = len(l.entries[l.next])
	l.next++
	l.unapplied -= size
	l.trim()
	return size
}

// noteDurable counts a batch that has been written and fsynced.
func (l *Log) noteDurable(batch [][]byte) {
	l.durable = txn.ZxidOf(batch[len(batch)-1])
	for _, payload := range batch {
		l.unwritten -= len(payload)
	}
	l.trim()
}

// trim drops the oldest entries that are both applied and durable, down to Limits.Recent.
func (l *Log) trim() {
	for l.next > 0 && l.size-max(l.unapplied, l.unwritten) > l.h.opts.Limits.Recent {
		z := txn.ZxidOf(l.entries[0])
		if z > l.durable {
			return
		}
		l.size -= len(l.entries[0])
		l.base, l.entries[0] = z, nil
		l.entries, l.next = l.entries[1:], l.next-1
	}
}

// restartAt empties the log, for a tree at z that is entirely on disk.
func (l *Log) restartAt(z txn.Zxid) {
	l.base, l.durable, l.entries, l.next = z, z, nil, 0
	l.size, l.unapplied = 0, 0
}

// Truncate drops the txns above z, from memory and from the disk. If some of them have
// been applied, the tree is loaded again. Nothing may be appended until done is called.
// If ok is false, the log does not end at z, and only a leader's snapshot can repair it.
func (l *Log) Truncate(z txn.Zxid, done func(ok bool)) {
	h := l.h
	var (
		lowered    store.Progress
		reloaded   *tree.Tree
		loaded     store.Loaded
		impossible error
	)
	reload := z < h.tree.Zxid()
	work := func() error {
		// The progress file records how far the log has got, and a log that is shorter than that
		// is taken for damaged. So lower the record before truncating, in case of a crash between
		// the two steps.
		err := h.opts.Store.SaveProgress(lowered)
		if err == nil {
			err = h.opts.Store.Truncate(z)
		}
		if err == nil && reload {
			reloaded, loaded, err = h.load()
		}
		if damage := new(store.DamageError); errors.Is(err, store.ErrCannotTruncate) || errors.As(err, &damage) {
			impossible, err = err, nil
		}
		return err
	}
	known := &h.Integrity.known
	h.writer.enqueue(&job{exclusive: true, begin: func() { lowered = known.progressAt(z) }, work: work, done: func() {
		switch {
		case impossible != nil:
			h.Integrity.tolerate(impossible)
		case reload:
			h.restartFrom(reloaded, loaded)
			known.lineage, known.committed = loaded.Progress.Lineage, lowered.Committed
		default:
			l.dropAfter(z)
			known.lineage, known.committed = lowered.Lineage, lowered.Committed
		}
		done(impossible == nil && (l.Last() == z || z.Counter() == 0))
	}})
}

// dropAfter removes the entries above z from memory. None of them has been applied.
func (l *Log) dropAfter(z txn.Zxid) {
	keep := l.indexAfter(z)
	for _, payload := range l.entries[keep:] {
		l.size -= len(payload)
		l.unapplied -= len(payload)
	}
	clear(l.entries[keep:])
	l.entries = l.entries[:keep]
	l.durable = l.Last()
}

// InOrder runs the callback `work`, which writes some other file, in order with the log:
// after every txn appended so far is durable, and before any later one is written. If the
// disk is full, the callback is tried again. Any other error ends the server.
func (l *Log) InOrder(work func() error, done func()) {
	l.h.writer.enqueue(&job{done: done, plainError: true, work: func() error {
		err := work()
		if vfs.IsNoSpace(err) {
			err = fmt.Errorf("%w: %w", store.ErrNoSpace, err)
		}
		return err
	}})
}

// Checkpoint calls done once every txn appended so far is durable, and that has been durably
// recorded in the progress file. On a full disk, that file is left out of date instead.
func (l *Log) Checkpoint(done func()) { l.h.writer.enqueue(&job{progress: syncIfRoom, done: done}) }
