// Package tree holds the znodes and the session table. It applies txns, answers
// reads, maintains the digest, and writes and loads the body of a snapshot.
//
// A Tree has no lock, so the caller must allow either one writer or many
// readers. Apply, SetConfig, Restart, ForgetMembers, Tidy, Freeze, View.Release
// and Close are writes. A Node, and any name or data that a read returned, is
// valid only until the next write, which may move or unmap its memory. A reader
// that needs more time takes a Moment or a Pin.
//
// Except in Quotas, the order of iteration depends only on the operations
// applied, which keeps the simulator deterministic. Nodes live outside the Go
// heap, so a Tree must be closed.
package tree

import (
	"hash/maphash"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/zooid/zooid/internal/core/tree/pages"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	systemPath = "/zookeeper"
	quotaPath  = systemPath + "/quota"
	// ConfigPath is the node that shows the membership.
	ConfigPath = systemPath + "/config"
)

// Options configure a Tree.
type Options struct {
	// ExtendedTypes makes a stored owner whose top byte is 0xff mean a TTL, not a
	// session id.
	ExtendedTypes bool
	// Supply, if it is not nil, gives the tree memory that other cores have prepared.
	Supply pages.Supply
}

// A Node is a handle to a znode, valid until the next write to the tree, unless it comes
// from a held Moment. The zero Node means no znode.
type Node uint32

// A Tree is the replicated state: znodes and sessions.
type Tree struct {
	options  Options
	nodes    nodeStore
	root     Node
	seed     maphash.Seed // random, so that no client can choose colliding paths
	index    index        // every node but the root, by the hash of its path
	acls     aclTable
	sessions map[int64]int32
	rings    map[int64]*ring // the nodes that have an owner, by the key that ringKey gives
	quotas   quotas
	extremes extremes
	// belowChildren counts each node's descendants other than its children, so that nobody has
	// to walk a subtree to count it. It leaves out the root, and the nodes whose count is 0.
	belowChildren map[Node]int32
	// unsettledCount has yet to be added to belowChildren for the node `unsettled` and its ancestors.
	unsettled      Node
	unsettledCount int32
	// longNames has, for each node, the total length of its children's names of more than
	// ShortName bytes. It leaves out the nodes that have none.
	longNames map[Node]int64

	zxid       txn.Zxid
	digest     uint64
	count      int
	ephemerals int
	dataSize   int64

	view   *View
	viewID uint32 // incremented by each Freeze; see record.doneForView

	past       past
	pins       pins
	compaction compaction

	// Scratch space, kept here so that Apply does not allocate.
	effect Effect
	path   []byte
}

// New returns a tree of the four system nodes, at zxid 0.
func New(o Options) *Tree {
	t := newEmpty(o)
	t.insert(0, nil, []byte{}, Meta{}, openID)
	t.addSystemNodes()
	return t
}

func newEmpty(o Options) *Tree {
	return &Tree{
		options:       o,
		nodes:         newNodeStore(o.Supply),
		seed:          maphash.MakeSeed(),
		acls:          newACLTable(),
		sessions:      map[int64]int32{},
		rings:         map[int64]*ring{},
		belowChildren: map[Node]int32{},
		longNames:     map[Node]int64{},
		extremes:      extremes{large: map[Node]struct{}{}, churned: map[Node]struct{}{}},
	}
}

// addSystemNodes adds /zookeeper and its two children, if they are missing.
// This does not raise their parents' cversions.
func (t *Tree) addSystemNodes() {
	add := func(path []byte, m Meta, perms wire.Perm) {
		if t.find(path) == 0 {
			t.insert(t.parentOf(path), path, []byte{}, m, t.acls.intern(wire.WorldACL(perms)))
		}
	}
	add([]byte(systemPath), Meta{}, wire.PermAll)
	add([]byte(quotaPath), Meta{}, wire.PermAll)
	add([]byte(ConfigPath), Meta{Aversion: -1}, wire.PermRead)
	t.settleCounts()
}

// Close frees the tree's memory, and releases the View that Freeze made for a snapshot, if
// there is one.
func (t *Tree) Close() {
	if t.view != nil {
		t.view.Release()
	}
	t.pins.copyOutAll()
	t.nodes.close()
	t.index.close()
}

// Lookup returns the node at path, or 0. Both "/" and "" are the root.
func (t *Tree) Lookup(path []byte) Node { return t.find(storedPath(path)) }

// Guess is a cheaper Lookup that compares only the path's hash, so it may
// return the wrong node. Use it only for estimates.
func (t *Tree) Guess(path []byte) Node {
	path = storedPath(path)
	if len(path) == 0 {
		return t.root
	}
	return t.index.find(t.hash(path), func(Node) bool { return true })
}

// Data returns n's data. The result is nil if the client stored null, and not
// nil if it stored empty data.
func (t *Tree) Data(n Node) []byte { return t.nodes.data(t.nodes.at(n)) }

// ACL returns n's ACL. The caller may keep it, but not change it.
func (t *Tree) ACL(n Node) wire.ACL { return t.acls.entries[t.nodes.at(n).acl].acl }

// LongestACL returns an upper bound on the bytes of any ACL but the open one.
func (t *Tree) LongestACL() int { return t.acls.longest }

// Meta returns n's metadata as it is stored.
func (t *Tree) Meta(n Node) Meta { return t.nodes.meta(t.nodes.at(n)) }

// Parent returns n's parent, or 0 for the root.
func (t *Tree) Parent(n Node) Node { return t.nodes.at(n).parent }

// Name returns the last element of n's path.
func (t *Tree) Name(n Node) []byte { return t.nodes.name(t.nodes.at(n)) }

// Stat returns n's metadata as clients see it.
func (t *Tree) Stat(n Node) wire.Stat {
	m := t.Meta(n)
	return t.StatOf(&m)
}

// StatOf returns stored metadata as clients see it.
func (t *Tree) StatOf(m *Meta) wire.Stat {
	s := wire.Stat{
		Czxid: m.Czxid, Mzxid: m.Mzxid, Pzxid: m.Pzxid, Ctime: m.Ctime, Mtime: m.Mtime,
		Version: m.Version, Aversion: m.Aversion,
		// The stored cversion counts creates; clients see creates and deletes.
		Cversion:   2*m.Cversion - m.Children,
		DataLength: m.DataLength, NumChildren: m.Children,
	}
	if t.IsSession(m.Owner) {
		s.EphemeralOwner = m.Owner
	}
	return s
}

// Children yields the names of n's children, in the order they were added.
func (t *Tree) Children(n Node) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for child := t.nodes.at(n).first; child != 0; {
			r := t.nodes.at(child)
			if !yield(t.nodes.name(r)) {
				return
			}
			child = r.next
		}
	}
}

// ShortName is the length of the longest name that LongNameBytes leaves out.
const ShortName = 64

// LongNameBytes returns the total length of the long names among n's children, in constant time.
func (t *Tree) LongNameBytes(n Node) int64 { return t.longNames[n] }

// Descendants returns the number of nodes below n, in constant time.
func (t *Tree) Descendants(n Node) int {
	if n == t.root {
		return t.count - 1
	}
	return int(t.nodes.at(n).Children) + int(t.belowChildren[n])
}

// subtree yields the node `top` and all its descendants. It does not recurse,
// because a path may be half a million levels deep.
func (t *Tree) subtree(top Node) iter.Seq2[Node, *record] {
	return func(yield func(Node, *record) bool) {
		for n := top; ; {
			r := t.nodes.at(n)
			if !yield(n, r) {
				return
			}
			if r.first != 0 {
				n = r.first
				continue
			}
			for n != top && r.next == 0 {
				n = r.parent
				r = t.nodes.at(n)
			}
			if n == top {
				return
			}
			n = r.next
		}
	}
}

// HasOnlyASCIIPaths reports whether every path consists of ASCII characters only. It visits
// every node.
func (t *Tree) HasOnlyASCIIPaths() bool {
	for _, r := range t.subtree(t.root) {
		if slices.ContainsFunc(t.nodes.name(r), func(b byte) bool { return b >= utf8.RuneSelf }) {
			return false
		}
	}
	return true
}

// AppendPath appends n's path to dst.
func (t *Tree) AppendPath(dst []byte, n Node) []byte {
	if n == t.root {
		return append(dst, '/')
	}
	size := 0
	for r := t.nodes.at(n); r.parent != 0; r = t.nodes.at(r.parent) {
		size += 1 + r.nameLen()
	}
	end := len(dst) + size
	dst = slices.Grow(dst, size)[:end]
	for r := t.nodes.at(n); r.parent != 0; r = t.nodes.at(r.parent) {
		end -= 1 + r.nameLen()
		dst[end] = '/'
		copy(dst[end+1:], t.nodes.name(r))
	}
	return dst
}

// Zxid returns the zxid of the last txn applied.
func (t *Tree) Zxid() txn.Zxid { return t.zxid }

// Digest returns the tree's digest: the sum of every node's Meta.Digest, modulo
// 2^64.
func (t *Tree) Digest() uint64 { return t.digest }

// Memory returns about how many bytes the nodes and their ACLs take. It leaves out the gaps
// that deleted nodes have left, so it falls with each delete.
func (t *Tree) Memory() int64 {
	// The index is half full on average, and each ACL is kept both as a value and as a key.
	const indexPerNode, perACL = 16, 96
	used, _ := t.nodes.size()
	return used + indexPerNode*int64(t.count) + 2*t.acls.size + perACL*int64(len(t.acls.ids))
}

// Stats are a tree's totals.
type Stats struct {
	Nodes        int // including the root
	Ephemerals   int // excluding containers and TTL nodes
	Sessions     int
	DataSize     int64 // bytes of paths and data
	SnapshotSize int64 // about the size of a snapshot's body
}

// Stats returns the totals, in constant time.
func (t *Tree) Stats() Stats {
	return Stats{
		Nodes: t.count, Ephemerals: t.ephemerals, Sessions: len(t.sessions), DataSize: t.dataSize,
		SnapshotSize: t.dataSize + t.acls.size + int64(t.count*nodeOverhead+len(t.sessions)*sessionSize),
	}
}
