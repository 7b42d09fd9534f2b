package tree

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/zooid/zooid/internal/core/tree/pages"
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
func (t *Tree) Ephemerals(session int64) iter.Seq[Node] { return t.ring(t.firstEphemeral(session)) }

// Reapable yields all containers and TTL nodes.
func (t *Tree) Reapable() iter.Seq[Node] { return t.ring(t.owned[reapableRing]) }

func (t *Tree) firstEphemeral(session int64) Node {
	if session == reapableRing {
		return 0
	}
	return t.owned[session]
}

// ringLinks join the ephemeral nodes of one session in a circular list, called a ring. They
// are stored in the node's variable-size part (its blob), not in its fixed-size record, so
// that nodes without an owner need no space for them.
type ringLinks struct{ next, prev Node }

// reapableRing is the key in Tree.owned of the one circular list that holds all containers and
// TTL nodes.
const reapableRing = ContainerOwner

func (t *Tree) ringOf(owner int64) int64 {
	if t.IsSession(owner) {
		return owner
	}
	return reapableRing
}

func (t *Tree) links(n Node) *ringLinks { return pages.As[ringLinks](t.nodes.blob(t.nodes.at(n))) }

func (t *Tree) ring(first Node) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for n := first; n != 0 && yield(n); {
			n = t.links(n).next
			if n == first {
				return
			}
		}
	}
}

func (t *Tree) joinRing(n Node, owner int64) {
	key := t.ringOf(owner)
	if key != reapableRing {
		t.ephemerals++
	}
	first := t.owned[key]
	if first == 0 {
		t.owned[key], *t.links(n) = n, ringLinks{n, n}
		return
	}
	last := t.links(first).prev
	*t.links(n) = ringLinks{next: first, prev: last}
	t.links(last).next, t.links(first).prev = n, n
}

func (t *Tree) leaveRing(n Node, owner int64) {
	key := t.ringOf(owner)
	if key != reapableRing {
		t.ephemerals--
	}
	l := *t.links(n)
	if l.next == n {
		delete(t.owned, key)
		return
	}
	t.links(l.prev).next, t.links(l.next).prev = l.next, l.prev
	if t.owned[key] == n {
		t.owned[key] = l.next
	}
}
