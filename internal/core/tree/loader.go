package tree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// maxField is the largest length that the Loader accepts for a path, a node's
// data or a string in an ACL.
const maxField = 1 << 30

// An item is the unit of parsing: the Loader acts on an item once all its bytes
// have arrived. Each ACL entry is its own item, so that a long ACL that arrives
// in small pieces is not parsed again for every piece.
type item int

const (
	sessionCountItem item = iota
	sessionItem
	aclCountItem
	aclHeadItem // a key and the number of entries
	aclEntryItem
	nodeItem // a node, or the path that ends the body
	noItem
)

// A Loader builds a tree from the body of a snapshot, which may arrive in
// pieces of any size. It allocates memory only for bytes that have arrived, so
// a corrupt length field cannot exhaust memory.
type Loader struct {
	tree    *Tree // nil after Tree or Close
	err     error
	offset  int64 // where the next item starts in the body
	next    item
	partial []byte // the start of the next item, if a piece ended inside it

	left        int32 // sessions or ACLs to come
	entriesLeft int32 // entries to come in the current ACL
	aclKey      int64
	acls        map[int64]wire.ACL
	unresolved  wire.ACL

	// parent and parentPath cache the last node's parent, because siblings mostly
	// come one after another.
	parent     Node
	parentPath []byte
	// unindexed lists the loaded nodes that are not yet in the index. They are
	// added in batches, so that their CPU cache misses overlap.
	unindexed []cell
}

// NewLoader returns a Loader of a tree whose last txn is zxid.
func NewLoader(o Options, zxid txn.Zxid) *Loader {
	t := newEmpty(o)
	t.zxid = zxid
	return &Loader{tree: t, acls: map[int64]wire.ACL{}, unresolved: wire.WorldACL(0)}
}

// Load parses the next piece of the body, and returns how many bytes of p it
// used. It uses all of p unless the body ends within p, in which case the
// result `done` is true. It keeps no reference to p. After an error, every call
// fails.
func (l *Loader) Load(p []byte) (n int, done bool, err error) {
	for l.err == nil && l.next != noItem && n < len(p) {
		b, used, err := l.gather(p[n:])
		n += used
		if b != nil {
			err = l.accept(b)
		}
		if err != nil {
			l.err = fmt.Errorf("snapshot body, at byte %d: %w", l.offset, err)
		}
		l.offset += int64(len(b))
	}
	return n, l.next == noItem, l.err
}

// Tree returns the loaded tree, which the caller must close. Call it once, after
// Load has reported done.
func (l *Loader) Tree() *Tree {
	if l.next != noItem || l.tree == nil {
		panic("tree: no loaded tree to take")
	}
	t := l.tree
	*l = Loader{next: noItem}
	t.addSystemNodes()
	t.recountAll()
	return t
}

// Close frees the tree, unless Tree has handed it to the caller.
func (l *Loader) Close() {
	if l.tree != nil {
		l.tree.Close()
	}
	*l = Loader{err: errors.New("snapshot loader is closed")}
}

// gather returns the bytes of the next item, or nil if p ends before the item
// does. It copies only an item that spans pieces, and never consumes bytes
// beyond the item.
func (l *Loader) gather(p []byte) (whole []byte, used int, err error) {
	if len(l.partial) == 0 {
		if size, err := l.next.measure(p); err == nil && size <= len(p) {
			return p[:size], size, nil
		}
	}
	for {
		size, err := l.next.measure(l.partial)
		switch {
		case err != nil:
			return nil, used, err
		case size == len(l.partial):
			whole, l.partial = l.partial, l.partial[:0]
			return whole, used, nil
		case used == len(p):
			return nil, used, nil
		}
		take := min(size-len(l.partial), len(p)-used)
		l.partial = append(l.partial, p[used:used+take]...)
		used += take
	}
}

// measure returns the size of the item at the start of b. If b is too short to
// tell, it returns a lower bound, which is above len(b).
func (it item) measure(b []byte) (size int, err error) {
	switch it {
	case sessionItem:
		return sessionSize, nil
	case aclHeadItem:
		return aclKeySize + intSize, nil
	case aclEntryItem:
		if size, err = skipField(b, intSize); err != nil {
			return 0, err
		}
		return skipField(b, size)
	case nodeItem:
		if size, err = skipField(b, 0); err != nil || size > len(b) || string(b[intSize:size]) == endPath {
			return size, err
		}
		size, err = skipField(b, size)
		return size + aclKeySize + statSize, err
	}
	return intSize, nil
}

// skipField returns the offset at which the length-prefixed field at b[start:]
// ends. If b is too short to hold the length, it returns the end of the length.
func skipField(b []byte, start int) (end int, err error) {
	end = start + intSize
	if end > len(b) {
		return end, nil
	}
	length := int(int32(binary.BigEndian.Uint32(b[start:])))
	if length < -1 || length > maxField {
		return 0, fmt.Errorf("a field claims %d bytes", length)
	}
	return end + max(length, 0), nil
}

// accept acts on one whole item, and decides which comes next.
func (l *Loader) accept(b []byte) error {
	r := wire.NewReader(b)
	switch l.next {
	case sessionCountItem:
		l.left = r.Int()
		return l.expect(l.left, sessionItem, aclCountItem)
	case sessionItem:
		id := r.Long()
		l.tree.sessions[id] = r.Int()
		l.left--
		return l.expect(l.left, sessionItem, aclCountItem)
	case aclCountItem:
		l.left = r.Int()
		return l.expect(l.left, aclHeadItem, nodeItem)
	case aclHeadItem:
		l.aclKey, l.entriesLeft = r.Long(), r.Int()
		l.acls[l.aclKey] = bytes.Clone(b[aclKeySize:])
		l.left--
		return l.expectEntry()
	case aclEntryItem:
		l.acls[l.aclKey] = append(l.acls[l.aclKey], b...)
		l.entriesLeft--
		return l.expectEntry()
	}
	return l.acceptNode(&r)
}

// expect sets the next item: inList if the current list has items left, and
// otherwise afterList.
func (l *Loader) expect(left int32, inList, afterList item) error {
	switch {
	case left < 0:
		return fmt.Errorf("a list claims %d items", left)
	case left > 0:
		l.next = inList
	default:
		l.next = afterList
	}
	return nil
}

func (l *Loader) expectEntry() error {
	afterACL := aclHeadItem
	if l.left == 0 {
		afterACL = nodeItem
	}
	return l.expect(l.entriesLeft, aclEntryItem, afterACL)
}

func (l *Loader) acceptNode(r *wire.Reader) error {
	const batch = 64
	t, path := l.tree, r.Buf()
	switch {
	case t.root == 0 && len(path) > 0:
		return errors.New("the first node is not the root")
	case string(path) == endPath:
		err := l.index()
		if err == nil {
			l.next = noItem
		}
		return err
	case t.root == 0:
	case len(path) == 0:
		return errors.New("the root is listed twice")
	default:
		if err := l.findParent(path); err != nil {
			return err
		}
	}
	data, acl := r.Buf(), l.resolve(r.Long())
	if n := t.attach(l.parent, path, data, readStat(r), acl); n != t.root {
		l.unindexed = append(l.unindexed, cell{t.hash(path), n})
	}
	if len(l.unindexed) < batch {
		return nil
	}
	return l.index()
}

func (l *Loader) findParent(path []byte) error {
	parent, _, ok := split(path)
	if ok && (l.parent == 0 || !bytes.Equal(parent, l.parentPath)) {
		if err := l.index(); err != nil {
			return err
		}
		l.parent, l.parentPath = l.tree.find(parent), append(l.parentPath[:0], parent...)
	}
	if !ok || l.parent == 0 {
		return fmt.Errorf("node %.200q has no parent", path)
	}
	return nil
}

func (l *Loader) index() error {
	t := l.tree
	t.index.prefetch(l.unindexed)
	for _, c := range l.unindexed {
		twin := func(n Node) bool {
			a, b := t.nodes.at(n), t.nodes.at(c.node)
			return a.parent == b.parent && bytes.Equal(t.nodes.name(a), t.nodes.name(b))
		}
		if t.index.find(c.hash, twin) != 0 {
			return fmt.Errorf("node %.200q is listed twice", t.AppendPath(nil, c.node))
		}
		t.index.insert(c.hash, c.node)
	}
	l.unindexed = l.unindexed[:0]
	return nil
}

// resolve returns the tree's id for the ACL that has this key in the snapshot.
// Apache writes the ACL table before the nodes while writes continue, so the
// table may lack a key. A node with a missing key gets an ACL that denies
// everyone, until the replay of the log supplies the real one. An empty list
// would instead grant everything.
func (l *Loader) resolve(key int64) aclID {
	if key == openKey {
		return openID
	}
	acl, ok := l.acls[key]
	if !ok {
		acl = l.unresolved
	}
	return l.tree.acls.intern(acl)
}
