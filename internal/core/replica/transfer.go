package replica

import (
	"errors"
	"io"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// transfer gives Zab the store's files to synchronize a learner from, and builds a tree from a
// leader's snapshot. It implements zab.Transfer.
type transfer struct{ r *Replica }

func (t transfer) ReadSince(from, to txn.Zxid, wantSnapshot bool) (*zab.StoredHistory, error) {
	files, err := t.r.store.Since(from, to, wantSnapshot)
	if err != nil {
		return nil, err
	}
	stored := &zab.StoredHistory{Start: files.Start, Txns: files}
	if files.Snapshot != nil {
		// Only the snapshot is slowed down in favour of clients' writes. The txns after
		// it must be sent faster than new ones arrive, or the learner would never catch
		// up.
		stored.Snapshot = pacedReader{files.Snapshot, t.r.env.Disk.Pacer()}
	}
	return stored, nil
}

// A pacedReader calls yield before each read.
type pacedReader struct {
	source io.Reader
	yield  func()
}

func (p pacedReader) Read(b []byte) (int, error) {
	p.yield()
	return p.source.Read(b)
}

func (transfer) IsDamage(err error) bool {
	_, damaged := errors.AsType[*store.DamageError](err)
	return damaged
}

func (t transfer) RequestSnapshot() { t.r.history.Snapshots.Request() }

func (t transfer) ReceiveSnapshot(z txn.Zxid) zab.IncomingState {
	return &incomingTree{history: t.r.history, loader: tree.NewLoader(t.r.treeOptions(), z)}
}

func (t transfer) EmptyState() zab.IncomingState {
	return &incomingTree{history: t.r.history, tree: tree.New(t.r.treeOptions())}
}

// An incomingTree is the tree that a learner builds while it synchronizes with its leader. No
// client sees it until it is installed, so txns are applied to it without events or replies.
type incomingTree struct {
	history *history.History
	// loader reads the leader's snapshot. It is nil if the tree starts out empty.
	loader *tree.Loader
	// tree is nil until the snapshot has been read to its end.
	tree    *tree.Tree
	decoded txn.Txn
}

func (in *incomingTree) Load(p []byte) (n int, done bool, err error) {
	n, done, err = in.loader.Load(p)
	if done && err == nil {
		in.tree = in.loader.Tree()
	}
	return n, done, err
}

func (in *incomingTree) Apply(payload []byte) {
	mustDecode(&in.decoded, payload)
	in.tree.Apply(&in.decoded, nil)
}

func (in *incomingTree) Install(source txn.Lineage, done func()) {
	in.history.Install(in.tree, source, done)
}

func (in *incomingTree) Discard() {
	if in.loader != nil {
		in.loader.Close()
	}
	if in.tree != nil {
		in.tree.Close()
	}
}

// Restore makes t the whole history of a standalone server that is Ready, and takes ownership
// of t. The parameter `newest` is the highest zxid that t's original history is known to have
// reached.
//
// The new history begins in an epoch above both the epoch of `newest` and the server's own
// epoch, so no zxid is used twice. Every session ends, because its client may have seen
// changes that t lacks.
func (r *Replica) Restore(t *tree.Tree, newest txn.Zxid, done func(txn.Zxid)) {
	start := txn.MakeZxid(max(r.history.Log.Last(), r.zxid(), newest).Epoch()+1, 0)
	t.Restart(start)
	install := func(installed func()) { r.history.Install(t, txn.Lineage{Base: t.Zxid(), Whole: true}, installed) }
	r.node.Restart(install, func() { done(start) })
}
