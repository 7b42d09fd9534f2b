package client

import (
	"cmp"
	"context"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Watcher delivers the events of one watch. The context of the call that returned it limits
// only that call, so the caller must close the Watcher. It is safe for concurrent use.
type Watcher struct {
	c *Client
	w *watcher
}

// Next waits for the next Event. If ctx ends first, Next returns its error, and the watch goes
// on. Any other error is final: ErrWatchEnded after Close or after the only event of a one-time
// watch, ErrClosed after the Client was closed, or ErrSessionExpired for the watch of a Session.
func (w *Watcher) Next(ctx context.Context) (Event, error) {
	return receive(ctx, w.w.events, func() error { return cmp.Or(w.w.ended, ErrWatchEnded) })
}

// Close ends the watch. Next still delivers the events that had arrived. Close may be called
// more than once.
func (w *Watcher) Close() {
	w.c.mu.Lock()
	defer w.c.mu.Unlock()
	w.c.removeWatcher(w.w)
}

// receive takes a value from ch. Once ch is closed, it returns the error from the callback `ended`.
func receive[T any](ctx context.Context, ch <-chan T, ended func() error) (none T, _ error) {
	// A busy channel must not keep a loop going after its context has ended.
	if err := ctx.Err(); err != nil {
		return none, err
	}
	select {
	case value, open := <-ch:
		if !open {
			return none, ended()
		}
		return value, nil
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// WatchNode returns a Watcher of every event of one node, which need not exist.
//
// The watch survives reconnections and session expiries, and after each it delivers Missed,
// which says that events may have been lost. It also delivers Missed if the receiver falls
// 1,024 events behind.
func (c *Client) WatchNode(ctx context.Context, path string) (*Watcher, error) {
	k := c.doWatch(ctx, c.watchOn(persistent, path))
	return c.watcherOf(k, k.err), k.err
}

// WatchSubtree is like WatchNode, but covers the node and all its descendants. It never delivers
// ChildrenChanged. It also delivers Missed when the same Client calls WatchNode on the same path.
func (c *Client) WatchSubtree(ctx context.Context, path string) (*Watcher, error) {
	k := c.doWatch(ctx, c.watchOn(recursive, path))
	return c.watcherOf(k, k.err), k.err
}

// GetAndWatch is like Get, and also returns a Watcher of one event: the node's data changes, or
// the node is deleted. The watch survives a reconnection. If the session expires, the event is
// Missed.
func (c *Client) GetAndWatch(ctx context.Context, path string) ([]byte, Stat, *Watcher, error) {
	k := c.doWatch(ctx, c.watchOnce(wire.OpGetData, path))
	data, stat, err := k.data()
	return data, stat, c.watcherOf(k, err), err
}

// ExistsAndWatch is like Exists, and also returns a Watcher of one event, as GetAndWatch does: the
// node is created, changed or deleted. The watch misses a node that is created and deleted again
// while the Client is disconnected.
func (c *Client) ExistsAndWatch(ctx context.Context, path string) (bool, Stat, *Watcher, error) {
	k := c.doWatch(ctx, c.watchOnce(wire.OpExists, path))
	exists, stat, err := k.exists()
	return exists, stat, c.watcherOf(k, err), err
}

// ChildrenAndWatch is like Children, and also returns a Watcher of one event, as GetAndWatch
// does: the list of children changes, or the node is deleted.
func (c *Client) ChildrenAndWatch(ctx context.Context, path string) ([]string, Stat, *Watcher, error) {
	k := c.doWatch(ctx, c.watchOnce(wire.OpGetChildren2, path))
	names, stat, err := k.children()
	return names, stat, c.watcherOf(k, err), err
}

// doWatch makes a blocking call that sets a watch, which ctx does not end.
func (c *Client) doWatch(ctx context.Context, k *call) *call {
	k.watcher.outlivesCall = true
	return c.do(ctx, k)
}

// watcherOf returns the Watcher that a call has set, or nil if the call failed with err.
func (c *Client) watcherOf(k *call, err error) *Watcher {
	w := &Watcher{c, k.watcher}
	if err != nil {
		w.Close()
		return nil
	}
	return w
}
