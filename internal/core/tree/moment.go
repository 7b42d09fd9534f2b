package tree

import "github.com/zooid/zooid/internal/protocol/wire"

// A Moment is a way to read the tree that can outlast a write. At first it shows the tree as
// it is, and costs nothing. After Hold it goes on showing the tree as it was then, and its Nodes
// stay valid. So a long read, such as a list of a million children, can let writes pass between
// its steps, and still return what was true at one instant.
//
// All methods but Release count as reads of the tree.
type Moment struct {
	tree *Tree
	// hold is nil until Hold is called.
	hold *hold
}

// Now returns a Moment that is not held.
func (t *Tree) Now() Moment { return Moment{tree: t} }

// Hold fixes the Moment at the tree's present state, unless it is held already. It must be called
// before the first write that follows any use of the Moment. Until Release,
// each write first saves the nodes that it changes. That is cheaper if the parameter `whole` is
// false, and the caller must then use neither Lookup nor Data.
func (m *Moment) Hold(whole bool) {
	if m.hold == nil {
		m.hold = m.tree.past.addHold(whole)
	}
}

// Release ends the use of the Moment. It needs no lock on the tree.
func (m *Moment) Release() {
	if m.hold != nil {
		m.tree.past.removeHold(m.hold)
		m.hold = nil
	}
}

// saved returns n as it was at the Moment, or nil if n has not changed since.
func (m *Moment) saved(n Node) *savedNode {
	if m.hold == nil {
		return nil
	}
	old, _ := m.tree.past.nodes.at(n, m.hold.serial)
	return old
}

// Lookup returns the node at path, or 0.
func (m *Moment) Lookup(path []byte) Node {
	if m.hold != nil {
		if n, changed := m.tree.past.paths.at(string(path), m.hold.serial); changed {
			return n
		}
	}
	return m.tree.Lookup(path)
}

// Relinked reports whether path has led to another node at any time since the Moment. For a path that had no
// node then, it means that one was created, even if that is gone again. The rules for Lookup apply.
func (m *Moment) Relinked(path []byte) bool {
	if m.hold == nil {
		return false
	}
	_, changed := m.tree.past.paths.at(string(path), m.hold.serial)
	return changed
}

// Stat returns n's metadata as clients see it.
func (m *Moment) Stat(n Node) wire.Stat {
	if old := m.saved(n); old != nil {
		return old.stat
	}
	return m.tree.Stat(n)
}

// ACL returns n's ACL.
func (m *Moment) ACL(n Node) wire.ACL {
	if old := m.saved(n); old != nil {
		return old.acl
	}
	return m.tree.ACL(n)
}

// Data returns n's data, which is valid until the next write.
func (m *Moment) Data(n Node) []byte {
	if old := m.saved(n); old != nil {
		return old.data
	}
	return m.tree.Data(n)
}

// FirstChild returns n's oldest child, or 0.
func (m *Moment) FirstChild(n Node) Node {
	if old := m.saved(n); old != nil {
		return old.first
	}
	return m.tree.nodes.at(n).first
}

// Child returns n's name, which is valid until the next write, and its next sibling or 0.
func (m *Moment) Child(n Node) (name []byte, next Node) {
	if old := m.saved(n); old != nil {
		return old.name, old.next
	}
	r := m.tree.nodes.at(n)
	return m.tree.nodes.name(r), r.next
}

// Ephemerals returns the first of a session's ephemeral nodes, and how many there are. It must
// be called before Hold.
func (m *Moment) Ephemerals(session int64) (first Node, count int) {
	r := m.tree.sessionRing(session)
	return r.first, r.count
}

// NextEphemeral returns the next node that has the same owner as n. After the last, it returns
// the first again.
func (m *Moment) NextEphemeral(n Node) Node {
	if old := m.saved(n); old != nil {
		return old.nextOwned
	}
	return m.tree.links(n).next
}

// AppendPath appends the path of n, which must not be the root, to dst.
func (m *Moment) AppendPath(dst []byte, n Node) []byte {
	if m.hold == nil {
		return m.tree.AppendPath(dst, n)
	}
	names := make([][]byte, 0, 16)
	for n != m.tree.root {
		if old := m.saved(n); old != nil {
			names, n = append(names, old.name), old.parent
		} else {
			names, n = append(names, m.tree.Name(n)), m.tree.Parent(n)
		}
	}
	for i := len(names) - 1; i >= 0; i-- {
		dst = append(append(dst, '/'), names[i]...)
	}
	return dst
}
