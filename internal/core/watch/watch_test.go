package watch

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime"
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
	watchers, models := make([]*Watcher[int], 5), make([]model, 5)
	for i := range watchers {
		watchers[i], models[i] = &Watcher[int]{Owner: i}, model{}
	}
	for step := range 20000 {
		i, path, kinds := rng.IntN(len(watchers)), paths[rng.IntN(len(paths))], Kind(rng.IntN(int(Any)+1))
		switch n := rng.IntN(20); {
		case n < 11:
			kind := Data << rng.IntN(4)
			table.Add(watchers[i], []byte(path), kind)
			models[i][path] |= kind
		case n < 14:
			table.Remove(watchers[i], []byte(path), kinds)
			models[i][path] &^= kinds
		case n < 15:
			table.Clear(watchers[i])
			watchers[i], models[i] = &Watcher[int]{Owner: i}, model{}
		case n < 16:
			table.Sweep(rng.IntN(8))
		default:
			got, want := make([]Events, len(models)), make([]Events, len(models))
			for bit := range 1 + rng.IntN(4) {
				path, event := paths[rng.IntN(len(paths))], wire.EventType(1+rng.IntN(4))
				table.Trigger([]byte(path), event, 1<<bit)
				for owner, m := range models {
					if m.fire(path, event) {
						want[owner] |= 1 << bit
					}
				}
			}
			table.Collect(func(owner int, events Events) { got[owner] += events })
			if !slices.Equal(got, want) {
				t.Fatalf("step %d: the watchers got the events %b, want %b", step, got, want)
			}
		}
		count := 0
		var owners, listed []int
		for owner, m := range models {
			for _, held := range m {
				count += bits.OnesCount8(uint8(held))
			}
			if m[path]&kinds != 0 {
				owners = append(owners, owner)
			}
		}
		table.Each(kinds, func(at string, owners []int) bool {
			if at == path {
				listed = slices.Sorted(slices.Values(owners))
			}
			return true
		})
		has := table.Has(watchers[i], []byte(path), kinds)
		if has != (models[i][path]&kinds != 0) || table.Len() != count || !slices.Equal(listed, owners) {
			t.Fatalf("step %d: Has is %v, Len %d and Each %v, but the %d watches are %v", step, has, table.Len(), listed, count, models)
		}
	}
}

func TestSpentWatchesCostNothing(t *testing.T) {
	var table Table[int]
	var w Watcher[int]
	path := []byte("/a")
	first := table.Add(&w, path, Data)
	if again := table.Add(&w, path, Data); first <= len(path) || again != first {
		t.Errorf("one watch costs %d bytes, then %d", first, again)
	}
	table.Add(&w, path, Child)
	table.Trigger(path, wire.NodeDeleted, 1)
	table.Collect(func(int, Events) {})
	if w.bytes != 0 || len(w.held) != 0 || table.paths.get(path) != nil {
		t.Errorf("%d bytes and %d watches are left", w.bytes, len(w.held))
	}
}

func TestClearedWatchesAreFreedInSteps(t *testing.T) {
	const count, step = 100_000, 1000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var table Table[int]
	var w Watcher[int]
	before := heap()
	for i := range count {
		table.Add(&w, fmt.Append(nil, "/", i), Data)
	}
	full := heap() - before
	table.Clear(&w)
	table.Sweep(step)
	if table.Len() != 0 || len(w.held) != count-step {
		t.Fatalf("after one step, %d watches count and %d are stored", table.Len(), len(w.held))
	}
	table.Sweep(count)
	if left := heap() - before; left > full/20 {
		t.Errorf("%d of %d bytes are left", left, full)
	}
	runtime.KeepAlive(&table)
}
