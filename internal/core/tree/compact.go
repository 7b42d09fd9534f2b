package tree

const (
	// maxMovedChildren is the most children that a node may have for its record to be moved.
	// Each child names its parent, so moving a larger family would take too long for one step.
	// Few nodes are that large, so they hold on to few pages.
	maxMovedChildren = 1024
	// stepWork is how much one call of Tidy does, which takes about a millisecond. Looking at a
	// node counts as 1, and moving a part of it counts as moveWork plus its size.
	stepWork, moveWork = 32 << 10, 16
	// bytesPerWork is how many copied bytes count as 1.
	bytesPerWork = 64
)

// A compaction returns the memory of deleted nodes to the operating system when their pages
// still hold a few survivors. It marks the sparse pages as draining, and then makes one pass
// over all nodes, in short steps, in which it moves the nodes out of those pages.
type compaction struct {
	running bool
	// visited is the last record that the pass has looked at.
	visited slot
	// freed is the bytes that deletes and new values have freed since the last pass began. The
	// next pass waits for that to grow, so that a pass that achieves nothing is not repeated.
	freed int64
}

// Untidy reports whether Tidy has work to do. The parameter `worthwhile` is the least number
// of bytes that are worth moving nodes for. The goroutine that writes to the tree may call it
// without a lock.
func (t *Tree) Untidy(worthwhile int64) bool {
	return t.past.isStale() || t.index.isUntidy() || t.mayMove() && (t.compaction.running || t.isSparse(worthwhile))
}

// Tidy takes one short step toward returning unused memory. It changes nothing that a client
// can see, but any Node may get a new handle.
func (t *Tree) Tidy(worthwhile int64) {
	t.past.prune()
	for done := 0; done < stepWork && t.index.isUntidy(); done += moveStep {
		t.index.resize()
	}
	c := &t.compaction
	if !t.mayMove() || !c.running && !t.isSparse(worthwhile) {
		return
	}
	if !c.running {
		*c = compaction{running: true}
		for slab := range t.nodes.slabs {
			slab.drainSparsePages()
		}
	}
	for done := 0; done < stepWork; {
		if c.visited = t.nodes.records.liveAfter(c.visited); c.visited == 0 {
			t.endCompaction()
			return
		}
		done += 1 + t.moveIfDraining(Node(c.visited))
	}
}

// mayMove reports whether nodes may get new handles. A View and a held Moment keep handles
// from one read to the next.
func (t *Tree) mayMove() bool { return t.view == nil && !t.past.isHeld() }

// isSparse reports whether a compaction is due.
func (t *Tree) isSparse(worthwhile int64) bool {
	used, free := t.nodes.size()
	return free > max(used/2, worthwhile) && t.compaction.freed > worthwhile/4
}

func (t *Tree) endCompaction() {
	for slab := range t.nodes.slabs {
		slab.stopDraining()
	}
	t.compaction.running = false
}

// moveIfDraining moves each part of a node that lies in a draining page, and returns how much
// work that was.
func (t *Tree) moveIfDraining(n Node) (work int) {
	r := t.nodes.at(n)
	blobs := &t.nodes.blobs[sizeClass(r.blobSize())]
	moveBlob := blobs.isDraining(r.blob)
	moveRecord := t.nodes.records.isDraining(slot(n)) && r.Children <= maxMovedChildren
	if !moveBlob && !moveRecord || t.pins.has(n) {
		return 0
	}
	if moveBlob {
		from, old := r.blob, t.nodes.blob(r)
		copy(t.nodes.allocBlob(r), old)
		blobs.free(from)
		work += moveWork + len(old)/bytesPerWork
	}
	if moveRecord {
		work += moveWork + int(r.Children)
		t.moveRecord(n)
		work += len(t.path)
	}
	return work
}

// moveRecord gives a node a new handle, and updates everything that holds the old one. It
// leaves the node's path in t.path.
func (t *Tree) moveRecord(from Node) {
	t.path = t.AppendPath(t.path[:0], from)
	to := Node(t.nodes.records.alloc())
	r := t.nodes.at(to)
	*r = *t.nodes.at(from)
	for child := r.first; child != 0; child = t.nodes.at(child).next {
		t.nodes.at(child).parent = to
	}
	if from == t.root {
		t.root = to
	} else {
		t.index.replace(t.hash(t.path), from, to)
		t.relinkSiblings(r, from, to)
	}
	if r.isOwned() && r.parent != 0 { // The root is in no ring, whatever a snapshot says of its owner.
		t.relinkRing(t.nodes.ownership(r), from, to)
	}
	rekey(t.belowChildren, from, to)
	rekey(t.longNames, from, to)
	rekey(t.extremes.large, from, to)
	rekey(t.extremes.churned, from, to)
	t.nodes.records.free(slot(from))
}

func (t *Tree) relinkSiblings(r *record, from, to Node) {
	parent := t.nodes.at(r.parent)
	if parent.first == from {
		parent.first = to
	} else {
		t.nodes.at(r.prev).next = to
	}
	if r.next != 0 {
		t.nodes.at(r.next).prev = to
	} else {
		t.nodes.at(parent.first).prev = to
	}
}

func (t *Tree) relinkRing(own *ownership, from, to Node) {
	// A node that is alone in its ring is its own neighbour. Both of its handles lead to the
	// same blob at this point, so that case needs no code of its own.
	next, prev := own.next, own.prev
	t.links(prev).next, t.links(next).prev = to, to
	if r := t.rings[t.ringKey(own.owner)]; r.first == from {
		r.first = to
	}
}

func rekey[V any](m map[Node]V, from, to Node) {
	if value, ok := m[from]; ok {
		delete(m, from)
		m[to] = value
	}
}
