package client

import (
	"context"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// An EventType says what happened to a node.
type EventType int

// The types of event. Missed means that any number of events may have been lost, so the
// receiver must read the watched nodes again.
const (
	Missed EventType = iota
	Created
	Deleted
	DataChanged
	ChildrenChanged
)

func (t EventType) String() string {
	if t < Missed || t > ChildrenChanged {
		return "unknown"
	}
	return [...]string{"missed", "created", "deleted", "data changed", "children changed"}[t]
}

// An Event reports a change to a watched node. The Client hands the Event to its watcher
// before it returns any result that shows the change.
type Event struct {
	Type EventType
	Path string
}

// GetW is like Get, and also sets a one-time watch that fires when the node's data changes
// or the node is deleted.
//
// The channel delivers one Event, and is then closed. The watch survives a reconnection. If
// the session expires, the Event has the type Missed. If ctx ends or the Client is closed
// first, the channel is closed without an Event.
//
// Deprecated: ctx ends the watch, whose closed channel then reads as Missed for ever. Use
// [Client.GetAndWatch].
func (c *Client) GetW(ctx context.Context, path string) ([]byte, Stat, <-chan Event, error) {
	return c.do(ctx, c.watchOnce(wire.OpGetData, path)).dataW()
}

// GetWAsync is the asynchronous form of GetW.
//
// Deprecated: Use [Client.GetAndWatch].
func (c *Client) GetWAsync(ctx context.Context, path string, done func([]byte, Stat, <-chan Event, error)) {
	c.start(ctx, c.watchOnce(wire.OpGetData, path), done != nil, func(k *call) { done(k.dataW()) })
}

func (k *call) dataW() ([]byte, Stat, <-chan Event, error) {
	data, stat, err := k.data()
	return data, stat, k.watcher.events, err
}

// ExistsW is like Exists, and also sets a one-time watch that fires when the node is
// created, changed or deleted. The channel behaves as described at GetW. The watch misses a
// node that is created and deleted again while the Client is disconnected.
//
// Deprecated: ctx ends the watch, whose closed channel then reads as Missed for ever. Use
// [Client.ExistsAndWatch].
func (c *Client) ExistsW(ctx context.Context, path string) (bool, Stat, <-chan Event, error) {
	return c.do(ctx, c.watchOnce(wire.OpExists, path)).existsW()
}

// ExistsWAsync is the asynchronous form of ExistsW.
//
// Deprecated: Use [Client.ExistsAndWatch].
func (c *Client) ExistsWAsync(ctx context.Context, path string, done func(bool, Stat, <-chan Event, error)) {
	c.start(ctx, c.watchOnce(wire.OpExists, path), done != nil, func(k *call) { done(k.existsW()) })
}

func (k *call) existsW() (bool, Stat, <-chan Event, error) {
	exists, stat, err := k.exists()
	return exists, stat, k.watcher.events, err
}

// ChildrenW is like Children, and also sets a one-time watch that fires when the list of
// children changes or the node is deleted. The channel behaves as described at GetW.
//
// Deprecated: ctx ends the watch, whose closed channel then reads as Missed for ever. Use
// [Client.ChildrenAndWatch].
func (c *Client) ChildrenW(ctx context.Context, path string) ([]string, Stat, <-chan Event, error) {
	return c.do(ctx, c.watchOnce(wire.OpGetChildren2, path)).childrenW()
}

// ChildrenWAsync is the asynchronous form of ChildrenW.
//
// Deprecated: Use [Client.ChildrenAndWatch].
func (c *Client) ChildrenWAsync(ctx context.Context, path string, done func([]string, Stat, <-chan Event, error)) {
	c.start(ctx, c.watchOnce(wire.OpGetChildren2, path), done != nil, func(k *call) { done(k.childrenW()) })
}

func (k *call) childrenW() ([]string, Stat, <-chan Event, error) {
	names, stat, err := k.children()
	return names, stat, k.watcher.events, err
}

func (c *Client) watchOnce(op wire.Op, path string) *call {
	k := c.readCall(op, path)
	k.watcher = c.newWatcher(dataOnce, path, 1)
	if op == wire.OpGetChildren2 {
		k.watcher.kind = childOnce
	}
	return k
}

// Watch sets a persistent watch on one node, which need not exist, and returns a channel
// with every event of that node. The channel is closed when ctx ends or the Client is
// closed.
//
// The watch survives reconnections and session expiries, and after each it delivers Missed,
// which says that events may have been lost. It also delivers Missed if the receiver falls
// 1,024 events behind.
//
// Deprecated: ctx ends the watch, whose closed channel then reads as Missed for ever. Use
// [Client.WatchNode].
func (c *Client) Watch(ctx context.Context, path string) (<-chan Event, error) {
	return c.do(ctx, c.watchOn(persistent, path)).events()
}

// WatchAsync is the asynchronous form of Watch.
//
// Deprecated: Use [Client.WatchNode].
func (c *Client) WatchAsync(ctx context.Context, path string, done func(<-chan Event, error)) {
	c.start(ctx, c.watchOn(persistent, path), done != nil, func(k *call) { done(k.events()) })
}

// WatchTree is like Watch, but covers the node and all its descendants. It never delivers
// ChildrenChanged. It also delivers Missed (events may have been lost) when the same Client
// starts a Watch on the same path.
//
// Deprecated: ctx ends the watch, whose closed channel then reads as Missed for ever. Use
// [Client.WatchSubtree].
func (c *Client) WatchTree(ctx context.Context, path string) (<-chan Event, error) {
	return c.do(ctx, c.watchOn(recursive, path)).events()
}

// WatchTreeAsync is the asynchronous form of WatchTree.
//
// Deprecated: Use [Client.WatchSubtree].
func (c *Client) WatchTreeAsync(ctx context.Context, path string, done func(<-chan Event, error)) {
	c.start(ctx, c.watchOn(recursive, path), done != nil, func(k *call) { done(k.events()) })
}

func (k *call) events() (<-chan Event, error) { return k.watcher.events, k.err }

func (c *Client) watchOn(kind watchKind, path string) *call {
	const maxEvents = 1024
	k := c.onPath(wire.OpAddWatch, path)
	k.frame = wire.AppendInt(k.frame, int32(kind-persistent))
	k.watcher = c.newWatcher(kind, path, maxEvents+1)
	return k
}
