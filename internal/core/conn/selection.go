package conn

import (
	"time"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// statSize is the bytes of an encoded Stat.
const statSize = 68

// A selection is the state of one of Keeper's lists whose length and outcome depend on each node. It
// first picks the nodes, and only then writes them out, in one pass for each list of the reply.
type selection struct {
	// root is the node that the request names, and rootPath is the length of its path as a prefix.
	root     tree.Node
	rootPath int
	picked   []pickedNode
	// size is the bytes that the picked nodes will take in the reply.
	size int
	pass pass
	// index counts the picked nodes that the present pass has done. While a recursive list is picking,
	// those are the ones whose children it has begun to look at.
	index int
}

type pickedNode struct {
	node tree.Node
	// path is the length of the node's path. Only a recursive list sets it.
	path int32
}

type pass uint8

const (
	picking pass = iota
	writingNames
	writingStats
	writingData
)

func needsSelection(read *wire.Read) bool {
	return read.Op == wire.OpListRecursive || read.Filter != wire.AllChildren || read.WithStat || read.WithData
}

func newSelection(read *wire.Read, root tree.Node) *selection {
	s := &selection{root: root, rootPath: len(read.Path)}
	if s.rootPath == 1 {
		s.rootPath = 0
	}
	return s
}

func (l *listing) stepSelection(b []byte) []byte {
	s := l.selection
	switch {
	case s.size > maxBacklog:
		return l.fail(b, wire.BadArguments)
	case s.pass == picking && l.read.Op == wire.OpListRecursive:
		return l.pickDescendant(b)
	case s.pass == picking:
		return l.pickChild(b)
	case s.index == len(s.picked), s.pass == writingStats && !l.read.WithStat, s.pass == writingData && !l.read.WithData:
		return l.nextPass(b)
	}
	at, n, before := l.at(), s.picked[s.index].node, len(b)
	s.index++
	switch {
	case s.pass == writingStats:
		stat := at.Stat(n)
		b = stat.Append(b)
	case s.pass == writingData:
		// Keeper has no null data, and sends none.
		data := at.Data(n)
		b = append(wire.AppendInt(b, int32(len(data))), data...)
	case l.read.Op == wire.OpListRecursive:
		l.path = at.AppendPath(l.path[:0], n)
		l.rd.spent += pathWork + pathByteWork*time.Duration(len(l.path))
		b = wire.AppendBuf(b, l.path)
	default:
		name, _ := at.Child(n)
		b = wire.AppendBuf(b, name)
	}
	l.rd.spent += nameWork + copyWork(len(b)-before)
	return b
}

// pickChild looks at the next child. Its kind, Stat and data are only for a client that may read it.
func (l *listing) pickChild(b []byte) []byte {
	s, at, n := l.selection, l.at(), l.next
	if n == 0 {
		return l.nextPass(b)
	}
	var name []byte
	name, l.next = at.Child(n)
	if !l.mayRead(n) {
		return l.fail(b, wire.NoAuth)
	}
	stat := at.Stat(n)
	if filter := l.read.Filter; filter == wire.AllChildren || (filter == wire.EphemeralChildren) == (stat.EphemeralOwner != 0) {
		s.picked, s.size = append(s.picked, pickedNode{node: n}), s.size+childSize(&l.read, len(name), int(stat.DataLength))
	}
	return b
}

// childSize returns the bytes that a child takes in the reply to a list of children.
func childSize(read *wire.Read, name, data int) int {
	size := 4 + name
	if read.WithStat {
		size += statSize
	}
	if read.WithData {
		size += 4 + data
	}
	return size
}

// pickDescendant takes one step of a breadth-first walk, which skips each unreadable node with its subtree.
func (l *listing) pickDescendant(b []byte) []byte {
	s, at, n := l.selection, l.at(), l.next
	switch {
	case int64(len(s.picked)) == int64(l.read.Limit), n == 0 && s.index == len(s.picked):
		return l.nextPass(b)
	case n == 0:
		l.next = at.FirstChild(s.picked[s.index].node)
		l.rd.spent += nameWork
		s.index++
		return b
	}
	var name []byte
	name, l.next = at.Child(n)
	parent := s.rootPath
	if s.index > 0 {
		parent = int(s.picked[s.index-1].path)
	}
	if length := parent + 1 + len(name); l.mayRead(n) {
		s.picked, s.size = append(s.picked, pickedNode{n, int32(length)}), s.size+4+length
	}
	return b
}

func (l *listing) mayRead(n tree.Node) bool {
	list := l.at().ACL(n)
	l.rd.spent += nameWork + aclWork(list, l.ids)
	return l.rd.conn.hub.opts.Policy.Allows(list, wire.PermRead, l.ids)
}

// nextPass ends the present pass, and appends what comes before the entries of the next.
func (l *listing) nextPass(b []byte) []byte {
	s := l.selection
	countIf := func(wanted bool) int32 {
		if wanted {
			return int32(len(s.picked))
		}
		return 0
	}
	ended := s.pass
	s.pass, s.index = s.pass+1, 0
	switch {
	case ended == picking:
		return wire.AppendInt(l.succeed(b, s.root), countIf(true))
	case ended == writingNames && l.read.Op == wire.OpListWithData:
		return wire.AppendInt(l.stat.Append(b), countIf(l.read.WithStat))
	case ended == writingNames && l.read.Op == wire.OpFilteredList:
		b = l.stat.Append(b)
	case ended == writingStats:
		return wire.AppendInt(b, countIf(l.read.WithData))
	}
	l.reading, l.selection = false, nil
	return b
}
