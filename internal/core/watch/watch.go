// Package watch records which connections watch which paths, and finds the
// watchers that an event triggers. The caller checks ACLs and sends the events.
//
// A Table has its own lock, because reads set watches while they hold only the
// tree's shared lock. No method holds that lock for a time that depends on how
// many watches one connection has, and the memory of watches that end is freed.
package watch

import (
	"slices"
	"sync"
)

// Kind is a set of kinds of watch. All four can coexist on one path.
type Kind uint8

// The kinds of watch. Data and Child watches fire only once.
const (
	Data Kind = 1 << iota
	Child
	Persistent
	Recursive
	Any = Data | Child | Persistent | Recursive
)

// pathOverhead estimates the bytes of memory that one watch takes, in addition
// to its path.
const pathOverhead = 128

// A Watcher holds one connection's watches in a Table. The caller sets Owner,
// and the Table manages the other fields.
type Watcher[T any] struct {
	Owner T
	held  []held[T]
	bytes int
	// gone means that Clear has been called. The watches no longer count or fire, though Sweep
	// may not have removed them yet.
	gone bool
	// events are the events for this watcher that Collect is gathering.
	events Events
}

// A group is all watches of one kind on one path.
//
// A watch is an element of its group's list `holders`, and one of its Watcher's list `held`. Each
// of the two has the other's index, so a watch can be removed from either side in constant time.
type group[T any] struct {
	path    string
	holders []holder[T]
	// next is the group of another kind on the same path, or nil.
	next *group[T]
	// events are the events that have triggered this group since the last Collect.
	events Events
	kind   Kind
}

type holder[T any] struct {
	watcher *Watcher[T]
	heldAt  int
}

type held[T any] struct {
	group    *group[T]
	holderAt int
}

// A Table holds all of a server's watches. The zero Table is ready to use.
type Table[T any] struct {
	mu    sync.Mutex
	paths pathIndex[T]
	// count is the number of watches, and recursive the number of groups of recursive ones.
	count, recursive int
	// gone lists the watchers whose watches Sweep has yet to remove.
	gone []*Watcher[T]

	// triggered lists the groups that have events, and notified is scratch space for Collect.
	triggered []*group[T]
	notified  []*Watcher[T]
}

// Len returns the number of watches.
func (t *Table[T]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// Held returns the number of w's watches.
func (t *Table[T]) Held(w *Watcher[T]) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.gone {
		return 0
	}
	return len(w.held)
}

// Add sets a watch of one kind, and returns about how many bytes w's watches now take.
func (t *Table[T]) Add(w *Watcher[T], path []byte, kind Kind) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Free more than is added, or a client that keeps reconnecting could outrun Sweep.
	t.sweep(2)
	first := t.paths.get(path)
	g := first
	for g != nil && g.kind != kind {
		g = g.next
	}
	if g == nil {
		g = t.addGroup(first, path, kind)
	}
	if g.find(w) < 0 {
		g.holders = append(g.holders, holder[T]{w, len(w.held)})
		w.held = append(w.held, held[T]{g, len(g.holders) - 1})
		w.bytes += len(path) + pathOverhead
		t.count++
	}
	return w.bytes
}

// addGroup adds an empty group to a path whose first group is the given one, or nil.
func (t *Table[T]) addGroup(first *group[T], path []byte, kind Kind) *group[T] {
	g := &group[T]{kind: kind}
	if first == nil {
		g.path = string(path)
		t.paths.put(g)
	} else {
		g.path, g.next, first.next = first.path, first.next, g
	}
	if kind == Recursive {
		t.recursive++
	}
	return g
}

// find returns w's index in g.holders, or -1. It searches the shorter of the two lists, whose
// length is small unless very many connections each have very many watches.
func (g *group[T]) find(w *Watcher[T]) int {
	if len(g.holders) <= len(w.held) {
		return slices.IndexFunc(g.holders, func(h holder[T]) bool { return h.watcher == w })
	}
	if i := slices.IndexFunc(w.held, func(h held[T]) bool { return h.group == g }); i >= 0 {
		return w.held[i].holderAt
	}
	return -1
}

// Has reports whether w has a watch of one of these kinds on path.
func (t *Table[T]) Has(w *Watcher[T], path []byte, kinds Kind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for g := t.paths.get(path); g != nil; g = g.next {
		if g.kind&kinds != 0 && g.find(w) >= 0 {
			return true
		}
	}
	return false
}

// Remove ends w's watches of these kinds on path.
func (t *Table[T]) Remove(w *Watcher[T], path []byte, kinds Kind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for g := t.paths.get(path); g != nil; g = g.next {
		if i := g.find(w); i >= 0 && g.kind&kinds != 0 {
			t.remove(g, i)
		}
	}
}

// Clear ends all of w's watches, in constant time. Their memory is freed by later calls of
// Sweep. The Watcher must not be used again.
func (t *Table[T]) Clear(w *Watcher[T]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w.gone = true
	if len(w.held) > 0 {
		t.count -= len(w.held)
		t.gone = append(t.gone, w)
	}
}

// Sweep frees at most the given number of the watches that Clear has ended.
func (t *Table[T]) Sweep(most int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep(most)
}

func (t *Table[T]) sweep(most int) {
	for ; most > 0 && len(t.gone) > 0; most-- {
		w := t.gone[0]
		if last := len(w.held) - 1; last >= 0 {
			t.remove(w.held[last].group, w.held[last].holderAt)
		} else {
			t.gone[0], t.gone = nil, t.gone[1:]
		}
	}
}

// remove ends the watch g.holders[i]. In each of the two lists, the last element takes its place.
func (t *Table[T]) remove(g *group[T], i int) {
	w, at := g.holders[i].watcher, g.holders[i].heldAt
	lastHolder, lastHeld := g.holders[len(g.holders)-1], w.held[len(w.held)-1]
	lastHolder.watcher.held[lastHolder.heldAt].holderAt = i
	lastHeld.group.holders[lastHeld.holderAt].heldAt = at
	g.holders[i], w.held[at] = lastHolder, lastHeld
	g.holders, w.held = dropLast(g.holders), dropLast(w.held)
	w.bytes -= len(g.path) + pathOverhead
	if !w.gone {
		t.count--
	}
	if len(g.holders) > 0 {
		return
	}
	t.paths.remove(g)
	if g.kind == Recursive {
		t.recursive--
	}
}

// dropLast removes the last element, and moves the others to a smaller array if they fill little
// of theirs.
func dropLast[E any](list []E) []E {
	const small = 8
	last := len(list) - 1
	clear(list[last:])
	if cap(list) > small && last < cap(list)/8 {
		return append([]E(nil), list[:last]...)
	}
	return list[:last]
}
