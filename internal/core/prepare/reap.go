package prepare

import (
	"time"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// DueForDeletion looks at the next containers and TTL nodes, going round all of them from one call
// to the next. It returns the paths of those that are due for deletion, and how many it looked at.
// It stops after `most` nodes, or when it has `limit` paths. A container that never had a child is
// due once it has been idle for the duration neverUsed. If neverUsed is 0, such a container is
// never due.
func (p *Preparer) DueForDeletion(nowMs int64, neverUsed time.Duration, most, limit int) (paths [][]byte, seen int) {
	due := func(m tree.Meta) bool {
		idle := nowMs - m.Mtime
		if ttl, ok := p.tree.TTL(m.Owner); ok {
			return m.Children == 0 && idle > ttl
		}
		return m.Children == 0 && m.Owner == tree.ContainerOwner &&
			(m.Cversion > 0 || neverUsed > 0 && idle > neverUsed.Milliseconds())
	}
	for ; seen < min(most, p.tree.ReapableCount()) && len(paths) < limit; seen++ {
		at := p.tree.NextReapable()
		if !due(p.tree.Meta(at)) {
			continue
		}
		if path := p.tree.AppendPath(nil, at); due(p.get(path).Meta) {
			paths = append(paths, path)
		}
	}
	return paths, seen
}

// Reap returns the txn that deletes the node at path, which the latest call of
// DueForDeletion must have returned.
func (p *Preparer) Reap(at Stamp, path []byte) []byte {
	p.begin(at, 0, 0)
	parent, _ := wire.SplitPath(path)
	p.put(path, at.Zxid, p.get(path), node{})
	p.removeChildren(parent, p.get(parent), 1)
	return p.single(txn.Change{Type: wire.OpDeleteContainer, Path: path})
}
