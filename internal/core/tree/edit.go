package tree

import "github.com/zooid/zooid/internal/core/tree/pages"

// This file has the primitive changes that Apply and the Loader are built from. They keep the
// index, the digest, the totals and the View of any snapshot that is being written up to date.
// All paths are in the form that storedPath returns.

// edit returns n's record so that the caller can change it. Every change to a field that a
// snapshot holds, or to the links record.first and record.next, must go through this method.
// If a snapshot is being written, this method lets its View copy the node first. Otherwise the
// snapshot could show a change made after it began. A held Moment needs the same, and also sees
// ownership.next, so the code that changes that link calls saveForMoments itself.
func (t *Tree) edit(n Node) *record {
	t.saveForMoments(n)
	r := t.nodes.at(n)
	if t.view != nil && r.doneForView != t.viewID {
		t.view.save(n, r)
		r.doneForView = t.viewID
	}
	return r
}

// insert adds a new node as parent's last child, or as the root if parent is 0.
// The node takes over the caller's reference to acl.
func (t *Tree) insert(parent Node, path, data []byte, m Meta, acl aclID) Node {
	n := t.attach(parent, path, data, m, acl)
	if parent != 0 {
		t.past.savePath(path, 0)
		t.index.insert(t.hash(path), n)
	}
	return n
}

// attach adds a new node to the tree but not to the index. The caller must
// index it, unless it is the root.
func (t *Tree) attach(parent Node, path, data []byte, m Meta, acl aclID) Node {
	_, name, _ := split(path)
	m.Sum = Sum(path, data)
	n, r := t.nodes.add(&m, name, data)
	r.parent, r.acl, r.doneForView = parent, acl, t.viewID
	t.count++
	t.extremes.noteCversion(n, m.Cversion)
	t.dataSize += int64(max(len(path), len("/")) + len(data))
	t.digest += m.Digest(path)
	if parent == 0 {
		t.root = n
		return n
	}
	t.link(n, r)
	if m.Owner != 0 {
		t.joinRing(n, m.Owner, path)
	}
	t.quotas.nodeAdded(path)
	return n
}

// remove takes out a node that has no children and is not the root.
func (t *Tree) remove(n Node, path []byte) {
	r := t.edit(n)
	t.past.savePath(path, n)
	t.pins.copyOut(n)
	t.quotas.nodeRemoved(path)
	m := t.nodes.meta(r)
	if m.Owner != 0 {
		t.leaveRing(n, m.Owner, path)
	}
	t.unlink(n, r)
	t.index.remove(t.hash(path), n)
	t.digest -= m.Digest(path)
	t.dataSize -= int64(len(path) + r.dataLen())
	t.count--
	t.compaction.freed += int64(pages.Size[record]() + r.blobSize())
	delete(t.extremes.churned, n)
	t.acls.release(r.acl)
	t.nodes.remove(n)
}

func (t *Tree) link(n Node, r *record) {
	parent := t.edit(r.parent)
	parent.Children++
	t.countBelow(parent.parent, 1)
	if r.nameLen() > ShortName {
		addTo(t.longNames, r.parent, int64(r.nameLen()))
	}
	t.extremes.noteChildCount(r.parent, parent.Children-1, parent.Children)
	if parent.first == 0 {
		parent.first, r.prev = n, n
		return
	}
	first := t.nodes.at(parent.first)
	t.edit(first.prev).next = n
	r.prev, first.prev = first.prev, n
}

func (t *Tree) unlink(n Node, r *record) {
	parent := t.edit(r.parent)
	parent.Children--
	t.countBelow(parent.parent, -1)
	if r.nameLen() > ShortName {
		addTo(t.longNames, r.parent, -int64(r.nameLen()))
	}
	t.extremes.noteChildCount(r.parent, parent.Children+1, parent.Children)
	if r.next != 0 {
		t.nodes.at(r.next).prev = r.prev
	} else {
		t.nodes.at(parent.first).prev = r.prev
	}
	if parent.first == n {
		parent.first = r.next
	} else {
		t.edit(r.prev).next = r.next
	}
}

// countBelow adds to Tree.belowChildren, for the node n and each of its ancestors. A run of changes
// for the same node is added up first, so the caller must call settleCounts when it is done.
func (t *Tree) countBelow(n Node, change int32) {
	if n != t.unsettled {
		t.settleCounts()
	}
	t.unsettled, t.unsettledCount = n, t.unsettledCount+change
}

func (t *Tree) settleCounts() {
	for n := t.unsettled; t.unsettledCount != 0 && n != 0 && n != t.root; n = t.nodes.at(n).parent {
		addTo(t.belowChildren, n, t.unsettledCount)
	}
	t.unsettled, t.unsettledCount = 0, 0
}

// addTo changes a node's total in a map that leaves out the totals of 0.
func addTo[T int32 | int64](totals map[Node]T, n Node, change T) {
	totals[n] += change
	if change < 0 && totals[n] == 0 {
		delete(totals, n)
	}
}

// update runs the callback `change` on a node's record, and adjusts the tree's
// digest to match.
func (t *Tree) update(n Node, path []byte, change func(*record)) {
	r := t.edit(n)
	t.digest -= t.digestOf(r, path)
	change(r)
	t.digest += t.digestOf(r, path)
}

func (t *Tree) digestOf(r *record, path []byte) uint64 {
	m := t.nodes.meta(r)
	return m.Digest(path)
}

// replaceData sets a node's data, and returns how much the data grew. Call it
// only from a callback of Tree.update, which adjusts the digest.
func (t *Tree) replaceData(n Node, path, data []byte) (growth int64) {
	t.pins.copyOut(n)
	r := t.nodes.at(n)
	growth = int64(len(data) - r.dataLen())
	t.dataSize += growth
	r.Sum = Sum(path, data)
	if oldSize := r.blobSize(); sizeClass(oldSize) != sizeClass(r.dataStart()+len(data)) {
		t.compaction.freed += int64(oldSize)
	}
	t.nodes.setData(r, data)
	return growth
}
