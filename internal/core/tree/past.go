package tree

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// past keeps the earlier versions of nodes that held Moments need. All Moments share them, so a
// write saves a node at most once, however many Moments are held.
type past struct {
	// mu guards holds and lastSerial, because readers hold and release Moments concurrently.
	mu         sync.Mutex
	holds      []*hold // oldest first
	lastSerial uint64
	// These sum up the field `holds`, so that a write needs no lock. They are the serials of the
	// first hold, the last one, and the last one that is whole. Each is 0 if there is no such hold.
	oldest, newest, newestWhole atomic.Uint64

	nodes versions[Node, *savedNode]
	// paths has the node that each path named, or 0, before a create or a delete changed that.
	paths versions[string, Node]
}

// A hold is one held Moment. A later hold has a higher serial.
type hold struct {
	serial uint64
	// whole means that the Moment also needs the nodes' data, and lookups by path.
	whole bool
}

// A savedNode is a copy of a node, made before a write changed it.
type savedNode struct {
	stat                           wire.Stat
	acl                            wire.ACL
	name, data                     []byte
	parent, first, next, nextOwned Node
}

func (p *past) isHeld() bool { return p.newest.Load() != 0 }

func (p *past) addHold(whole bool) *hold {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastSerial++
	h := &hold{serial: p.lastSerial, whole: whole}
	p.holds = append(p.holds, h)
	p.sumUp()
	return h
}

func (p *past) removeHold(h *hold) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holds = slices.DeleteFunc(p.holds, func(other *hold) bool { return other == h })
	p.sumUp()
}

func (p *past) sumUp() {
	var oldest, newest, newestWhole uint64
	for _, h := range p.holds {
		oldest, newest = cmp.Or(oldest, h.serial), h.serial
		if h.whole {
			newestWhole = h.serial
		}
	}
	p.oldest.Store(oldest)
	p.newest.Store(newest)
	p.newestWhole.Store(newestWhole)
}

// saveForMoments must be called before any change to n that a Moment could see.
func (t *Tree) saveForMoments(n Node) {
	newest := t.past.newest.Load()
	if newest == 0 || t.past.nodes.covers(n, newest) {
		return
	}
	r := t.nodes.at(n)
	old := &savedNode{stat: t.Stat(n), acl: t.ACL(n), name: bytes.Clone(t.nodes.name(r)), parent: r.parent, first: r.first, next: r.next}
	if r.isOwned() {
		old.nextOwned = t.nodes.ownership(r).next
	}
	if whole := t.past.newestWhole.Load(); whole != 0 && !t.past.nodes.covers(n, whole) {
		old.data = bytes.Clone(t.nodes.data(r))
	}
	t.past.nodes.add(n, newest, old)
}

// savePath must be called before the node at path is created or deleted.
func (p *past) savePath(path []byte, old Node) {
	if newest := p.newestWhole.Load(); newest != 0 && !p.paths.covers(string(path), newest) {
		p.paths.add(string(path), newest, old)
	}
}

// isStale reports whether versions are kept although no Moment is held.
func (p *past) isStale() bool { return p.nodes.byKey != nil && !p.isHeld() }

// prune drops the versions that no held Moment can need.
func (p *past) prune() {
	if p.nodes.byKey != nil {
		oldest := p.oldest.Load()
		p.nodes.prune(oldest)
		p.paths.prune(oldest)
	}
}

// versions keeps earlier values by key.
type versions[K comparable, V any] struct {
	byKey map[K][]version[V] // oldest first
	// order has the key of each version, oldest first.
	order []K
}

// A version is what the holds up to the serial `upTo` see, except for those that an earlier
// version of the same key covers.
type version[V any] struct {
	upTo  uint64
	value V
}

// at returns the value that the hold with this serial sees. If ok is false, the hold sees the
// present value.
func (v *versions[K, V]) at(key K, serial uint64) (value V, ok bool) {
	for _, old := range v.byKey[key] {
		if old.upTo >= serial {
			return old.value, true
		}
	}
	return value, false
}

// covers reports whether the holds up to this serial all have their version of the key.
func (v *versions[K, V]) covers(key K, serial uint64) bool {
	list := v.byKey[key]
	return len(list) > 0 && list[len(list)-1].upTo >= serial
}

func (v *versions[K, V]) add(key K, upTo uint64, value V) {
	if v.byKey == nil {
		v.byKey = map[K][]version[V]{}
	}
	v.byKey[key] = append(v.byKey[key], version[V]{upTo, value})
	v.order = append(v.order, key)
}

// prune drops versions that are only for holds below the serial `oldest`. If that is 0, nothing
// is held, and it drops them all.
func (v *versions[K, V]) prune(oldest uint64) {
	// Dropping more at once would hold up the write. A txn saves far fewer on average.
	const most = 4096
	if oldest == 0 {
		*v = versions[K, V]{}
	}
	for dropped := 0; dropped < most && len(v.order) > 0; dropped++ {
		key := v.order[0]
		list := v.byKey[key]
		switch {
		case list[0].upTo >= oldest:
			return
		case len(list) == 1:
			delete(v.byKey, key)
		default:
			v.byKey[key] = slices.Delete(list, 0, 1)
		}
		v.order = v.order[1:]
	}
}
