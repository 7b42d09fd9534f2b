package client

import (
	"context"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// An EventType says what happened to a node.
type EventType int

// The events. Missed means that any number of others may have been lost, so that
// the receiver must read again what it watches.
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

// An Event is in its channel before any call returns that shows its change. What
// a closed channel gives is Missed.
type Event struct {
	Type EventType
	Path string
}

// GetW is Get with a watch for the node's next change or its deletion.
//
// The channel gives one Event, and is then closed. The watch outlasts a
// reconnection. An expiry gives Missed. If ctx ends or the Client is closed, so is
// the channel.
func (c *Client) GetW(ctx context.Context, path string) ([]byte, Stat, <-chan Event, error) {
	return c.do(ctx, c.watchOnce(wire.OpGetData, path)).dataW()
}

// GetWAsync is the asynchronous form of GetW.
func (c *Client) GetWAsync(ctx context.Context, path string, done func([]byte, Stat, <-chan Event, error)) {
	c.start(ctx, c.watchOnce(wire.OpGetData, path), done != nil, func(k *call) { done(k.dataW()) })
}

func (k *call) dataW() ([]byte, Stat, <-chan Event, error) {
	data, stat, err := k.data()
	return data, stat, k.watcher.events, err
}

// ExistsW is Exists with a watch, as GetW has, that also sees the node's creation.
// It does not see a node that came and went while there was no connection.
func (c *Client) ExistsW(ctx context.Context, path string) (bool, Stat, <-chan Event, error) {
	return c.do(ctx, c.watchOnce(wire.OpExists, path)).existsW()
}

// ExistsWAsync is the asynchronous form of ExistsW.
func (c *Client) ExistsWAsync(ctx context.Context, path string, done func(bool, Stat, <-chan Event, error)) {
	c.start(ctx, c.watchOnce(wire.OpExists, path), done != nil, func(k *call) { done(k.existsW()) })
}

func (k *call) existsW() (bool, Stat, <-chan Event, error) {
	exists, stat, err := k.exists()
	return exists, stat, k.watcher.events, err
}

// ChildrenW is Children with a watch, as GetW has, for the next change to the list
// or the node's deletion.
func (c *Client) ChildrenW(ctx context.Context, path string) ([]string, Stat, <-chan Event, error) {
	return c.do(ctx, c.watchOnce(wire.OpGetChildren2, path)).childrenW()
}

// ChildrenWAsync is the asynchronous form of ChildrenW.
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

// Watch returns a channel with every event of one node, which need not exist. It
// is closed when ctx ends or the Client is closed.
//
// The watch outlasts reconnections and expiries, and gives Missed after each. So
// it does if the receiver is 1,024 events behind.
func (c *Client) Watch(ctx context.Context, path string) (<-chan Event, error) {
	return c.do(ctx, c.watchOn(persistent, path)).events()
}

// WatchAsync is the asynchronous form of Watch.
func (c *Client) WatchAsync(ctx context.Context, path string, done func(<-chan Event, error)) {
	c.start(ctx, c.watchOn(persistent, path), done != nil, func(k *call) { done(k.events()) })
}

// WatchTree is Watch for a node and all below it. It gives no ChildrenChanged, and
// gives Missed when the Client starts a Watch of the same path.
func (c *Client) WatchTree(ctx context.Context, path string) (<-chan Event, error) {
	return c.do(ctx, c.watchOn(recursive, path)).events()
}

// WatchTreeAsync is the asynchronous form of WatchTree.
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
