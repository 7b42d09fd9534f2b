package prepare

import (
	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// touchesLimits reports whether a client's write would change the znode that holds the operator's limits.
func touchesLimits(w *wire.Write) bool {
	const n = len(limit.Path)
	if len(w.Path) < n || string(w.Path[:n]) != limit.Path || w.Op == wire.OpCheck || w.Op == wire.OpCheckNotExists || w.Op == wire.OpCheckStat {
		return false
	}
	return len(w.Path) == n || w.Path[n] == '/' && w.Op.IsCreate()
}

// SetLimits returns the txn that stores the operator's limits, and its outcome. It replaces the znode,
// because a client of an Apache leader may have made one at that path.
func (p *Preparer) SetLimits(at Stamp, rules []limit.Rule) ([]byte, wire.Code) {
	// A tree that has reached its memory limit is a good reason to limit a client.
	memoryLimit := p.opts.MemoryLimit
	p.opts.MemoryLimit = 0
	defer func() { p.opts.MemoryLimit = memoryLimit }()

	p.begin(at, 0, 0)
	x, path, super := &p.txn, []byte(limit.Path), []wire.Identity{acl.Super()}
	if p.get(path).exists {
		x.Changes = append(x.Changes, p.delete(&wire.Write{Op: wire.OpDelete, Path: path, Version: -1}, super))
	}
	if len(rules) > 0 && !x.Failed() {
		x.Changes = append(x.Changes, p.createWithACL(&wire.Write{Op: wire.OpCreate, Path: path, Data: limit.Encode(rules)}, limit.ACL(), super))
	}
	if x.Failed() {
		code := x.Changes[len(x.Changes)-1].Code
		return p.refuse(code), code
	}
	return p.finish(true), wire.OK
}
