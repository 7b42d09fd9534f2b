package prepare

import (
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// removals count what the recursive removes of one request have deleted.
type removals struct{ nodes, bytes int }

// removeRecursive deletes the subtree at w.Path. It adds the deletes of the descendants to the txn,
// children first, and returns that of the root. If it returns a refusal, it has added nothing.
func (p *Preparer) removeRecursive(w *wire.Write, ids []wire.Identity) txn.Change {
	if isSystemNode(w.Path) {
		return refusal(wire.BadArguments)
	}
	parent, _ := wire.SplitPath(w.Path)
	if _, code := p.access(parent, wire.PermDelete, ids); code != wire.OK {
		return refusal(code)
	}
	paths, code := p.removable(w.Path, min(int64(w.Limit), int64(wire.MaxRemoved-p.removed.nodes)), ids)
	if code != wire.OK {
		return refusal(code)
	}
	for _, path := range slices.Backward(paths[1:]) {
		p.txn.Changes = append(p.txn.Changes, p.deleteLeaf(path))
	}
	return p.deleteLeaf(w.Path)
}

// removable lists the subtree at root, parents first. As in Keeper, each of its nodes must allow
// deletes. The code is NotEmpty if the subtree has more than `limit` nodes or does not fit in the txn,
// because that makes a ClickHouse client delete it in several steps.
func (p *Preparer) removable(root []byte, limit int64, ids []wire.Identity) ([][]byte, wire.Code) {
	const deleteOverhead, txnOverhead = 12, txn.HeaderSize + 16
	paths := [][]byte{root}
	total := p.removed.bytes + deleteOverhead + len(root)
	for i := 0; i < len(paths); i++ {
		n, code := p.access(paths[i], wire.PermDelete, ids)
		if code != wire.OK {
			return nil, code
		}
		if int64(len(paths))+int64(n.Children) > limit {
			return nil, wire.NotEmpty
		}
		for child := range p.children(paths[i], n.Children) {
			if total += deleteOverhead + len(child); total+txnOverhead > p.opts.MaxTxn {
				return nil, wire.NotEmpty
			}
			paths = append(paths, child)
		}
	}
	p.removed = removals{p.removed.nodes + len(paths), total}
	return paths, wire.OK
}
