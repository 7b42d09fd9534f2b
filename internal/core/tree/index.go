package tree

import "github.com/zooid/zooid/internal/core/tree/pages"

const (
	minTableSize = 32
	// moveStep is how many cells of the old table each change empties. It is
	// enough to finish long before the new table is too full.
	moveStep = 64
	// discardStep is how many emptied cells go back to the system at once.
	discardStep = 32 << 10
)

// An index finds nodes by hash. It resizes a little at each change, so that no
// write ever waits for ten million nodes to move. Nothing iterates over it, so
// the random seed of the hash decides no order.
type index struct {
	table table
	count int

	// During a resize, a node is in either table. old[:moved] is empty.
	old              table
	moved, discarded int
}

// A table is probed linearly, and always has an empty cell.
type table []cell

// A cell keeps its hash, so that probing and resizing need not visit nodes.
type cell struct {
	hash uint32
	node Node
}

// find returns the node with this hash that matches, or 0.
func (x *index) find(hash uint32, matches func(Node) bool) Node {
	if i := x.table.find(hash, matches); i >= 0 {
		return x.table[i].node
	}
	if i := x.old.find(hash, matches); i >= 0 {
		return x.old[i].node
	}
	return 0
}

func (x *index) insert(hash uint32, n Node) {
	x.count++
	x.resize()
	x.table.insert(cell{hash, n})
}

func (x *index) remove(hash uint32, n Node) {
	matches := func(other Node) bool { return other == n }
	if i := x.table.find(hash, matches); i >= 0 {
		x.table.remove(i)
	} else {
		x.old.remove(x.old.find(hash, matches))
	}
	x.count--
	x.resize()
}

// resize takes one step toward a table that is between 1/8 and 3/4 full.
func (x *index) resize() {
	size := len(x.table)
	if x.old == nil && (4*x.count > 3*size || 8*x.count < size && size > minTableSize) {
		x.old, x.moved, x.discarded = x.table, 0, 0
		x.table = pages.Alloc[cell](max(2*x.count, minTableSize))
	}
	if x.old == nil {
		return
	}
	// Stop only at an empty cell: a gap would hide the rest of a run.
	for stop := x.moved + moveStep; x.moved < len(x.old); x.moved++ {
		if c := x.old[x.moved]; c.node != 0 {
			x.table.insert(c)
			x.old[x.moved] = cell{}
		} else if x.moved >= stop {
			break
		}
	}
	if x.moved == len(x.old) {
		pages.Free(x.old)
		x.old = nil
	} else if x.moved-x.discarded >= discardStep {
		pages.Discard(x.old, x.discarded, x.moved)
		x.discarded = x.moved
	}
}

func (x *index) close() {
	pages.Free(x.table)
	pages.Free(x.old)
	*x = index{}
}

// home is where probing starts. It rises with the hash, so a resize walks both
// tables in order.
func (t table) home(hash uint32) int { return int(uint64(hash) * uint64(len(t)) >> 32) }

func (t table) after(i int) int {
	if i+1 == len(t) {
		return 0
	}
	return i + 1
}

func (t table) distance(from, to int) int {
	if to < from {
		to += len(t)
	}
	return to - from
}

func (t table) find(hash uint32, matches func(Node) bool) int {
	if len(t) == 0 {
		return -1
	}
	for i := t.home(hash); t[i].node != 0; i = t.after(i) {
		if t[i].hash == hash && matches(t[i].node) {
			return i
		}
	}
	return -1
}

// prefetch reads where these cells would go. Inlined, it would be optimized away.
//
//go:noinline
func (t table) prefetch(cells []cell) (sum Node) {
	for i := 0; i < len(cells) && len(t) > 0; i++ {
		sum += t[t.home(cells[i].hash)].node
	}
	return sum
}

func (t table) insert(c cell) {
	i := t.home(c.hash)
	for t[i].node != 0 {
		i = t.after(i)
	}
	t[i] = c
}

// remove empties a cell, and moves up the later ones that the gap would hide.
func (t table) remove(gap int) {
	for i := t.after(gap); t[i].node != 0; i = t.after(i) {
		if t.distance(t.home(t[i].hash), i) >= t.distance(gap, i) {
			t[gap], gap = t[i], i
		}
	}
	t[gap] = cell{}
}
