package tree

import (
	"bytes"
	"hash/maphash"
)

// storedPath returns path in the form that snapshots and digests use, in which
// the root is the empty path. Every other path is then its parent's path, a
// slash and a name.
func storedPath(path []byte) []byte {
	if string(path) == "/" {
		return path[:0]
	}
	return path
}

// split divides a path, in the form that storedPath returns, into the parent's path and the
// last name. ok is false if there is no last name, as for the root.
func split(path []byte) (parent, name []byte, ok bool) {
	i := bytes.LastIndexByte(path, '/')
	if i < 0 || i == len(path)-1 {
		return nil, nil, false
	}
	return path[:i], path[i+1:], true
}

func hasPrefix(path []byte, prefix string) bool {
	return len(path) >= len(prefix) && string(path[:len(prefix)]) == prefix
}

func (t *Tree) hash(path []byte) uint32 { return uint32(maphash.Bytes(t.seed, path)) }

// find returns the node at path, or 0. The root's path must be given as the empty path.
func (t *Tree) find(path []byte) Node {
	if len(path) == 0 {
		return t.root
	}
	return t.index.find(t.hash(path), func(n Node) bool { return t.isAt(n, path) })
}

// parentOf returns the parent of the node at path, or 0 if there is no such parent. The node
// itself need not exist.
func (t *Tree) parentOf(path []byte) Node {
	parent, _, ok := split(path)
	if !ok {
		return 0
	}
	return t.find(parent)
}

// isAt reports whether path is n's path, in the form that storedPath returns. It compares the
// names from n up to the root.
func (t *Tree) isAt(n Node, path []byte) bool {
	for n != t.root {
		r := t.nodes.at(n)
		slash := len(path) - r.nameLen() - 1
		if slash < 0 || path[slash] != '/' || !bytes.Equal(path[slash+1:], t.nodes.name(r)) {
			return false
		}
		n, path = r.parent, path[:slash]
	}
	return len(path) == 0
}
