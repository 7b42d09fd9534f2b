package tree

import (
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// An Effect is one change that a txn really made. The Effect and its Path are
// valid only during the call that reports them.
type Effect struct {
	Op   wire.Op // OpCreate, OpDelete, OpSetData or OpSetACL
	Path []byte
	Stat wire.Stat // after the change; zero for a delete
	// ACL is the node's ACL; for a delete, the ACL that the node had. ParentACL
	// is set only for a create or a delete.
	ACL, ParentACL wire.ACL
}

// Apply applies the txn x. A failed txn only advances the tree's zxid. If the
// callback `observe` is not nil, it is called right after each change.
//
// Apply does not check versions, ACLs or whether a deleted node has children,
// and it skips a change whose node or parent is missing. A snapshot that Apache
// wrote may already hold any part of the txns that follow it, and replaying
// them all must still end in the right tree.
func (t *Tree) Apply(x *txn.Txn, observe func(*Effect)) {
	t.zxid = x.Zxid
	t.past.prune()
	if x.Failed() {
		return
	}
	a := applier{t, &x.Header, observe}
	for i := range x.Changes {
		switch c := &x.Changes[i]; c.Type {
		case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
			a.create(c)
		case wire.OpDelete, wire.OpDeleteContainer:
			a.delete(c.Path)
		case wire.OpSetData, wire.OpReconfig:
			a.setData(c)
		case wire.OpSetACL:
			a.setACL(c)
		case wire.OpCreateSession:
			t.sessions[x.Session] = c.Timeout
		case wire.OpCloseSession:
			a.closeSession(c.Paths)
		}
	}
	t.settleCounts()
}

// SetConfig overwrites /zookeeper/config without a txn, as a member of an ensemble does each
// time it synchronizes with a leader.
func (t *Tree) SetConfig(text []byte, version, nowMs int64) {
	a := applier{Tree: t, header: &txn.Header{Zxid: txn.Zxid(version), Time: nowMs}}
	a.setData(&txn.Change{Path: []byte(ConfigPath), Data: text, Version: -1})
}

// An applier applies the changes of one txn.
type applier struct {
	*Tree
	header  *txn.Header
	observe func(*Effect)
}

func (a *applier) create(c *txn.Change) {
	parent := a.parentOf(c.Path)
	if parent == 0 {
		return
	}
	zxid, now := int64(a.header.Zxid), a.header.Time
	stored := a.nodes.at(parent).Cversion
	cversion := c.Version
	if cversion == -1 {
		cversion = stored + 1
	}
	if cversion > stored {
		parentPath, _, _ := split(c.Path)
		a.update(parent, parentPath, func(r *record) { r.Cversion, r.Pzxid = cversion, zxid })
		a.extremes.noteCversion(parent, cversion)
	}
	if n := a.find(c.Path); n != 0 {
		// The node already came from a fuzzy snapshot, whose ACL table may have
		// lacked the node's ACL.
		if a.replaceACL(a.edit(n), c.ACL) {
			a.report(wire.OpSetACL, n, c.Path)
		}
		return
	}
	m := Meta{Czxid: zxid, Mzxid: zxid, Pzxid: zxid, Ctime: now, Mtime: now, Owner: a.owner(c)}
	n := a.insert(parent, c.Path, c.Data, m, a.acls.intern(c.ACL))
	a.report(wire.OpCreate, n, c.Path)
	if limited, ok := quotaTarget(c.Path, statsName); ok {
		a.recount(limited)
	}
	a.charge(c.Path, Usage{1, int64(len(c.Data))})
}

func (a *applier) owner(c *txn.Change) int64 {
	switch {
	case c.Type == wire.OpCreateContainer:
		return ContainerOwner
	case c.Type == wire.OpCreateTTL:
		return TTLOwner(c.TTL)
	case c.Ephemeral:
		return a.header.Session
	}
	return 0
}

func (a *applier) delete(path []byte) {
	if n := a.Lookup(path); n != 0 && n != a.root {
		a.path = append(a.path[:0], path...)
		a.deleteSubtree(n)
	} else if parent := a.parentOf(path); parent != 0 {
		a.raisePzxid(parent, path)
	}
}

func (a *applier) raisePzxid(parent Node, childPath []byte) {
	if zxid := int64(a.header.Zxid); zxid > a.nodes.at(parent).Pzxid {
		path, _, _ := split(childPath)
		a.update(parent, path, func(r *record) { r.Pzxid = zxid })
	}
}

// deleteSubtree deletes the node `top` and its descendants, children first. The
// node's path must be in a.path. The node can have children only during a
// replay onto a fuzzy snapshot, and later txns then create them again.
func (a *applier) deleteSubtree(top Node) {
	for n := top; ; {
		r := a.nodes.at(n)
		if r.first != 0 {
			n = r.first
			a.path = append(append(a.path, '/'), a.nodes.name(a.nodes.at(n))...)
			continue
		}
		parent := r.parent
		a.deleteLeaf(n, a.path)
		if n == top {
			return
		}
		n = parent
		a.path, _, _ = split(a.path)
	}
}

func (a *applier) deleteLeaf(n Node, path []byte) {
	r := a.nodes.at(n)
	parent, size, acl := r.parent, r.dataLen(), a.ACL(n)
	a.remove(n, path)
	a.raisePzxid(parent, path)
	if a.observe != nil {
		a.effect = Effect{Op: wire.OpDelete, Path: path, ACL: acl, ParentACL: a.ACL(parent)}
		a.emit()
	}
	a.charge(path, Usage{-1, -int64(size)})
}

func (a *applier) setData(c *txn.Change) {
	n := a.Lookup(c.Path)
	if n == 0 {
		return
	}
	var growth int64
	a.update(n, c.Path, func(r *record) {
		r.Version, r.Mzxid, r.Mtime = c.Version, int64(a.header.Zxid), a.header.Time
		growth = a.replaceData(n, c.Path, c.Data)
	})
	a.report(wire.OpSetData, n, c.Path)
	a.charge(c.Path, Usage{0, growth})
}

func (a *applier) setACL(c *txn.Change) {
	n := a.Lookup(c.Path)
	if n == 0 {
		return
	}
	a.update(n, c.Path, func(r *record) {
		r.Aversion = c.Version
		a.replaceACL(r, c.ACL)
	})
	a.report(wire.OpSetACL, n, c.Path)
}

func (a *applier) replaceACL(r *record, acl wire.ACL) (changed bool) {
	old := r.acl
	r.acl = a.acls.intern(acl)
	a.acls.release(old)
	return r.acl != old
}

// report calls the callback a.observe, if there is one, with a change to a node. The node must
// still exist.
func (a *applier) report(op wire.Op, n Node, path []byte) {
	if a.observe == nil {
		return
	}
	a.effect = Effect{Op: op, Path: path, Stat: a.Stat(n), ACL: a.ACL(n)}
	if op == wire.OpCreate {
		a.effect.ParentACL = a.ACL(a.nodes.at(n).parent)
	}
	a.emit()
}

func (a *applier) emit() {
	a.observe(&a.effect)
	// Drop the path, which would otherwise keep the txn's buffer from being
	// collected.
	a.effect.Path = nil
}
