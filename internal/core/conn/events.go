package conn

import (
	"bytes"
	"math/bits"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// An eventBatch is the events of the present txn that have not been handed to their watchers yet.
type eventBatch struct {
	// block is nil until an event has a watcher. It holds `count` events, of which the batch is
	// the last few.
	block *eventBlock
	count int
	// guards has the ACLs of the batch's events. It is empty if the batch is.
	guards []guard
}

// A guard is the ACL that a client must be able to read to get some events.
type guard struct {
	acl    wire.ACL
	events watch.Events
}

// FireWatches makes the events for e, one change that the txn with the given zxid has made to the
// tree. The caller holds the tree's lock for writing, and calls Applied after the txn's last change.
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

// Applied adds the remaining events of the txn that has just been applied to their watchers'
// output. The caller still holds the tree's lock, and has not yet answered the txn's request.
func (h *Hub) Applied(x *txn.Txn) {
	h.deliver()
	h.applied.Store(int64(x.Zxid))
	h.turns.window.noteTxn(x)
}

// Announced is Applied for a change to the nodes of discovery, which no txn makes.
func (h *Hub) Announced() { h.deliver() }

// fire adds an event to the batch, if a connection watches path.
func (h *Hub) fire(zxid txn.Zxid, path []byte, event wire.EventType, nodeACL wire.ACL) {
	const sizeWithoutPath = 32
	b, size := &h.events, sizeWithoutPath+len(path)
	if b.count > 0 && (b.count == blockBatches*batchEvents || int(b.block.starts[b.count])+size > len(b.block.bytes)) {
		h.deliver()
		if b.block.users.Load() > 0 || len(b.block.bytes) > blockBytes {
			b.block = nil
		}
		b.count = 0
	}
	bit := watch.Events(1) << (b.count % batchEvents)
	if !h.watches.Trigger(path, event, bit) {
		return
	}
	if b.block == nil || size > len(b.block.bytes) {
		b.block = &eventBlock{bytes: make([]byte, max(size, blockBytes))}
	}
	start := b.block.starts[b.count]
	encoded := wire.AppendEvent(b.block.bytes[start:start], int64(zxid), event, path)
	b.count++
	b.block.starts[b.count] = start + int32(len(encoded))
	if n := len(b.guards); n > 0 && bytes.Equal(b.guards[n-1].acl, nodeACL) {
		b.guards[n-1].events |= bit
	} else {
		b.guards = append(b.guards, guard{nodeACL, bit})
	}
	if b.count%batchEvents == 0 {
		h.deliver()
	}
}

// deliver hands the batch to its watchers. A client gets an event only if the node's ACL lets it
// read the node.
func (h *Hub) deliver() {
	b := &h.events
	if len(b.guards) == 0 {
		return
	}
	h.watches.Collect(func(c *Conn, events watch.Events) {
		c.mu.Lock()
		defer c.unlock()
		for _, g := range b.guards {
			if events&g.events != 0 && !h.opts.Policy.Allows(g.acl, wire.PermRead, c.auth.identities) {
				events &^= g.events
			}
		}
		switch {
		case events == 0 || c.state >= draining:
		case c.out.eventBacklog() > maxBacklog:
			c.refuse(refusal.SlowClient, "it is more than 64 MiB behind with its events")
		default:
			c.out.addEvents(b.block, (b.count-1)/batchEvents, events)
			c.stats.traffic.Sent += int64(bits.OnesCount64(uint64(events)))
			h.wake(c)
		}
	})
	clear(b.guards)
	b.guards = b.guards[:0]
}
