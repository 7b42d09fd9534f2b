package prepare

import (
	"bytes"
	"slices"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// closeSession returns the change that closes the txn's session. It lists only
// as many of the session's ephemerals as fit in a txn that Apache can read.
// Both Apache and zooid delete all of the session's ephemerals, listed or not,
// so the close is still atomic.
func (p *Preparer) closeSession() txn.Change {
	session, zxid := p.txn.Session, p.txn.Zxid
	c := txn.Change{Type: wire.OpCloseSession}
	if p.closing[session] || !p.tree.IsSession(session) {
		return c
	}
	size := txn.HeaderSize + 16
	count, length := p.tree.EphemeralCount(session), p.tree.EphemeralPathBytes(session)
	listed := make([]byte, 0, min(length, p.opts.MaxTxn))
	// Size the buffers once. Growing them would copy megabytes while all writes wait.
	averagePath := max(1, length/max(1, count))
	c.Paths = slices.Grow(c.Paths, min(count, cap(listed)/averagePath))
	p.scratch = slices.Grow(p.scratch[:0], cap(listed))
	var parents families
	p.ephemerals(session, func(path []byte, m *tree.Meta) {
		size += 4 + len(path)
		if size <= p.opts.MaxTxn {
			// If append moves the buffer, the earlier paths keep the old one.
			listed = append(listed, path...)
			c.Paths = append(c.Paths, listed[len(listed)-len(path):])
		}
		p.digest -= m.Digest(path)
		parents.count(path)
	})
	for _, f := range parents.list {
		p.removeChildren(f.parent, p.get(f.parent), f.children)
	}
	p.closing[session] = true
	p.closes = append(p.closes, closing{session, zxid})
	slices.SortFunc(c.Paths, bytes.Compare)
	return c
}

// families counts nodes by their parent.
type families struct {
	list   []*family // in the order of their first node
	byPath map[string]*family
	last   *family
}

type family struct {
	parent   []byte
	children int32
}

func (f *families) count(path []byte) {
	parent, _ := wire.SplitPath(path)
	if f.last == nil || !bytes.Equal(f.last.parent, parent) {
		f.last = f.byPath[string(parent)]
	}
	if f.last == nil {
		if f.byPath == nil {
			f.byPath = map[string]*family{}
		}
		f.last = &family{parent: bytes.Clone(parent)}
		f.list, f.byPath[string(parent)] = append(f.list, f.last), f.last
	}
	f.last.children++
}

// ephemerals calls visit for each node that the session will own once all
// proposed txns have been applied. The arguments are valid only during the call.
func (p *pending) ephemerals(session int64, visit func(path []byte, m *tree.Meta)) {
	var m tree.Meta
	for at, path := range p.tree.EphemeralPaths(session) {
		m = p.tree.Meta(at)
		if e := p.newest[string(path)]; e == nil {
			visit(path, &m)
		} else if e.node.exists && e.node.Czxid == m.Czxid {
			visit(path, &e.node.Meta)
		}
	}
	// Visit each path only once. A path can be created, deleted and created
	// again, even within one multi.
	seen := map[string]bool{}
	for _, e := range p.created[session] {
		path := []byte(e.path)
		if n := p.get(path); n.exists && n.Owner == session && !seen[e.path] {
			seen[e.path] = true
			visit(path, &n.Meta)
		}
	}
}
