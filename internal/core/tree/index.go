package tree

import "github.com/zooid/zooid/internal/core/tree/pages"

const (
	minTableSize = 32
	// moveStep is how many cells of the old table each insert migrates
	// during a resize. It is enough to finish long before the new table fills up.
	moveStep = 64
	// discardStep is how many migrated cells of the old table are returned to the
	// operating system at once.
	discardStep = 32 << 10
)

// An index is a hash table of nodes. It resizes incrementally, a few cells at
// each insert and in Tree.Tidy, so that no write waits for millions of nodes to move. Nothing
// iterates over the index, so the hash's random seed never affects any visible
// order.
type index struct {
	table table
	count int

	// During a resize, each node is in one of the two fields `table` and `old`.
	// old[:moved] has been migrated, and the memory of old[:discarded] has been
	// released.
	old              table
	moved, discarded int
}

// A table is an open-addressing hash table with linear probing. It always has
// an empty cell, so every probe ends.
type table []cell

// A cell keeps its hash, so that probing and resizing need not visit nodes.
type cell struct {
	hash uint32
	node Node
}

// find returns the node that has this hash and for which the callback `matches` returns true,
// or 0.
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
}

// isUntidy reports whether resize has work to do although nothing has been inserted.
func (x *index) isUntidy() bool {
	return x.old != nil || 8*x.count < len(x.table) && len(x.table) > minTableSize
}

// prefetch loads the places of these cells into the CPU's cache.
func (x *index) prefetch(cells []cell) {
	x.table.prefetch(cells)
	x.old.prefetch(cells)
}

// replace gives a node that has moved its new handle.
func (x *index) replace(hash uint32, from, to Node) {
	matches := func(other Node) bool { return other == from }
	if i := x.table.find(hash, matches); i >= 0 {
		x.table[i].node = to
	} else {
		x.old[x.old.find(hash, matches)].node = to
	}
}

// resize takes one step toward a table that is between 1/8 and 3/4 full.
func (x *index) resize() {
	if x.old == nil && (4*x.count > 3*len(x.table) || x.isUntidy()) {
		x.old, x.moved, x.discarded = x.table, 0, 0
		// The new table must have room for the inserts that come while the old one is migrated.
		x.table = pages.Alloc[cell](max(2*x.count, 4*len(x.old)/moveStep, minTableSize))
	}
	if x.old == nil {
		return
	}
	// Stop only at an empty cell. Stopping within a run of full cells would leave
	// a gap, at which a probe for the rest of the run would end too early.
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

// home returns the cell at which probing for hash starts. The position
// increases with the hash, so a resize accesses both tables sequentially.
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

// prefetch reads the home position of each cell, to load those positions into
// the CPU's cache. It must not be inlined, or the compiler would remove the
// reads.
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

// remove empties the cell at the index `gap`, and shifts back any later cells
// that a probe could not reach across the gap.
func (t table) remove(gap int) {
	for i := t.after(gap); t[i].node != 0; i = t.after(i) {
		if t.distance(t.home(t[i].hash), i) >= t.distance(gap, i) {
			t[gap], gap = t[i], i
		}
	}
	t[gap] = cell{}
}
