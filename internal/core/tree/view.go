package tree

import (
	"maps"
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// chunkSize is about how much Next appends, which bounds how long a write waits.
const chunkSize = 64 << 10

// A View is a tree as it was at Freeze, to be read once as a snapshot's body.
//
// It reads the live tree. Before a write touches a node that the view has yet
// to reach, the view takes a copy, and drops it again on getting there.
type View struct {
	tree   *Tree // nil after Release
	zxid   txn.Zxid
	digest uint64

	// Copies are in a store of their own, so that Release frees them by the page
	// and Next can free them while others read the tree.
	copies store
	copyOf map[Node]Node

	// What remains to be written, section by section.
	section    section
	sessions   map[int64]int32
	sessionIDs []int64
	acls       []aclEntry
	aclCount   int
	nextACL    aclID
	stack      []visit
	path       []byte // of the node written last
}

// A section is a part of a snapshot's body.
type section int

const (
	atStart section = iota
	inSessions
	inACLs
	inNodes
	atEnd
)

// A visit is a node to write, and after it its children and later siblings.
type visit struct {
	node      Node
	parentLen int // its parent's path is View.path[:parentLen]
}

// Freeze returns a view of the tree as it is now. It copies the tables of
// sessions and distinct ACLs, but no node. The last view must have been released.
func (t *Tree) Freeze() *View {
	if t.view != nil {
		panic("tree: Freeze while a view is live")
	}
	t.epoch++
	t.view = &View{
		tree: t, zxid: t.zxid, digest: t.digest,
		copies: newStore(), copyOf: map[Node]Node{},
		sessions: maps.Clone(t.sessions),
		acls:     slices.Clone(t.acls.entries), aclCount: len(t.acls.ids), nextACL: openID + 1,
		stack: []visit{{node: t.root}},
	}
	return t.view
}

// Zxid returns the tree's zxid at Freeze.
func (v *View) Zxid() txn.Zxid { return v.zxid }

// Digest returns the tree's digest at Freeze.
func (v *View) Digest() uint64 { return v.digest }

// Release ends the view, whether or not it was read to the end. It is a write
// to the tree. A second call does nothing.
func (v *View) Release() {
	if v.tree == nil {
		return
	}
	v.tree.view = nil
	v.copies.close()
	*v = View{zxid: v.zxid, digest: v.digest}
}

func (v *View) save(n Node, r *record) {
	live := &v.tree.nodes
	v.copyOf[n], _ = v.copies.add(r, live.name(r), live.data(r))
}

// Next appends the next part of the body to dst, and reports whether another
// follows. It is a read of the tree, for one goroutine at a time.
func (v *View) Next(dst []byte) (out []byte, more bool) {
	if v.tree == nil {
		panic("tree: Next on a released view")
	}
	for limit := len(dst) + chunkSize; len(dst) < limit && v.section != atEnd; {
		switch v.section {
		case atStart:
			v.sessionIDs, v.section = slices.Sorted(maps.Keys(v.sessions)), inSessions
			dst = wire.AppendInt(dst, int32(len(v.sessionIDs)))
		case inSessions:
			dst = v.appendSession(dst)
		case inACLs:
			dst = v.appendACL(dst)
		case inNodes:
			dst = v.appendNode(dst)
		}
	}
	return dst, v.section != atEnd
}

func (v *View) appendSession(dst []byte) []byte {
	if len(v.sessionIDs) == 0 {
		v.section = inACLs
		return wire.AppendInt(dst, int32(v.aclCount))
	}
	id := v.sessionIDs[0]
	v.sessionIDs = v.sessionIDs[1:]
	return wire.AppendInt(wire.AppendLong(dst, id), v.sessions[id])
}

func (v *View) appendACL(dst []byte) []byte {
	id := v.nextACL
	v.nextACL++
	if int(id) == len(v.acls) {
		v.section = inNodes
	} else if e := v.acls[id]; e.users > 0 {
		dst = append(wire.AppendLong(dst, id.key()), e.acl...)
	}
	return dst
}

func (v *View) appendNode(dst []byte) []byte {
	if len(v.stack) == 0 {
		v.section = atEnd
		return wire.AppendString(dst, endPath)
	}
	at := v.stack[len(v.stack)-1]
	v.stack = v.stack[:len(v.stack)-1]

	// Look for a copy first: the node may be gone, and its number reused.
	if saved, ok := v.copyOf[at.node]; ok {
		dst = v.appendRecord(dst, &v.copies, v.copies.at(saved), at.parentLen)
		v.copies.remove(saved)
		delete(v.copyOf, at.node)
		return dst
	}
	r := v.tree.nodes.at(at.node)
	r.mark = v.tree.epoch
	return v.appendRecord(dst, &v.tree.nodes, r, at.parentLen)
}

// appendRecord writes r and notes where it leads, so that r is not needed again.
func (v *View) appendRecord(dst []byte, from *store, r *record, parentLen int) []byte {
	if r.parent != 0 {
		v.path = append(append(v.path[:parentLen], '/'), from.name(r)...)
	}
	if r.next != 0 {
		v.stack = append(v.stack, visit{r.next, parentLen})
	}
	if r.first != 0 {
		v.stack = append(v.stack, visit{r.first, len(v.path)})
	}
	dst = append(wire.AppendInt(dst, int32(len(v.path))), v.path...)
	dst = wire.AppendLong(wire.AppendBuf(dst, from.data(r)), r.acl.key())
	return appendStat(dst, &r.Meta)
}
