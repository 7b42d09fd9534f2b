package tree

import (
	"iter"
	"maps"
	"math"
	"slices"
)

// ContainerOwner is the stored owner of a container.
const ContainerOwner int64 = math.MinInt64

const (
	ttlTag  int64 = -1 << 56 // a top byte of 0xff
	ttlMask int64 = 1<<40 - 1
)

// TTLOwner returns the stored owner of a TTL node.
func TTLOwner(ttlMs int64) int64 { return ttlTag | ttlMs }

// TTL returns the time to live that a stored owner encodes. ok is false if the
// owner does not encode a TTL, or if extended types are off.
func (t *Tree) TTL(owner int64) (ms int64, ok bool) {
	if !t.options.ExtendedTypes || owner&ttlTag != ttlTag {
		return 0, false
	}
	return owner & ttlMask, true
}

// IsSession reports whether a stored owner is a session's id.
func (t *Tree) IsSession(owner int64) bool {
	_, isTTL := t.TTL(owner)
	return owner != 0 && owner != ContainerOwner && !isTTL
}

// Session returns the timeout of a session, if it exists.
func (t *Tree) Session(id int64) (timeoutMs int32, ok bool) {
	timeoutMs, ok = t.sessions[id]
	return timeoutMs, ok
}

// Sessions yields each session's id and timeout in ms, in order of id.
func (t *Tree) Sessions() iter.Seq2[int64, int32] {
	return func(yield func(int64, int32) bool) {
		for _, id := range slices.Sorted(maps.Keys(t.sessions)) {
			if !yield(id, t.sessions[id]) {
				return
			}
		}
	}
}

// Ephemerals yields the nodes whose owner is session, even if that session does
// not exist.
func (t *Tree) Ephemerals(session int64) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		n := t.firstEphemeral(session)
		for left := t.EphemeralCount(session); left > 0 && yield(n); left-- {
			n = t.links(n).next
		}
	}
}

// EphemeralPaths is Ephemerals with each node's path, which is valid until the next one.
func (t *Tree) EphemeralPaths(session int64) iter.Seq2[Node, []byte] {
	return func(yield func(Node, []byte) bool) {
		var path []byte
		var parent Node
		var parentLen int
		for n := range t.Ephemerals(session) {
			// Most nodes have the same parent as the one before.
			r := t.nodes.at(n)
			if r.parent == parent {
				path = append(path[:parentLen], t.nodes.name(r)...)
			} else {
				path = t.AppendPath(path[:0], n)
				parent, parentLen = r.parent, len(path)-r.nameLen()
			}
			if !yield(n, path) {
				return
			}
		}
	}
}

// EphemeralCount returns the number of nodes whose owner is session, in constant time.
func (t *Tree) EphemeralCount(session int64) int { return t.sessionRing(session).count }

// EphemeralPathBytes returns the total length of the paths of those nodes, in constant time.
func (t *Tree) EphemeralPathBytes(session int64) int { return t.sessionRing(session).pathBytes }

func (t *Tree) firstEphemeral(session int64) Node { return t.sessionRing(session).first }

func (t *Tree) sessionRing(session int64) ring {
	if r := t.rings[session]; r != nil && session != reapableRing {
		return *r
	}
	return ring{}
}

// ReapableCount returns the number of containers and TTL nodes.
func (t *Tree) ReapableCount() int {
	if r := t.rings[reapableRing]; r != nil {
		return r.count
	}
	return 0
}

// NextReapable returns the next container or TTL node in turn, going round and round their ring,
// which must not be empty. So a caller can go through them all, a few at a time, while the tree changes.
// It may run beside reads, but only one goroutine may call it.
func (t *Tree) NextReapable() Node {
	r := t.rings[reapableRing]
	n := r.first
	r.first = t.links(n).next
	return n
}

// A ring is a circular list of nodes: the ephemeral nodes of one session, or all containers
// and TTL nodes. It is never empty.
type ring struct {
	first            Node
	count, pathBytes int
}

// An ownership is a node's owner, and its neighbours in that owner's ring. It is stored in the
// node's variable-size part (its blob), not in its fixed-size record, so that nodes without an
// owner need no space for it.
type ownership struct {
	owner      int64
	next, prev Node
}

// reapableRing is the key in Tree.rings of the ring that holds all containers and TTL nodes.
const reapableRing = ContainerOwner

func (t *Tree) ringKey(owner int64) int64 {
	if t.IsSession(owner) {
		return owner
	}
	return reapableRing
}

func (t *Tree) links(n Node) *ownership { return t.nodes.ownership(t.nodes.at(n)) }

func (t *Tree) joinRing(n Node, owner int64, path []byte) {
	key := t.ringKey(owner)
	if key != reapableRing {
		t.ephemerals++
	}
	r, own := t.rings[key], t.links(n)
	if r == nil {
		t.rings[key], own.next, own.prev = &ring{first: n, count: 1, pathBytes: len(path)}, n, n
		return
	}
	r.count, r.pathBytes = r.count+1, r.pathBytes+len(path)
	own.next, own.prev = r.first, t.links(r.first).prev
	t.saveForMoments(own.prev)
	t.links(own.prev).next, t.links(own.next).prev = n, n
}

func (t *Tree) leaveRing(n Node, owner int64, path []byte) {
	key := t.ringKey(owner)
	if key != reapableRing {
		t.ephemerals--
	}
	r, own := t.rings[key], t.links(n)
	r.count, r.pathBytes = r.count-1, r.pathBytes-len(path)
	if r.count == 0 {
		delete(t.rings, key)
		return
	}
	t.saveForMoments(own.prev)
	t.links(own.prev).next, t.links(own.next).prev = own.next, own.prev
	if r.first == n {
		r.first = own.next
	}
}
