// Package watch records which connections watch which paths, and finds the
// watchers that an event triggers. The caller checks ACLs and sends the events.
//
// A Table has its own lock, because reads set watches while they hold only the
// tree's shared lock.
package watch

import (
	"math/bits"
	"sync"

	"github.com/zooid/zooid/internal/protocol/wire"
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

// pathOverhead estimates the bytes of memory that one watcher's entry for a
// path takes, in addition to the path itself.
const pathOverhead = 128

// A Watcher holds one connection's watches in a Table. The caller sets Owner,
// and the Table manages the other fields.
type Watcher[T any] struct {
	Owner T
	slots map[*watched[T]]int32 // for each watched path, this watcher's index in holders
	bytes int
	fired uint64 // the value of Table.events when this watcher was last notified
}

type watched[T any] struct {
	path    string
	holders []holder[T]
}

type holder[T any] struct {
	watcher *Watcher[T]
	kinds   Kind
}

// A Table holds all of a server's watches. The zero Table is ready to use.
type Table[T any] struct {
	mu        sync.Mutex
	paths     map[string]*watched[T]
	count     int
	recursive int
	events    uint64
}

// Len returns the number of watches.
func (t *Table[T]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// Add sets a watch, and returns about how many bytes w's watches now take.
func (t *Table[T]) Add(w *Watcher[T], path []byte, kind Kind) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := t.paths[string(path)]
	if at == nil {
		if t.paths == nil {
			t.paths = map[string]*watched[T]{}
		}
		at = &watched[T]{path: string(path)}
		t.paths[at.path] = at
	}
	i, ok := w.slots[at]
	if !ok {
		if w.slots == nil {
			w.slots = map[*watched[T]]int32{}
		}
		i = int32(len(at.holders))
		at.holders = append(at.holders, holder[T]{watcher: w})
		w.slots[at] = i
		w.bytes += len(path) + pathOverhead
	}
	t.set(at, i, at.holders[i].kinds|kind)
	return w.bytes
}

// Has reports whether w has a watch of one of these kinds on path.
func (t *Table[T]) Has(w *Watcher[T], path []byte, kinds Kind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := t.paths[string(path)]
	i, ok := w.slots[at]
	return ok && at.holders[i].kinds&kinds != 0
}

// Remove ends w's watches of these kinds on path.
func (t *Table[T]) Remove(w *Watcher[T], path []byte, kinds Kind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := t.paths[string(path)]
	if i, ok := w.slots[at]; ok {
		t.set(at, i, at.holders[i].kinds&^kinds)
	}
}

// Clear ends all of w's watches.
func (t *Table[T]) Clear(w *Watcher[T]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for at, i := range w.slots {
		t.set(at, i, 0)
	}
}

// set changes the kinds of watch of at.holders[i]. If no kind is left, it
// removes that holder by moving the last holder into its place.
func (t *Table[T]) set(at *watched[T], i int32, kinds Kind) {
	h := &at.holders[i]
	t.count += bits.OnesCount8(uint8(kinds)) - bits.OnesCount8(uint8(h.kinds))
	t.recursive += bits.OnesCount8(uint8(kinds&Recursive)) - bits.OnesCount8(uint8(h.kinds&Recursive))
	h.kinds = kinds
	if kinds != 0 {
		return
	}
	w, last := h.watcher, len(at.holders)-1
	*h = at.holders[last]
	h.watcher.slots[at] = i
	at.holders[last] = holder[T]{}
	at.holders = at.holders[:last]
	delete(w.slots, at)
	w.bytes -= len(at.path) + pathOverhead
	if last == 0 {
		delete(t.paths, at.path)
	}
}

// Fire calls notify once for each watcher that the event triggers, and removes
// the one-time watches that fired. The callback must not use the Table.
func (t *Table[T]) Fire(path []byte, event wire.EventType, notify func(T)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count == 0 {
		return
	}
	t.events++
	if event == wire.NodeChildrenChanged {
		t.fire(path, Child|Persistent, notify)
		return
	}
	kinds := Data | Persistent | Recursive
	if event == wire.NodeDeleted {
		kinds = Any
	}
	t.fire(path, kinds, notify)
	for t.recursive > 0 && len(path) > 1 {
		path, _ = wire.SplitPath(path)
		t.fire(path, Recursive, notify)
	}
}

func (t *Table[T]) fire(path []byte, kinds Kind, notify func(T)) {
	at := t.paths[string(path)]
	if at == nil {
		return
	}
	// Iterate backwards, because t.set replaces a removed holder by the last one,
	// which has then already been visited.
	for i := len(at.holders) - 1; i >= 0; i-- {
		h := at.holders[i]
		if h.kinds&kinds == 0 {
			continue
		}
		if h.watcher.fired != t.events {
			h.watcher.fired = t.events
			notify(h.watcher.Owner)
		}
		t.set(at, int32(i), h.kinds&^(kinds&(Data|Child)))
	}
}
