package conn

import (
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// FireWatches sends the events for e, one change that the txn with the given zxid has
// made to the tree. The caller holds the tree's lock for writing.
func (h *Hub) FireWatches(zxid txn.Zxid, e *tree.Effect) {
	switch e.Op {
	case wire.OpCreate, wire.OpDelete:
		event := wire.NodeCreated
		if e.Op == wire.OpDelete {
			event = wire.NodeDeleted
		}
		parent, _ := wire.SplitPath(e.Path)
		h.fire(zxid, e.Path, event, e.ACL)
		h.fire(zxid, parent, wire.NodeChildrenChanged, e.ParentACL)
	case wire.OpSetData:
		h.fire(zxid, e.Path, wire.NodeDataChanged, e.ACL)
	}
}

// fire sends an event to each connection that watches path, if the node's ACL lets that client
// read the node.
func (h *Hub) fire(zxid txn.Zxid, path []byte, event wire.EventType, nodeACL wire.ACL) {
	h.watches.Fire(path, event, func(c *Conn) {
		c.mu.Lock()
		defer c.unlock()
		if c.state < draining && h.opts.Policy.Allows(nodeACL, wire.PermRead, c.auth.identities) && c.checkBacklog() {
			c.out = wire.AppendEvent(c.beginFrame(), int64(zxid), event, path)
			h.wake(c)
		}
	})
}
