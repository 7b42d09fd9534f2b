package tree

import "math"

const (
	// longList is the number of children from which a node is followed by name.
	longList = 1024
	// wornCounter is the same for the number of children ever created.
	wornCounter = 1 << 20
)

// extremes follows the nodes that near a limit, so that no one has to walk the
// tree to find them. Each set stays small: a member has earned its place with
// many nodes or many txns.
type extremes struct {
	shortLists [longList]int32 // how many nodes have each number of children, from 1
	long, worn map[Node]struct{}
	// unworn is the highest counter below wornCounter that any node has had.
	unworn uint32
}

func (e *extremes) resized(n Node, from, to int32) {
	if from < longList {
		e.shortLists[from]--
	}
	if to < longList {
		e.shortLists[to]++
	}
	switch {
	case from < longList && to == longList:
		e.long[n] = struct{}{}
	case from == longList && to < longList:
		delete(e.long, n)
	}
}

// counted takes the counter as unsigned, so that one that has wrapped is the most worn.
func (e *extremes) counted(n Node, cversion int32) {
	if uint32(cversion) >= wornCounter {
		e.worn[n] = struct{}{}
	} else {
		e.unworn = max(e.unworn, uint32(cversion))
	}
}

// Extremes say how near the tree is to its limits.
type Extremes struct {
	// Children is the length of the largest child list. ChildrenPath names its
	// parent, if that has 1,024 or more.
	Children     int32
	ChildrenPath string
	// SequenceRoom is the fewest sequence numbers that any node has left.
	// SequencePath names it, if it has used about a million or more.
	SequenceRoom int64
	SequencePath string
}

// Extremes visits only the nodes that are followed by name.
func (t *Tree) Extremes() Extremes {
	e := &t.extremes
	children, longest := t.highest(e.long, func(r *record) int32 { return r.Children })
	for size := uint32(longList - 1); size > children; size-- {
		if e.shortLists[size] > 0 {
			children = size
		}
	}
	used, worn := t.highest(e.worn, func(r *record) int32 { return r.Cversion })
	return Extremes{int32(children), longest, max(0, math.MaxInt32-int64(max(used, e.unworn))), worn}
}

func (t *Tree) highest(nodes map[Node]struct{}, figure func(*record) int32) (most uint32, path string) {
	var best Node
	for n := range nodes {
		if f := uint32(figure(t.nodes.at(n))); f > most || f == most && n < best {
			most, best = f, n
		}
	}
	if best == 0 {
		return 0, ""
	}
	return most, string(t.AppendPath(nil, best))
}
