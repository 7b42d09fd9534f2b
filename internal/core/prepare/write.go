package prepare

import (
	"bytes"
	"fmt"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const maxTTL = 1<<40 - 1

// write checks one requested change, and records its effects in p.pending, so that later
// checks see them before they are applied. It makes its checks in the same order as Apache,
// because the first check to fail decides the error code.
func (p *Preparer) write(w *wire.Write, ids []wire.Identity, sessionState wire.Code) txn.Change {
	if w.Op.IsCreate() {
		if code := p.checkMode(w); code != wire.OK {
			return refusal(code)
		}
	}
	switch {
	case sessionState != wire.OK:
		return refusal(sessionState)
	case touchesLimits(w):
		return refusal(wire.NoAuth)
	case p.touchesDiscovery(w):
		return refusal(wire.BadArguments)
	case w.Op.IsKeeperWrite():
		return p.keeperWrite(w, ids)
	case w.Op.IsCreate():
		return p.create(w, ids)
	case w.Op == wire.OpDelete:
		return p.delete(w, ids)
	case !wire.ValidPath(w.Path):
		return refusal(wire.BadArguments)
	case w.Op == wire.OpSetACL:
		return p.setACL(w, ids)
	case w.Op == wire.OpSetData:
		return p.setData(w, ids)
	case string(w.Path) == SequencePath:
		return p.askForSequence(w)
	}
	n, code := p.access(w.Path, wire.PermRead, ids)
	code = orBadVersion(code, w.Version, n.Version)
	if code != wire.OK {
		return refusal(code)
	}
	return txn.Change{Type: wire.OpCheck, Path: w.Path, Version: n.Version + 1}
}

func (p *Preparer) checkMode(w *wire.Write) wire.Code {
	switch {
	case !w.Mode.Valid():
		return wire.BadArguments
	case w.Mode.IsTTL() && !p.opts.ExtendedTypes:
		p.warn("refused a TTL node; set extendedTypesEnabled=true on every server to allow them")
		return wire.Unimplemented
	case w.Mode.IsTTL() && (w.TTL < 1 || w.TTL > maxTTL), !w.Mode.IsTTL() && w.Op == wire.OpCreateTTL:
		return wire.BadArguments
	}
	return wire.OK
}

// access returns the node at path. The code is NoNode if the node does not
// exist, and NoAuth if a client with the given identities lacks the permission
// on it.
func (p *Preparer) access(path []byte, perm wire.Perm, ids []wire.Identity) (node, wire.Code) {
	n := p.get(path)
	switch {
	case !n.exists:
		return n, wire.NoNode
	case !p.opts.Policy.Allows(n.acl, perm, ids):
		return n, wire.NoAuth
	}
	return n, wire.OK
}

func orBadVersion(code wire.Code, want, have int32) wire.Code {
	if code == wire.OK && want != -1 && want != have {
		return wire.BadVersion
	}
	return code
}

// parentOf returns the path of the parent. It makes only the checks that Apache
// makes before it looks up the parent, so it does not fully validate path.
func parentOf(path []byte) ([]byte, wire.Code) {
	parent, _ := wire.SplitPath(path)
	switch {
	case path == nil:
		return nil, wire.MarshallingError
	case parent == nil || bytes.IndexByte(path, 0) >= 0:
		return nil, wire.BadArguments
	}
	return parent, wire.OK
}

func (p *Preparer) create(w *wire.Write, ids []wire.Identity) txn.Change {
	if _, code := parentOf(w.Path); code != wire.OK {
		return refusal(code)
	}
	list, ok := p.opts.Policy.Resolve(w.ACL, ids)
	if !ok {
		return refusal(wire.InvalidACL)
	}
	return p.createWithACL(w, list, ids)
}

// createWithACL is the rest of create, once the ACL to store is known.
func (p *Preparer) createWithACL(w *wire.Write, list wire.ACL, ids []wire.Identity) txn.Change {
	parentPath, _ := wire.SplitPath(w.Path)
	parent, code := p.access(parentPath, wire.PermCreate, ids)
	if code != wire.OK {
		return refusal(code)
	}
	cversion, code := p.nextCversion(parent, ids)
	if code != wire.OK {
		return refusal(code)
	}
	path := w.Path
	if w.Mode.IsSequential() {
		path = fmt.Appendf(nil, "%s%010d", path, parent.Cversion)
	}
	switch {
	case !wire.ValidPath(path):
		return refusal(wire.BadArguments)
	case p.get(path).exists:
		return refusal(wire.NodeExists)
	case p.tree.IsSession(parent.Owner):
		return refusal(wire.NoChildrenForEphemerals)
	}
	if code := p.checkQuota(path, tree.Usage{Count: 1, Bytes: int64(len(w.Data))}); code != wire.OK {
		return refusal(code)
	}

	c := txn.Change{Type: w.Op, Path: path, Data: w.Data, ACL: list, Version: cversion}
	zxid, now := p.txn.Zxid, p.txn.Time
	n := node{exists: true, acl: bytes.Clone(list), Meta: tree.Meta{
		Czxid: int64(zxid), Mzxid: int64(zxid), Pzxid: int64(zxid), Ctime: now, Mtime: now, Sum: tree.Sum(path, w.Data),
		DataLength: int32(len(w.Data)),
	}}
	switch {
	case w.Op == wire.OpCreateContainer:
		n.Owner = tree.ContainerOwner
	case w.Op == wire.OpCreateTTL:
		n.Owner, c.TTL = tree.TTLOwner(w.TTL), w.TTL
	case w.Mode.IsEphemeral():
		n.Owner, c.Ephemeral = p.txn.Session, true
	}
	if code := p.checkMemory(n.size(path)); code != wire.OK {
		return refusal(code)
	}
	changed := parent
	changed.Children++
	// Replicas never lower a cversion, so do the same here: at the maximum int32,
	// the cversion stays instead of wrapping.
	if c.Version > parent.Cversion {
		changed.Cversion, changed.Pzxid = c.Version, int64(zxid)
	}
	p.put(parentPath, zxid, parent, changed)
	e := p.put(path, zxid, node{}, n)
	if c.Ephemeral {
		p.created[n.Owner] = append(p.created[n.Owner], e)
	}
	return c
}

func (p *Preparer) delete(w *wire.Write, ids []wire.Identity) txn.Change {
	parentPath, code := parentOf(w.Path)
	if code != wire.OK {
		return refusal(code)
	}
	if isSystemNode(w.Path) {
		return refusal(wire.BadArguments)
	}
	parent, code := p.access(parentPath, wire.PermDelete, ids)
	n := p.get(w.Path)
	if code == wire.OK && !n.exists {
		code = wire.NoNode
	}
	code = orBadVersion(code, w.Version, n.Version)
	if code != wire.OK {
		return refusal(code)
	}
	if n.Children > 0 {
		return refusal(wire.NotEmpty)
	}
	return p.deleteChecked(w.Path, n, parent)
}

// isSystemNode reports whether path names one of the nodes that can never be deleted.
func isSystemNode(path []byte) bool {
	switch string(path) {
	case "/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config":
		return true
	}
	return false
}

// deleteLeaf deletes a node that exists and has no children.
func (p *Preparer) deleteLeaf(path []byte) txn.Change {
	parentPath, _ := wire.SplitPath(path)
	return p.deleteChecked(path, p.get(path), p.get(parentPath))
}

// deleteChecked is deleteLeaf for a caller that has looked up the node n and its parent.
func (p *Preparer) deleteChecked(path []byte, n, parent node) txn.Change {
	parentPath, _ := wire.SplitPath(path)
	p.put(path, p.txn.Zxid, n, node{})
	p.removeChildren(parentPath, parent, 1)
	return txn.Change{Type: wire.OpDelete, Path: path}
}

func (p *Preparer) removeChildren(path []byte, parent node, count int32) {
	changed := parent
	changed.Children -= count
	changed.Pzxid = max(parent.Pzxid, int64(p.txn.Zxid))
	p.put(path, p.txn.Zxid, parent, changed)
}

func (p *Preparer) setData(w *wire.Write, ids []wire.Identity) txn.Change {
	old, code := p.access(w.Path, wire.PermWrite, ids)
	if code == wire.OK {
		code = p.checkQuota(w.Path, tree.Usage{Bytes: int64(len(w.Data)) - int64(old.DataLength)})
	}
	code = orBadVersion(code, w.Version, old.Version)
	if code == wire.OK {
		code = p.checkMemory(int64(len(w.Data)) - int64(old.DataLength))
	}
	if code != wire.OK {
		return refusal(code)
	}
	n := old
	n.Version, n.DataLength = nextVersion(old.Version), int32(len(w.Data))
	n.Mzxid, n.Mtime, n.Sum = int64(p.txn.Zxid), p.txn.Time, tree.Sum(w.Path, w.Data)
	p.put(w.Path, p.txn.Zxid, old, n)
	return txn.Change{Type: wire.OpSetData, Path: w.Path, Data: w.Data, Version: n.Version}
}

func (p *Preparer) setACL(w *wire.Write, ids []wire.Identity) txn.Change {
	list, ok := p.opts.Policy.Resolve(w.ACL, ids)
	if !ok {
		return refusal(wire.InvalidACL)
	}
	old, code := p.access(w.Path, wire.PermAdmin, ids)
	code = orBadVersion(code, w.Version, old.Aversion)
	if code == wire.OK {
		code = p.checkMemory(int64(len(list) - len(old.acl)))
	}
	if code != wire.OK {
		return refusal(code)
	}
	n := old
	n.Aversion, n.acl = nextVersion(old.Aversion), bytes.Clone(list)
	p.put(w.Path, p.txn.Zxid, old, n)
	return txn.Change{Type: wire.OpSetACL, Path: w.Path, ACL: list, Version: n.Aversion}
}

// nextVersion returns v+1, but skips -1 after the version has wrapped, because
// -1 in a request matches any version.
func nextVersion(v int32) int32 {
	if v+1 == -1 {
		return 0
	}
	return v + 1
}
