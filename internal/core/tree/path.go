package tree

import (
	"bytes"
	"hash/maphash"
)

// storedPath spells the root as snapshots and digests do: as the empty path.
// Then every other path is its parent's, a slash and a name.
func storedPath(path []byte) []byte {
	if string(path) == "/" {
		return path[:0]
	}
	return path
}

// split cuts a stored path. It fails if there is no name, as for the root.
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

// find returns the node at a stored path, or 0.
func (t *Tree) find(path []byte) Node {
	if len(path) == 0 {
		return t.root
	}
	return t.index.find(t.hash(path), func(n Node) bool { return t.isAt(n, path) })
}

// parentOf returns the node under which path would be, or 0.
func (t *Tree) parentOf(path []byte) Node {
	parent, _, ok := split(path)
	if !ok {
		return 0
	}
	return t.find(parent)
}

// isAt compares path with the names from n up to the root.
func (t *Tree) isAt(n Node, path []byte) bool {
	for n != t.root {
		r := t.nodes.at(n)
		slash := len(path) - int(r.nameLen) - 1
		if slash < 0 || path[slash] != '/' || !bytes.Equal(path[slash+1:], t.nodes.name(r)) {
			return false
		}
		n, path = r.parent, path[:slash]
	}
	return len(path) == 0
}
