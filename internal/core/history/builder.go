package history

import (
	"errors"
	"io"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// A Builder is a store.Sink that builds a tree from a snapshot and the txns after it.
type Builder struct {
	Options tree.Options
	// Tree is the tree built so far, or nil before Begin. The caller must close it.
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

// A bodyWriter feeds the body of a snapshot to a tree.Loader, and rejects bytes after its end.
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
