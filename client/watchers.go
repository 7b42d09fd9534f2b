package client

import (
	"context"
	"slices"

	"github.com/zooid/zooid/internal/protocol/wire"
)

const xidSetWatches = -8

type watchKind int

const (
	dataOnce watchKind = iota
	childOnce
	persistent
	recursive
)

// A watcher is one channel. It is listed from when its call is queued, so that no
// removal of the server's watch can overtake it, and armed by the reply.
type watcher struct {
	kind        watchKind
	path, given string // as the servers know it, and as the caller does
	events      chan Event
	stop        func() bool
	// absent means that the node did not exist.
	armed, absent, closed bool
	// lastMissed means that the newest event in the channel is Missed.
	lastMissed bool
}

// watched is all the watchers of one path.
type pathWatches struct {
	watchers []*watcher
	// These are the lasting watches that this connection has asked for. The server
	// keeps them until the path's last watcher goes.
	hasPersistent, hasRecursive bool
}

func (c *Client) newWatcher(kind watchKind, path string, room int) *watcher {
	absolute, _ := c.absolute(path, false)
	return &watcher{kind: kind, path: absolute, given: path, events: make(chan Event, room)}
}

func (c *Client) addWatcher(ctx context.Context, w *watcher) {
	at := c.watches[w.path]
	if at == nil {
		at = &pathWatches{}
		c.watches[w.path] = at
	}
	at.watchers = append(at.watchers, w)
	w.stop = context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.removeWatcher(w)
	})
}

// removeWatcher closes w, and with a path's last watcher removes the server's watches.
func (c *Client) removeWatcher(w *watcher) { c.dropWatcher(w, true) }

func (c *Client) dropWatcher(w *watcher, onServer bool) {
	if w.closed {
		return
	}
	w.closed = true
	close(w.events)
	if w.stop == nil {
		return
	}
	w.stop()
	at := c.watches[w.path]
	// A copy, since a caller may be ranging over the list.
	at.watchers = slices.DeleteFunc(slices.Clone(at.watchers), func(other *watcher) bool { return other == w })
	if len(at.watchers) > 0 {
		return
	}
	delete(c.watches, w.path)
	if (onServer || at.hasPersistent || at.hasRecursive) && !c.closing {
		const anyKind int32 = 3
		c.enqueue(internalCall(wire.OpRemoveWatches, w.path, anyKind))
	}
}

// ownCall returns a call about a watch, whose outcome nobody waits for.
func internalCall(op wire.Op, path string, kind int32) *call {
	k := newCall(op, path)
	k.ctx, k.frame = context.Background(), wire.AppendInt(wire.AppendString(k.frame, path), kind)
	return k
}

func (at *pathWatches) note(kind watchKind) {
	at.hasPersistent, at.hasRecursive = at.hasPersistent || kind == persistent, at.hasRecursive || kind == recursive
}

// requesting precedes the sending of the request for a watch, and returns a call
// to send right after it, if any.
//
// Apache 3.8 keeps one kind of watch for each path, the latest. So a one-shot is
// not asked for if a lasting watch raises its events, and the widest comes last.
func (c *Client) prepareWatchRequest(k *call) *call {
	w := k.watcher
	at := c.watches[w.path]
	at.note(w.kind)
	switch {
	case w.kind < persistent:
		covered := at.hasPersistent || w.kind == dataOnce && at.hasRecursive
		wire.AppendBool(k.frame[:len(k.frame)-1], !covered)
	case w.kind == persistent && at.hasRecursive:
		return internalCall(wire.OpAddWatch, w.path, int32(recursive-persistent))
	}
	return nil
}

// notify passes on a server's event.
//
// On Apache 3.8 a recursive watch silences its path's ChildrenChanged, so that is
// derived from the child's own event. Other servers send it next, which is an echo.
func (c *Client) notify(kind EventType, path string) {
	echo := c.derivedParent
	c.derivedParent = ""
	if kind == ChildrenChanged && path == echo {
		return
	}
	c.raise(kind, path)
	if (kind == Created || kind == Deleted) && wire.ValidPath([]byte(path)) && path != "/" {
		parent, _ := wire.SplitPath([]byte(path))
		if at := c.watches[string(parent)]; at != nil && at.hasRecursive {
			c.derivedParent = string(parent)
			c.raise(ChildrenChanged, c.derivedParent)
		}
	}
}

func (c *Client) raise(kind EventType, path string) {
	shown, _ := c.relative(path)
	for at, above := []byte(path), false; at != nil; above = true {
		if here := c.watches[string(at)]; here != nil {
			for _, w := range here.watchers {
				if w.armed && w.wants(kind, above) {
					c.deliver(w, Event{kind, shown})
				}
			}
		}
		if len(at) <= 1 {
			return
		}
		at, _ = wire.SplitPath(at)
	}
}

func (w *watcher) wants(kind EventType, above bool) bool {
	switch {
	case w.kind == recursive:
		return kind != ChildrenChanged
	case above:
		return false
	case w.kind == dataOnce:
		return kind != ChildrenChanged
	case w.kind == childOnce:
		return kind == ChildrenChanged || kind == Deleted
	}
	return true
}

// deliver never waits. The last place in a channel is kept for Missed.
func (c *Client) deliver(w *watcher, e Event) {
	if w.kind < persistent {
		w.events <- e
		c.dropWatcher(w, false)
		return
	}
	if len(w.events) >= cap(w.events)-1 {
		if w.lastMissed {
			return
		}
		e = Event{Missed, w.given}
	}
	w.lastMissed = e.Type == Missed
	w.events <- e
}

func (c *Client) eachWatcher(visit func(*watcher)) {
	for _, at := range c.watches {
		for _, w := range at.watchers {
			visit(w)
		}
	}
}

// missedAt tells a path's armed watchers of one kind that they may have missed events.
func (c *Client) missedAt(path string, kind watchKind) {
	if at := c.watches[path]; at != nil {
		for _, w := range at.watchers {
			if w.armed && w.kind == kind {
				c.deliver(w, Event{Missed, w.given})
			}
		}
	}
}

func (c *Client) expireWatches() {
	for path := range c.watches {
		c.missedAt(path, dataOnce)
		c.missedAt(path, childOnce)
	}
}

func (c *Client) closeWatches() { c.eachWatcher(c.removeWatcher) }

// restoreWatches returns the requests that give a new connection the armed
// watches. They precede every call, so a read after Missed leaves no gap.
func (c *Client) restoreWatches() (out []byte) {
	const data, exist, child, node, tree = 0, 1, 2, 3, 4
	const overhead = 36 // of a request, beside its paths
	room := min(c.opts.MaxRequest, 64<<10) - overhead
	var lists [5][]string
	for _, at := range c.watches {
		at.hasPersistent, at.hasRecursive = false, false
	}
	c.eachWatcher(func(w *watcher) {
		if !w.armed {
			return
		}
		c.watches[w.path].note(w.kind)
		list := [...]int{dataOnce: data, childOnce: child, persistent: node, recursive: tree}[w.kind]
		if w.absent {
			list = exist
		}
		lists[list] = append(lists[list], w.path)
		if w.kind >= persistent {
			c.deliver(w, Event{Missed, w.given})
		}
	})
	for list, paths := range lists {
		slices.Sort(paths)
		for paths = slices.Compact(paths); len(paths) > 0; {
			var batch []byte
			var count int32
			for ; len(paths) > 0 && (count == 0 || len(batch)+4+len(paths[0]) <= room); paths = paths[1:] {
				batch, count = wire.AppendString(batch, paths[0]), count+1
			}
			var mark int
			out, mark = wire.BeginRequest(out, xidSetWatches, wire.OpSetWatches2)
			out = wire.AppendLong(out, c.session.LastZxid)
			out = append(wire.AppendInt(append(out, make([]byte, 4*list)...), count), batch...)
			out = wire.EndFrame(append(out, make([]byte, 4*(tree-list))...), mark)
		}
	}
	return out
}
