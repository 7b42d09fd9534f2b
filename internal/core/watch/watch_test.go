package watch

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A model is a simple implementation of one connection's watches, to compare
// Table with.
type model map[string]Kind

func (m model) fire(path string, event wire.EventType) (fired bool) {
	for at, kinds := range m {
		var hit Kind
		if at == path {
			hit |= Persistent
			if event != wire.NodeChildrenChanged {
				hit |= Data
			}
			if event == wire.NodeChildrenChanged || event == wire.NodeDeleted {
				hit |= Child
			}
		}
		if event != wire.NodeChildrenChanged && (at == "/" || strings.HasPrefix(path+"/", at+"/")) {
			hit |= Recursive
		}
		fired = fired || kinds&hit != 0
		m[at] &^= hit & (Data | Child)
	}
	return fired
}

func TestTableFollowsTheProtocol(t *testing.T) {
	paths := []string{"/", "/a", "/ab", "/a/b", "/a/b/c"}
	rng := rand.New(rand.NewPCG(1, 1))
	var table Table[int]
	watchers, models := make([]Watcher[int], 5), make([]model, 5)
	for i := range watchers {
		watchers[i].Owner, models[i] = i, model{}
	}
	for step := range 20000 {
		i, path, kinds := rng.IntN(len(watchers)), paths[rng.IntN(len(paths))], Kind(rng.IntN(int(Any)+1))
		switch n := rng.IntN(20); {
		case n < 8:
			kind := Data << rng.IntN(4)
			table.Add(&watchers[i], []byte(path), kind)
			models[i][path] |= kind
		case n < 11:
			table.Remove(&watchers[i], []byte(path), kinds)
			models[i][path] &^= kinds
		case n < 13:
			table.Clear(&watchers[i])
			clear(models[i])
		default:
			event := wire.EventType(1 + rng.IntN(4))
			var got, want []int
			table.Fire([]byte(path), event, func(owner int) { got = append(got, owner) })
			for owner, m := range models {
				if m.fire(path, event) {
					want = append(want, owner)
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, want) {
				t.Fatalf("step %d: event %d at %s reached %v, want %v", step, event, path, got, want)
			}
		}
		count := 0
		for _, m := range models {
			for _, held := range m {
				count += bits.OnesCount8(uint8(held))
			}
		}
		if has := table.Has(&watchers[i], []byte(path), kinds); has != (models[i][path]&kinds != 0) || table.Len() != count {
			t.Fatalf("step %d: Has is %v and Len %d, but the %d watches are %v", step, has, table.Len(), count, models)
		}
	}
}

func TestSpentWatchesCostNothing(t *testing.T) {
	var table Table[int]
	var w Watcher[int]
	path := []byte("/a")
	first := table.Add(&w, path, Data)
	if again := table.Add(&w, path, Child); first <= len(path) || again != first {
		t.Errorf("one path costs %d bytes, then %d", first, again)
	}
	table.Fire(path, wire.NodeDeleted, func(int) {})
	if w.bytes != 0 || len(w.slots) != 0 || len(table.paths) != 0 {
		t.Errorf("%d bytes, %d slots and %d paths are left", w.bytes, len(w.slots), len(table.paths))
	}
}
