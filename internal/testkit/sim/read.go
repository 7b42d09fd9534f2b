package sim

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const root = "/"

func isTopLevel(path string) bool { return strings.Count(path, "/") == 1 }

// Get reads a node's data. If the argument `watch` is true and the node exists, Get also sets
// a watch.
func (c *Client) Get(path string, watch bool) *Call { return c.read(wire.OpGetData, path, watch) }

// Exists reads a node's Stat. If watch is true it also sets a watch, whether or not the node
// exists.
func (c *Client) Exists(path string, watch bool) *Call { return c.read(wire.OpExists, path, watch) }

// List reads the names of the root's children. If watch is true, it also sets a child watch.
func (c *Client) List(watch bool) *Call { return c.read(wire.OpGetChildren, root, watch) }

func (c *Client) read(op wire.Op, path string, watch bool) *Call {
	return c.send(&Call{op: op, path: path, watch: watch}, wire.AppendBool(wire.AppendString(nil, path), watch))
}

// Watching reports whether a watch on the node has been set and has not fired.
func (c *Client) Watching(path string) bool {
	_, ok := c.watches[path]
	return ok
}

func (c *Client) noteWatch(call *Call) {
	if call.watch && !c.Watching(call.path) {
		c.watches[call.path] = call.Zxid
	}
}

func (c *Client) checkRead(call *Call, r *wire.Reader) {
	want, _ := c.world.nodeAt(call.path, call.Zxid)
	if want.exists || call.op == wire.OpExists {
		c.noteWatch(call)
	}
	if call.Code == wire.NoNode && !want.exists {
		return
	}
	if call.op == wire.OpGetData {
		call.Data = r.Buf()
	}
	stat := r.Stat()
	if call.Code != wire.OK || !want.exists || call.op == wire.OpGetData && !bytes.Equal(call.Data, want.data) ||
		stat.Version != want.version || stat.EphemeralOwner != want.owner || stat.Mzxid != int64(want.zxid) {
		c.world.violate("%v read %s at %v as %q with code %d, not as %+v", call, call.path, call.Zxid, call.Data, call.Code, want)
	}
}

func (c *Client) checkList(call *Call, r *wire.Reader) {
	got, want := []string{}, []string{"/zookeeper"}
	for _, name := range r.Bufs() {
		got = append(got, root+string(name))
	}
	for path := range c.world.nodes {
		if v, _ := c.world.nodeAt(path, call.Zxid); v.exists && isTopLevel(path) {
			want = append(want, path)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		c.world.violate("%v listed %v at %v, not %v", call, got, call.Zxid, want)
	}
	c.noteWatch(call)
}

// restoreWatches sends a SetWatches request on a new connection, for the watches that have not
// fired.
func (c *Client) restoreWatches() {
	if len(c.watches) == 0 {
		return
	}
	var data, absent, children []string
	for _, path := range slices.Sorted(maps.Keys(c.watches)) {
		switch v, _ := c.world.nodeAt(path, c.watches[path]); {
		case path == root:
			children = append(children, path)
		case v.exists:
			data = append(data, path)
		default:
			absent = append(absent, path)
		}
	}
	body := wire.AppendLong(nil, c.seen)
	for _, paths := range [][]string{data, absent, children} {
		body = wire.AppendInt(body, int32(len(paths)))
		for _, path := range paths {
			body = wire.AppendString(body, path)
		}
	}
	c.send(&Call{op: wire.OpSetWatches}, body)
}

// checkWatches checks that the reply to call did not overtake a watch event. If a watched node
// changed at or before the reply's zxid, the client must already have received the event.
func (c *Client) checkWatches(call *Call) {
	w := c.world
	for path, since := range c.watches {
		next, kind := w.nextChange(path, since)
		switch now, _ := w.nodeAt(path, call.Zxid); {
		case next == 0 || next > call.Zxid:
		case call.op == wire.OpSetWatches && kind == wire.NodeCreated && !now.exists:
			// The node was created and deleted again while the client was disconnected. ZooKeeper's
			// protocol cannot report that, so the watch stays set from this zxid on.
			c.watches[path] = call.Zxid
		default:
			w.violate("%v was answered at %v, with no event for the change of %s at %v", call, call.Zxid, path, next)
		}
	}
}

// checkEvent checks that a watch fires only once, for the first change after it was set, and
// that events come in the order of their changes. An event that a SetWatches request triggers
// has the zxid -1. For such an event, checkEvent checks only that the watched node has
// changed.
func (c *Client) checkEvent(k *connection, kind wire.EventType, path string, zxid txn.Zxid) {
	since, watching := c.watches[path]
	next, want := c.world.nextChange(path, since)
	if !watching || next == 0 || zxid != -1 && (zxid != next || kind != want || zxid < max(c.seen, k.lastEvent)) {
		c.world.violate("c%d got event %d for %s at %v; watching: %v, since %v, changed at %v", c.id, kind, path, zxid, watching, since, next)
	}
	k.lastEvent = max(k.lastEvent, zxid)
	delete(c.watches, path)
}
