package tree

import "math"

const (
	// manyChildren is a threshold: a node with at least this many children is
	// tracked individually.
	manyChildren = 1024
	// highCversion is a threshold: a node whose cversion (children ever created) is
	// at least this high is tracked individually.
	highCversion = 1 << 20
)

// extremes tracks the nodes with the most children and the highest cversions,
// so that monitoring need not walk the tree. The two sets stay small, because a
// node enters one only after very many creates.
type extremes struct {
	// nodesBySize[k] is the number of nodes that have k children. Element 0 has no meaning.
	nodesBySize [manyChildren]int32
	// large holds the nodes that have at least manyChildren children.
	large map[Node]struct{}
	// churned holds the nodes whose cversion is at least highCversion.
	churned map[Node]struct{}
	// maxLowCversion is the highest cversion below highCversion that any node has had.
	maxLowCversion uint32
}

func (e *extremes) noteChildCount(n Node, from, to int32) {
	if from < manyChildren {
		e.nodesBySize[from]--
	}
	if to < manyChildren {
		e.nodesBySize[to]++
	}
	switch {
	case from < manyChildren && to == manyChildren:
		e.large[n] = struct{}{}
	case from == manyChildren && to < manyChildren:
		delete(e.large, n)
	}
}

// noteCversion records a node's new cversion. It compares the value as
// unsigned, so that a cversion that has wrapped counts as the highest.
func (e *extremes) noteCversion(n Node, cversion int32) {
	if uint32(cversion) >= highCversion {
		e.churned[n] = struct{}{}
	} else {
		e.maxLowCversion = max(e.maxLowCversion, uint32(cversion))
	}
}

// Extremes say how near the tree is to its limits.
type Extremes struct {
	// Children is the largest number of children that any node has. ChildrenPath
	// is that node's path if it has at least 1,024 children, and otherwise empty.
	Children     int32
	ChildrenPath string
	// SequenceRoom is the fewest sequence numbers that any node has left for its
	// children. SequencePath is that node's path if it has used about a million
	// or more, and otherwise empty.
	SequenceRoom int64
	SequencePath string
}

// Extremes returns how near the tree is to its limits. It is cheap, because it
// visits only the individually tracked nodes.
func (t *Tree) Extremes() Extremes {
	e := &t.extremes
	children, longest := t.highest(e.large, func(r *record) int32 { return r.Children })
	for size := uint32(manyChildren - 1); size > children; size-- {
		if e.nodesBySize[size] > 0 {
			children = size
		}
	}
	used, churned := t.highest(e.churned, func(r *record) int32 { return r.Cversion })
	return Extremes{int32(children), longest, max(0, math.MaxInt32-int64(max(used, e.maxLowCversion))), churned}
}

func (t *Tree) highest(nodes map[Node]struct{}, value func(*record) int32) (most uint32, path string) {
	var best Node
	for n := range nodes {
		if v := uint32(value(t.nodes.at(n))); v > most || v == most && n < best {
			most, best = v, n
		}
	}
	if best == 0 {
		return 0, ""
	}
	return most, string(t.AppendPath(nil, best))
}
