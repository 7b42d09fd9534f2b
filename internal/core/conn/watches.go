package conn

import (
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func (rd *reader) watch(path []byte, kind watch.Kind) {
	rd.spent += watchWork
	if rd.conn.state != closed && rd.conn.hub.watches.Add(&rd.watcher, path, kind) > rd.conn.hub.opts.Limits.Watches {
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

	var t *tree.Tree // The tree of the path that is being restored.
	restore := func(paths [][]byte, kind watch.Kind, missed func(tree.Node) wire.EventType) {
		for _, path := range paths {
			t = rd.conn.hub.treeOf(path)
			now, n := t.Now(), t.Lookup(path)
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

// watchSince sets the watch of a read that has seen the node n, or no node, at the given Moment. A long
// read's Moment may be past. If the node has changed since, the watch fires at once instead, and its
// event follows the place that the reply holds in the output.
func (rd *reader) watchSince(at *tree.Moment, n tree.Node, path []byte, kind watch.Kind, ids []wire.Identity) {
	var event wire.EventType
	if rd.conn.long != nil {
		event = rd.missedSince(at, n, path, kind, ids)
	}
	if event == 0 {
		rd.watch(path, kind)
	} else if rd.conn.state != closed {
		rd.conn.out.tail = wire.AppendEvent(rd.conn.beginFrame(), -1, event, path)
	}
}

func (rd *reader) missedSince(at *tree.Moment, n tree.Node, path []byte, kind watch.Kind, ids []wire.Identity) wire.EventType {
	now := rd.conn.hub.treeOf(path).Now()
	if n == 0 {
		_, code := rd.find(&now, path, wire.PermRead, ids)
		return eventIf(code == wire.OK || code == wire.NoNode && at.Relinked(path), wire.NodeCreated)
	}
	present := now.Lookup(path)
	if present == 0 {
		return wire.NodeDeleted
	}
	switch was, is := at.Stat(n), now.Stat(present); {
	case was.Czxid != is.Czxid:
		return wire.NodeDeleted
	case kind == watch.Child:
		return eventIf(was.Pzxid != is.Pzxid, wire.NodeChildrenChanged)
	default:
		return eventIf(was.Mzxid != is.Mzxid || was.Version != is.Version, wire.NodeDataChanged)
	}
}

func eventIf(happened bool, event wire.EventType) wire.EventType {
	if happened {
		return event
	}
	return 0
}
