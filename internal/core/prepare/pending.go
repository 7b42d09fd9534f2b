package prepare

import (
	"iter"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A node holds the parts of a znode that are needed to check a write.
type node struct {
	tree.Meta
	acl    wire.ACL
	exists bool
}

// size returns about how many bytes the node takes at the given path.
func (n *node) size(path []byte) int64 {
	const overhead = 100
	if !n.exists {
		return 0
	}
	return int64(overhead+len(path)+len(n.acl)) + int64(n.DataLength)
}

// edit is one node's state after a txn that has not been applied.
type edit struct {
	path     string
	zxid     txn.Zxid
	node     node
	change   tree.Usage
	previous *edit // the previous edit of this path, which pending.undo restores
}

func (e *edit) parent() string { return e.path[:max(1, strings.LastIndexByte(e.path, '/'))] }

type closing struct {
	session int64
	zxid    txn.Zxid
}

// pending is the tree as it will be once all proposed txns have been applied.
// It overlays the edits of those txns on the real tree.
type pending struct {
	tree   *tree.Tree
	digest uint64
	newest map[string]*edit
	edits  []*edit // oldest first
	// closing holds the sessions whose close is proposed but not yet applied.
	// Their ephemerals count as deleted without an edit for each, because a
	// session may have millions.
	closing map[int64]bool
	closes  []closing
	// created lists each session's ephemerals that the tree does not have yet.
	created map[int64][]*edit
	// born lists the pending creates by their parent's path, oldest first. Only a recursive remove
	// needs it, so it is nil unless Options.Keeper is set.
	born map[string][]*edit
	// charged caches, by quota path, the usage that the pending edits add. It has
	// an entry only for the quotas for which the method inFlight has been called.
	charged map[string]tree.Usage
	// grown is about how many bytes the edits of the newest txn add to the tree.
	grown int64
}

func (p *pending) get(path []byte) node {
	var n node
	if e := p.newest[string(path)]; e != nil {
		n = e.node
	} else if at := p.tree.Lookup(path); at != 0 && len(path) > 0 {
		n = node{p.tree.Meta(at), p.tree.ACL(at), true}
	}
	if n.Owner != 0 && p.closing[n.Owner] {
		return node{}
	}
	return n
}

// put records that the txn with the given zxid changes the node at path from the state `old`
// to the state `now`.
func (p *pending) put(path []byte, zxid txn.Zxid, old, now node) *edit {
	if old.exists {
		p.digest -= old.Digest(path)
	}
	if now.exists {
		p.digest += now.Digest(path)
	}
	e := &edit{path: string(path), zxid: zxid, node: now, change: growth(old, now), previous: p.newest[string(path)]}
	p.grown += now.size(path) - old.size(path)
	p.newest[e.path] = e
	p.edits = append(p.edits, e)
	p.tally(e, 1)
	if p.isListedAsBorn(e) {
		p.born[e.parent()] = append(p.born[e.parent()], e)
	}
	return e
}

// undo removes the edits of the newest txn, which has the given zxid. It
// restores the given digest, which is the one from before that txn.
func (p *pending) undo(zxid txn.Zxid, digest uint64) {
	p.digest = digest
	for len(p.edits) > 0 && p.edits[len(p.edits)-1].zxid == zxid {
		e := p.edits[len(p.edits)-1]
		p.edits = p.edits[:len(p.edits)-1]
		p.tally(e, -1)
		p.newest[e.path] = e.previous
		if e.previous == nil {
			delete(p.newest, e.path)
		}
		if list := p.created[e.node.Owner]; len(list) > 0 && list[len(list)-1] == e {
			setList(p.created, e.node.Owner, list[:len(list)-1])
		}
		if p.isListedAsBorn(e) {
			list := p.born[e.parent()]
			setList(p.born, e.parent(), list[:len(list)-1])
		}
	}
}

// Applied drops the pending state of the txns up to zxid, which the caller has
// applied to the tree.
func (p *pending) Applied(zxid txn.Zxid) {
	for len(p.edits) > 0 && p.edits[0].zxid <= zxid {
		e := p.edits[0]
		p.edits[0], p.edits, e.previous = nil, p.edits[1:], nil
		p.tally(e, -1)
		if p.newest[e.path] == e {
			delete(p.newest, e.path)
		}
		if list := p.created[e.node.Owner]; len(list) > 0 && list[0] == e {
			setList(p.created, e.node.Owner, list[1:])
		}
		if p.isListedAsBorn(e) {
			setList(p.born, e.parent(), p.born[e.parent()][1:])
		}
	}
	for len(p.closes) > 0 && p.closes[0].zxid <= zxid {
		delete(p.closing, p.closes[0].session)
		p.closes = p.closes[1:]
	}
}

func setList[K comparable](lists map[K][]*edit, key K, list []*edit) {
	lists[key] = list
	if len(list) == 0 {
		delete(lists, key)
	}
}

func (p *pending) isListedAsBorn(e *edit) bool { return p.born != nil && e.change.Count > 0 }

// children yields the paths of the children of a node other than the root, which has `count` of them. It
// stops at that count, and looks at the newest creates first. So it spends no time on the children
// of an earlier node that had the same path.
func (p *pending) children(parent []byte, count int32) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		left, seen := count, map[string]bool{}
		// offer reports whether to go on.
		offer := func(path []byte) bool {
			if seen[string(path)] || !p.get(path).exists {
				return true
			}
			left--
			return yield(path) && left > 0
		}
		if count == 0 {
			return
		}
		for _, e := range slices.Backward(p.born[string(parent)]) {
			if !offer([]byte(e.path)) {
				return
			}
			seen[e.path] = true
		}
		if n := p.tree.Lookup(parent); n != 0 {
			for name := range p.tree.Children(n) {
				if !offer(slices.Concat(parent, []byte("/"), name)) {
					return
				}
			}
		}
	}
}
