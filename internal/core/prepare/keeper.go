package prepare

import (
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// ClickHouse Keeper's writes become Apache's changes: a create, deletes, or a check if there is nothing
// to do. Each write yields one change for its own path. A recursive remove puts the deletes of the
// descendants before that one. Txn.Outcomes relies on this to match changes with writes.

// keeperWrite checks one of Keeper's writes, and returns the change for its own path.
func (p *Preparer) keeperWrite(w *wire.Write, ids []wire.Identity) txn.Change {
	if w.Op == wire.OpCreateIfNotExists && w.Mode.IsSequential() || !wire.ValidPath(w.Path) {
		return refusal(wire.BadArguments)
	}
	switch w.Op {
	case wire.OpCreateIfNotExists:
		// Treat it as a plain create in a multi, where the mode decides the type of the txn.
		create := *w
		create.Op = wire.OpCreate
		create.Op = multiCreateOp(&create)
		return tolerate(p.write(&create, ids, wire.OK), w.Path, wire.NodeExists)
	case wire.OpTryRemove:
		remove := wire.Write{Op: wire.OpDelete, Path: w.Path, Version: w.Version}
		return tolerate(p.write(&remove, ids, wire.OK), w.Path, wire.NoNode, wire.BadVersion, wire.NotEmpty)
	case wire.OpRemoveRecursive:
		return tolerate(p.removeRecursive(w, ids), w.Path, wire.NoNode)
	}
	n, code := p.access(w.Path, wire.PermRead, ids)
	code = orBadVersion(code, w.Version, n.Version)
	if w.Op == wire.OpCheckNotExists {
		if code == wire.OK {
			code = wire.NodeExists
		}
		return tolerate(refusal(code), w.Path, wire.NoNode, wire.BadVersion)
	}
	if stat := p.tree.StatOf(&n.Meta); code == wire.OK && !stat.Matches(w.Stat) {
		code = wire.BadVersion
	}
	if code != wire.OK {
		return refusal(code)
	}
	return noChange(w.Path)
}

// tolerate turns a refusal with one of the given codes into a success that changes nothing.
func tolerate(c txn.Change, path []byte, codes ...wire.Code) txn.Change {
	if c.Type == wire.OpError && slices.Contains(codes, c.Code) {
		return noChange(path)
	}
	return c
}

func noChange(path []byte) txn.Change { return txn.Change{Type: wire.OpCheck, Path: path, Version: -1} }

// keeperRequest prepares a check, or one of Keeper's writes, that a client has sent outside a multi.
// It is logged as a multi txn, because that is the only txn in which Apache accepts a check or
// several deletes.
func (p *Preparer) keeperRequest(w *wire.Write, ids []wire.Identity, sessionState wire.Code) []byte {
	c := p.write(w, ids, sessionState)
	if c.Type == wire.OpError {
		return p.refuse(c.Code)
	}
	p.txn.Changes = append(p.txn.Changes, c)
	return p.finish(true)
}

// touchesDiscovery reports whether a write names one of the nodes below /keeper that describe the server.
// Each server builds those nodes in its own memory, so no txn may change them.
func (p *Preparer) touchesDiscovery(w *wire.Write) bool {
	return p.opts.Keeper && wire.IsDiscoveryPath(w.Path, func() bool { return p.get([]byte(wire.KeeperPath)).exists })
}
