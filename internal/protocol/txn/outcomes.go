package txn

import (
	"bytes"
	"iter"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// Outcomes yields each entry of a multi with the changes that it has made in t, which has not failed.
// An entry has one change, except for a recursive remove. That ends with the change for its own path,
// after the deletes of the descendants.
func (t *Txn) Outcomes(entries wire.Reader) iter.Seq2[wire.Write, []Change] {
	return func(yield func(wire.Write, []Change) bool) {
		for rest := t.Changes; len(rest) > 0; {
			w, _ := entries.MultiWrite()
			n := 1
			for w.Op == wire.OpRemoveRecursive && n < len(rest) && !bytes.Equal(rest[n-1].Path, w.Path) {
				n++
			}
			if !yield(w, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
