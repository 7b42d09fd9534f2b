package zab

import (
	"github.com/zooid/zooid/internal/core/tree"
)

// Restore replaces the history of a standalone server that is serving. It serves
// nothing until t is durable, and then calls done.
func (n *Node) Restore(t *tree.Tree, done func()) {
	if l, ok := n.role.(*leader); !ok || !l.alone {
		panic("zab: restore of a server that does not serve alone")
	}
	n.role.end()
	n.machine.Halt()
	n.role, n.serving = &resting{Node: n}, false
	n.history.Restore(t, func() {
		if n.stopping == nil {
			n.standAlone()
		}
		done()
	})
}
