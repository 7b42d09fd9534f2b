package conn

import (
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func (c *Conn) watch(path []byte, kind watch.Kind) {
	if c.state != closed && c.hub.watches.Add(&c.watcher, path, kind) > maxWatchBytes {
		c.refuse(refusal.TooLarge, "more than 2 GiB of watches")
	}
}

func (c *Conn) addWatch(path []byte, mode int32) wire.Code {
	kinds := [...]watch.Kind{watch.Persistent, watch.Recursive}
	if mode < 0 || int(mode) >= len(kinds) {
		return wire.MarshallingError
	}
	c.watch(path, kinds[mode])
	return wire.OK
}

func (c *Conn) findWatches(path []byte, watcherType int32, remove bool) wire.Code {
	kinds := [...]watch.Kind{1: watch.Child, watch.Data, watch.Any, watch.Persistent, watch.Recursive}
	if watcherType < 1 || int(watcherType) >= len(kinds) {
		return wire.MarshallingError
	}
	if !c.hub.watches.Has(&c.watcher, path, kinds[watcherType]) {
		return wire.NoWatcher
	}
	if remove {
		c.hub.watches.Remove(&c.watcher, path, kinds[watcherType])
	}
	return wire.OK
}

// setWatches restores the watches of an earlier connection. One whose node has
// changed since the client's last zxid fires instead. Like any event, that reaches only
// a client that may read the node.
func (c *Conn) setWatches(req *request) wire.Code {
	r := wire.NewReader(req.body)
	seen := r.Long()
	data, exist, child := r.Bufs(), r.Bufs(), r.Bufs()
	persistent, recursive := [][]byte{}, [][]byte{}
	if req.op == wire.OpSetWatches2 {
		persistent, recursive = r.Bufs(), r.Bufs()
	}
	if r.Err() != nil || data == nil || exist == nil || child == nil || persistent == nil || recursive == nil {
		return wire.MarshallingError
	}

	t := c.hub.tree
	restore := func(paths [][]byte, kind watch.Kind, missed func(tree.Node) wire.EventType) {
		for _, path := range paths {
			n := t.Lookup(path)
			if event := missed(n); event == 0 {
				c.watch(path, kind)
			} else if c.state != closed && (n == 0 || c.hub.opts.Policy.Allows(t.ACL(n), wire.PermRead, req.identities)) {
				c.out = wire.AppendEvent(c.output(), -1, event, path)
			}
		}
	}
	restore(data, watch.Data, func(n tree.Node) wire.EventType {
		if n == 0 {
			return wire.NodeDeleted
		}
		return eventIf(t.Meta(n).Mzxid > seen, wire.NodeDataChanged)
	})
	restore(exist, watch.Data, func(n tree.Node) wire.EventType { return eventIf(n != 0, wire.NodeCreated) })
	restore(child, watch.Child, func(n tree.Node) wire.EventType {
		if n == 0 {
			return wire.NodeDeleted
		}
		return eventIf(t.Meta(n).Pzxid > seen, wire.NodeChildrenChanged)
	})
	never := func(tree.Node) wire.EventType { return 0 }
	restore(persistent, watch.Persistent, never)
	restore(recursive, watch.Recursive, never)
	return wire.OK
}

func eventIf(happened bool, event wire.EventType) wire.EventType {
	if happened {
		return event
	}
	return 0
}

// observe raises the events of one effect of the txn being applied.
func (h *Hub) observe(e *tree.Effect) {
	switch e.Op {
	case wire.OpCreate, wire.OpDelete:
		event := wire.NodeCreated
		if e.Op == wire.OpDelete {
			event = wire.NodeDeleted
		}
		parent, _ := wire.SplitPath(e.Path)
		h.fire(e.Path, event, e.ACL)
		h.fire(parent, wire.NodeChildrenChanged, e.ParentACL)
	case wire.OpSetData:
		h.fire(e.Path, wire.NodeDataChanged, e.ACL)
	}
	if e.Op != wire.OpDelete {
		h.stats = append(h.stats, e.Stat)
	}
}

func (h *Hub) fire(path []byte, event wire.EventType, list wire.ACL) {
	h.watches.Fire(path, event, func(c *Conn) {
		c.mu.Lock()
		defer c.unlock()
		if c.state < draining && h.opts.Policy.Allows(list, wire.PermRead, c.identities) && c.checkBacklog() {
			c.out = wire.AppendEvent(c.output(), int64(h.applying), event, path)
			h.wake(c)
		}
	})
}
