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

// A watcher is the state behind one event channel that was given to a caller.
//
// A watcher is added to Client.watches as soon as its call is queued. If it were added
// later, the path's only other watcher could end in the meantime. The Client would then
// remove the server's watch just after this call had set it. The watcher gets no events
// until the server's reply has confirmed the watch.
type watcher struct {
	kind   watchKind
	path   string // with the chroot, as the servers know it
	given  string // without the chroot, as the caller gave it
	events chan Event
	stop   func() bool
	armed  bool // the server has confirmed the watch
	absent bool // the node did not exist when the watch was set
	closed bool // the channel `events` has been closed
	// lastMissed means that the newest event in the channel has the type Missed.
	lastMissed bool
	// outlivesCall means that the context of the call that set the watch does not end it.
	outlivesCall bool
	// inSession means that the watch was set through a Session, and ends with it.
	inSession bool
	// ended says why the channel was closed, if the Client or the Session ended the watch.
	ended error
}

// A pathWatches holds all the watchers of one path.
type pathWatches struct {
	watchers []*watcher
	// hasPersistent and hasRecursive record which kinds of persistent watch have been
	// requested on the current connection. The server keeps those watches until the path's
	// last watcher is removed.
	hasPersistent, hasRecursive bool
}

func (c *Client) newWatcher(kind watchKind, path string, room int) *watcher {
	absolute, _ := c.absolute(path, false)
	return &watcher{kind: kind, path: absolute, given: path, events: make(chan Event, room), inSession: c.only != 0}
}

func (c *Client) addWatcher(ctx context.Context, w *watcher) {
	at := c.watches[w.path]
	if at == nil {
		at = &pathWatches{}
		c.watches[w.path] = at
	}
	at.watchers = append(at.watchers, w)
	if w.outlivesCall {
		ctx = context.Background()
	}
	w.stop = context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.removeWatcher(w)
	})
}

// removeWatcher closes w's channel. If w was the last watcher of its path, removeWatcher
// also asks the server to remove this client's watches on that path.
func (c *Client) removeWatcher(w *watcher) { c.dropWatcher(w, true) }

// dropWatcher closes w's channel and forgets w. onServer is false if w is a one-time watch
// that has fired, which the server has already removed.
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
	// Delete from a copy, because a caller may be ranging over the list.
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

// internalCall returns an addWatch or removeWatches call that the Client makes on its own
// behalf. Nobody waits for its outcome.
func internalCall(op wire.Op, path string, kind int32) *call {
	k := newCall(op, path)
	k.ctx, k.frame = context.Background(), wire.AppendInt(wire.AppendString(k.frame, path), kind)
	return k
}

func (at *pathWatches) note(kind watchKind) {
	at.hasPersistent, at.hasRecursive = at.hasPersistent || kind == persistent, at.hasRecursive || kind == recursive
}

// prepareWatchRequest must be called just before a request that sets a watch is sent. It may
// edit the request. It returns an extra call to send right after the request, or nil.
//
// Apache 3.8 keeps only the latest kind of watch on each path. So the request does not ask
// for a one-time watch if a persistent or recursive watch already delivers the same events.
// And if the request adds a persistent watch to a path that has a recursive watch, the extra
// call registers the recursive watch again. The server then keeps the recursive watch, which
// covers more nodes.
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

// notify delivers an event from the server to the watchers.
//
// On Apache 3.8, a recursive watch on a path suppresses that path's ChildrenChanged events,
// so notify derives them from a child's Created or Deleted. Other servers do send the
// ChildrenChanged, right after the child's event, and notify drops that duplicate.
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

// raise delivers an event to the watchers of path, and to the recursive watchers of its
// ancestors.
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

// wants reports whether w receives this kind of event. The parameter `above` is true if w
// watches an ancestor of the node that changed.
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

// deliver puts an event into w's channel without blocking. The last slot of a persistent
// watcher's channel is reserved for Missed, which tells a slow receiver that events were
// dropped.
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

// missedAt tells the watchers of the given kind on path that events may have been lost, by
// delivering a Missed event. It skips those whose watch the server has not yet confirmed.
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
	c.eachWatcher(func(w *watcher) {
		if w.inSession {
			w.ended = errSessionOver
			c.dropWatcher(w, false)
		}
	})
	for path := range c.watches {
		c.missedAt(path, dataOnce)
		c.missedAt(path, childOnce)
	}
}

func (c *Client) closeWatches() {
	c.eachWatcher(func(w *watcher) {
		w.ended = ErrClosed
		c.removeWatcher(w)
	})
}

// restoreWatches returns the setWatches2 requests for a new connection. They register again
// every watch that a server had confirmed. It also delivers a Missed event (events may have
// been lost) to the persistent and recursive watchers. The Client sends these requests
// before any call. So when a receiver gets Missed and reads the nodes again, its watch is
// already back in place.
func (c *Client) restoreWatches() (out []byte) {
	// These are the positions of the five lists of paths in a setWatches2 request.
	const data, exist, child, node, tree = 0, 1, 2, 3, 4
	const overhead = 36 // the bytes of a request apart from its paths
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
