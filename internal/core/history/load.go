package history

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// A Builder is the store.Sink that makes a tree.
type Builder struct {
	Options tree.Options
	// Tree is what has been built, or nil. The caller closes it.
	Tree *tree.Tree
}

// Begin implements store.Sink.
func (b *Builder) Begin(zxid txn.Zxid, body io.Reader) error {
	b.Close()
	if body == nil {
		b.Tree = tree.New(b.Options)
		return nil
	}
	w := bodyWriter{loader: tree.NewLoader(b.Options, zxid)}
	defer w.loader.Close()
	if _, err := io.Copy(&w, body); err != nil {
		return err
	}
	if !w.done {
		return errors.New("the nodes end early")
	}
	b.Tree = w.loader.Tree()
	return nil
}

// Apply implements store.Sink.
func (b *Builder) Apply(x *txn.Txn) { b.Tree.Apply(x, nil) }

// Digest implements store.Sink.
func (b *Builder) Digest() uint64 { return b.Tree.Digest() }

// DigestIsPortable implements store.Sink.
func (b *Builder) DigestIsPortable() bool { return b.Tree.HasOnlyASCIIPaths() }

// Close frees the tree, if there is one.
func (b *Builder) Close() {
	if b.Tree != nil {
		b.Tree.Close()
		b.Tree = nil
	}
}

type bodyWriter struct {
	loader *tree.Loader
	done   bool
}

func (w *bodyWriter) Write(p []byte) (n int, err error) {
	if !w.done {
		n, w.done, err = w.loader.Load(p)
	}
	if err == nil && n < len(p) {
		err = errors.New("bytes follow the last node")
	}
	return n, err
}

// Open loads the store. It waits for the disk, and so precedes the loop.
func Open(opts Options) (*History, error) {
	h := &History{opts: opts, accepted: -1, current: -1}
	h.purgeAtStart()
	t, loaded, err := h.load()
	if err != nil && !h.survives(err) {
		return nil, err
	}
	if err != nil {
		t = tree.New(opts.Tree)
	}
	h.reset(t, loaded)
	if err := h.takeStock(loaded); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// takeStock decides what the files are good for, and completes them.
func (h *History) takeStock(loaded store.Loaded) (err error) {
	o, recorded := &h.opts, loaded.Recorded
	h.knowledge = knowledgeOf(loaded.Progress)
	if h.unloaded {
		if recorded, err = o.Store.RecordedProgress(); recorded != nil {
			h.knowledge, h.truth = knowledgeOf(*recorded), false
		}
	}
	if !o.Member {
		// An epoch file that cannot be read is that of a member too.
		_, current, unreadable := o.Store.Epochs()
		h.astray = (current > 0 || unreadable != nil) && !h.truth
		err = h.findMark(current)
	} else if err == nil {
		if err = h.openEpochs(recorded); err == nil {
			err = h.readMark()
		}
	}
	switch {
	case err != nil || h.unloaded:
		return err
	case !loaded.NoSnapshot:
	case loaded.Empty && o.Member && h.current > 0:
		// Every sync leaves a snapshot before it raises the epoch.
		h.unloaded = true
		h.distrust(fmt.Errorf("there are no snapshots and logs, though this server has been in epoch %d", h.current))
		return nil
	case loaded.Empty && o.Member && !o.AutoCreate && !loaded.Initialize:
		h.lost, h.unloaded = true, true
		o.Log.Warn("there is no data, and db.autocreate is off; this server votes once a leader has synced it")
		return nil
	default:
		if err := h.writeWhole(h.tree, o.Store.WriteSnapshot); err != nil {
			return err
		}
	}
	return unlessFull(o.Store.SaveProgress(h.progressAt(h.durable)))
}

func (h *History) load() (*tree.Tree, store.Loaded, error) {
	b := Builder{Options: h.opts.Tree}
	loaded, err := h.opts.Store.Load(&b)
	if err != nil {
		b.Close()
	} else if b.Tree == nil {
		b.Tree = tree.New(h.opts.Tree)
	}
	return b.Tree, loaded, err
}

// survives reports whether err is damage that a leader can repair, and if so
// makes the history count as lost.
func (h *History) survives(err error) bool {
	if damage := new(store.DamageError); !h.opts.Member || !errors.As(err, &damage) {
		return false
	}
	h.distrust(err)
	h.unloaded = true
	return true
}

// reset starts the history afresh from t, which is all that the disk holds.
func (h *History) reset(t *tree.Tree, loaded store.Loaded) {
	h.replace(t)
	h.base, h.durable, h.entries, h.next = t.Zxid(), t.Zxid(), nil, 0
	h.size, h.unapplied, h.diverging, h.digests = 0, 0, false, nil
	h.snapshots.txns, h.snapshots.bytes = int64(loaded.LogTxns), loaded.LogBytes
	h.stats.DigestMismatches += int64(loaded.DigestMismatches)
}

func (h *History) replace(t *tree.Tree) {
	h.opts.TreeLock.Lock()
	defer h.opts.TreeLock.Unlock()
	h.opts.Replace(t)
	if h.tree != nil && h.tree != t {
		h.tree.Close()
	}
	h.tree, h.provisional = t, true
}

// writeWhole writes a tree that nothing else uses.
func (h *History) writeWhole(t *tree.Tree, write func(txn.Zxid, uint64, func(io.Writer) error) error) error {
	view := t.Freeze()
	defer view.Release()
	return write(view.Zxid(), view.Digest(), h.body(view, new(atomic.Bool), func() {}))
}

// NewTree returns a fresh tree, for a leader that has no other.
func (h *History) NewTree() *tree.Tree { return tree.New(h.opts.Tree) }

// NewLoader returns a loader for a leader's snapshot.
func (h *History) NewLoader(zxid txn.Zxid) *tree.Loader { return tree.NewLoader(h.opts.Tree, zxid) }

// Install replaces the whole history by t, which it takes over. Nothing may be
// appended until done. Until then the old history stands, in memory as on disk.
//
// source is the lineage of the history that t is from, as far as that is known.
// The old files are kept unless it proves to hold all of theirs.
func (h *History) Install(t *tree.Tree, source txn.Lineage, done func()) {
	var (
		next knowledge
		keep bool
	)
	// A server that has forgotten its epoch would understate how recent t is. So
	// it stays untrusted until Adopt, also through a crash.
	untrusted := h.lost || h.Trust() == Empty
	if untrusted {
		h.mark()
	}
	h.enqueue(&job{
		alone: true,
		begin: func() {
			// Copies from syncs that broke off must not push the server's own files out of the kept ones.
			keep = !h.unadopted && (!source.Holds(h.lineage, h.lineage.Last()) || h.damage != nil)
			next = knowledge{lineage: source.UpTo(t.Zxid()), newest: h.newest, unadopted: untrusted}
			if next.lineage.Last() != t.Zxid() {
				next.lineage = txn.LineageAt(t.Zxid())
			}
			if !keep && !h.unadopted && h.committed <= t.Zxid() {
				next.committed = h.committed
			}
		},
		work: func() error {
			if keep {
				h.opts.Store.KeepReplaced()
			}
			if err := h.writeWhole(t, h.opts.Store.Install); err != nil {
				return err
			}
			return unlessFull(h.opts.Store.SaveProgress(next.progressAt(t.Zxid())))
		},
		done: func() {
			h.reset(t, store.Loaded{})
			h.knowledge, h.lost, h.unloaded = next, untrusted, false
			done()
		},
	})
}

// Truncate drops the txns above z. Nothing may be appended until done, which
// says whether the history now ends at z. If not, only a snapshot can help.
func (h *History) Truncate(z txn.Zxid, done func(ok bool)) {
	var (
		lowered  store.Progress
		reloaded *tree.Tree
		loaded   store.Loaded
		refusal  error
	)
	reload := z < h.Applied()
	work := func() error {
		// The record goes first, since it may never claim more than the log has.
		err := h.opts.Store.SaveProgress(lowered)
		if err == nil {
			err = h.opts.Store.Truncate(z)
		}
		if err == nil && reload {
			reloaded, loaded, err = h.load()
		}
		if damage := new(store.DamageError); errors.Is(err, store.ErrCannotTruncate) || errors.As(err, &damage) {
			refusal, err = err, nil
		}
		return err
	}
	h.enqueue(&job{alone: true, begin: func() { lowered = h.progressAt(z) }, work: work, done: func() {
		switch {
		case refusal != nil:
			h.survives(refusal)
		case reload:
			h.reset(reloaded, loaded)
			h.lineage, h.committed = loaded.Progress.Lineage, lowered.Committed
		default:
			h.cut(z)
			h.lineage, h.committed = lowered.Lineage, lowered.Committed
		}
		done(refusal == nil && (h.Last() == z || z.Counter() == 0))
	}})
}

func (h *History) cut(z txn.Zxid) {
	keep := h.after(z)
	for _, payload := range h.entries[keep:] {
		h.size -= len(payload)
		h.unapplied -= len(payload)
	}
	clear(h.entries[keep:])
	h.entries = h.entries[:keep]
	h.durable = h.Last()
}
