package conn

import (
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// maxWatchBytes limits the memory that one connection's watches take.
const maxWatchBytes = 2 << 30

func (rd *reader) watch(path []byte, kind watch.Kind) {
	rd.spent += watchWork
	if rd.conn.state != closed && rd.conn.hub.watches.Add(&rd.watcher, path, kind) > maxWatchBytes {
		rd.conn.refuse(refusal.TooLarge, "more than 2 GiB of watches")
	}
}

func (rd *reader) addWatch(path []byte, mode int32) wire.Code {
	kinds := [...]watch.Kind{watch.Persistent, watch.Recursive}
	if mode < 0 || int(mode) >= len(kinds) {
		return wire.MarshallingError
	}
	rd.watch(path, kinds[mode])
	return wire.OK
}

// findWatches answers checkWatches or, if remove is true, removeWatches.
func (rd *reader) findWatches(path []byte, watcherType int32, remove bool) wire.Code {
	kinds := [...]watch.Kind{1: watch.Child, watch.Data, watch.Any, watch.Persistent, watch.Recursive}
	if watcherType < 1 || int(watcherType) >= len(kinds) {
		return wire.MarshallingError
	}
	if !rd.conn.hub.watches.Has(&rd.watcher, path, kinds[watcherType]) {
		return wire.NoWatcher
	}
	if remove {
		rd.conn.hub.watches.Remove(&rd.watcher, path, kinds[watcherType])
	}
	return wire.OK
}

// setWatches restores the watches that the client had on an earlier connection. If a
// watched node has changed since the last zxid that the client saw, the watch fires at once
// instead. Like any event, that event is sent only if the client may read the node.
func (rd *reader) setWatches(req *request) wire.Code {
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

	t := rd.conn.hub.tree
	now := t.Now()
	restore := func(paths [][]byte, kind watch.Kind, missed func(tree.Node) wire.EventType) {
		for _, path := range paths {
			n := t.Lookup(path)
			rd.spent += readWork
			if event := missed(n); event == 0 {
				rd.watch(path, kind)
			} else if _, code := rd.find(&now, path, wire.PermRead, req.identities); code != wire.NoAuth && rd.conn.state != closed {
				rd.conn.out.tail = wire.AppendEvent(rd.conn.beginFrame(), -1, event, path)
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
