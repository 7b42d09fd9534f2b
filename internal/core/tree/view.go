package tree

import (
	"maps"
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// chunkSize is about how many bytes one call of Next appends. Writes to the
// tree must wait while Next runs, so this bounds their delay.
const chunkSize = 64 << 10

// A View is a tree as it was when Tree.Freeze was called, to be read once as a snapshot's
// body.
//
// The View reads the live tree, using copy-on-write. Before a write changes a
// node that the View has not yet reached, the View copies that node. It frees
// the copy after writing it out.
type View struct {
	tree   *Tree // nil after Release
	zxid   txn.Zxid
	digest uint64

	// copies holds the nodes saved before a write. It is separate from the tree's
	// storage, so that Release can free whole pages, and Next can free a copy
	// while other goroutines read the tree.
	copies nodeStore
	copyOf map[Node]Node

	// The remaining fields track the View's position in the body, and what it has yet to write.
	section    section
	sessions   map[int64]int32
	sessionIDs []int64
	acls       []aclEntry
	aclCount   int
	nextACL    aclID
	stack      []visit
	path       []byte // the path of the node written last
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

// A visit is an entry in a View's traversal stack: a node that has yet to be
// written, along with its descendants and its later siblings.
type visit struct {
	node      Node
	parentLen int // its parent's path is View.path[:parentLen]
}

// Freeze returns a View, from which a snapshot of the tree's current state can be written
// while the tree goes on changing. It copies the tables of sessions and distinct ACLs, but no
// node. Any earlier View must have been released.
func (t *Tree) Freeze() *View {
	if t.view != nil {
		panic("tree: Freeze while a view is live")
	}
	t.viewID++
	t.view = &View{
		tree: t, zxid: t.zxid, digest: t.digest,
		copies: newNodeStore(nil), copyOf: map[Node]Node{},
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

// Release frees the View, whether or not it was read to the end. For locking, it counts as a
// write to the tree. A second call does nothing.
func (v *View) Release() {
	if v.tree == nil {
		return
	}
	v.tree.view = nil
	v.copies.close()
	*v = View{zxid: v.zxid, digest: v.digest}
}

func (v *View) save(n Node, r *record) {
	v.copyOf[n] = v.copies.addCopy(&v.tree.nodes, r)
}

// Next appends the next part of the snapshot's body to dst, and reports whether more follows.
// It counts as a read of the tree, but only one goroutine at a time may call it.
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

	// Look first for a copy that was saved before a write, because the node may have been
	// deleted and its Node value reused.
	if saved, ok := v.copyOf[at.node]; ok {
		dst = v.appendRecord(dst, &v.copies, v.copies.at(saved), at.parentLen)
		v.copies.remove(saved)
		delete(v.copyOf, at.node)
		return dst
	}
	r := v.tree.nodes.at(at.node)
	r.doneForView = v.tree.viewID
	return v.appendRecord(dst, &v.tree.nodes, r, at.parentLen)
}

// appendRecord appends the node r to dst, and pushes its next sibling and first
// child on the stack, so that the View does not need r again.
func (v *View) appendRecord(dst []byte, from *nodeStore, r *record, parentLen int) []byte {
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
	m := from.meta(r)
	return appendStat(dst, &m)
}
