package tree

import (
	"fmt"
	"math"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestExtremesFollowCreatesAndDeletes(t *testing.T) {
	tr := New(Options{})
	defer tr.Close()
	apply := func(op wire.Op, path string, cversion int32) {
		c := txn.Change{Type: op, Path: []byte(path), ACL: wire.WorldACL(wire.PermAll), Version: cversion}
		tr.Apply(&txn.Txn{Changes: []txn.Change{c}}, nil)
	}
	want := func(e Extremes) {
		t.Helper()
		if got := tr.Extremes(); got != e {
			t.Errorf("got %+v, want %+v", got, e)
		}
	}
	apply(wire.OpCreate, "/q", -1)
	for i := range manyChildren {
		apply(wire.OpCreate, fmt.Sprint("/q/", i), -1)
	}
	want(Extremes{manyChildren, "/q", math.MaxInt32 - manyChildren, ""})
	apply(wire.OpDelete, "/q/0", 0)
	apply(wire.OpCreate, "/q/1/x", math.MaxInt32-5)
	want(Extremes{manyChildren - 1, "", 5, "/q/1"})
	apply(wire.OpDelete, "/q", 0)
	want(Extremes{2, "", math.MaxInt32 - manyChildren, ""})
}
