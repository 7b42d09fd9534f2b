package client

import (
	"context"
	"errors"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func (c *Client) readCall(op wire.Op, path string) *call {
	k := c.onPath(op, path)
	k.frame = wire.AppendBool(k.frame, false)
	return k
}

// Get returns a node's data, which is nil if it was stored as null.
func (c *Client) Get(ctx context.Context, path string) ([]byte, Stat, error) {
	return c.do(ctx, c.readCall(wire.OpGetData, path)).data()
}

// GetAsync is the asynchronous form of Get.
func (c *Client) GetAsync(ctx context.Context, path string, done func([]byte, Stat, error)) {
	c.start(ctx, c.readCall(wire.OpGetData, path), done != nil, func(k *call) { done(k.data()) })
}

func (k *call) data() ([]byte, Stat, error) {
	return k.reply.Buf(), Stat(k.reply.Stat()), k.outcome()
}

// Exists reports whether the node exists, and returns its Stat if it does.
func (c *Client) Exists(ctx context.Context, path string) (bool, Stat, error) {
	return c.do(ctx, c.readCall(wire.OpExists, path)).exists()
}

// ExistsAsync is the asynchronous form of Exists.
func (c *Client) ExistsAsync(ctx context.Context, path string, done func(bool, Stat, error)) {
	c.start(ctx, c.readCall(wire.OpExists, path), done != nil, func(k *call) { done(k.exists()) })
}

func (k *call) exists() (bool, Stat, error) {
	stat, err := k.stat()
	if errors.Is(err, ErrNoNode) {
		return false, stat, nil
	}
	return err == nil, stat, err
}

func (k *call) stat() (Stat, error) { return Stat(k.reply.Stat()), k.outcome() }

// Children returns the names of a node's children, in no particular order.
func (c *Client) Children(ctx context.Context, path string) ([]string, Stat, error) {
	return c.do(ctx, c.readCall(wire.OpGetChildren2, path)).children()
}

// ChildrenAsync is the asynchronous form of Children.
func (c *Client) ChildrenAsync(ctx context.Context, path string, done func([]string, Stat, error)) {
	c.start(ctx, c.readCall(wire.OpGetChildren2, path), done != nil, func(k *call) { done(k.children()) })
}

func (k *call) children() ([]string, Stat, error) {
	return readStrings(&k.reply), Stat(k.reply.Stat()), k.outcome()
}

// GetACL returns a node's ACL. Unless the caller has PermAdmin on the node, the server
// replaces the password hash of each digest entry with "x".
func (c *Client) GetACL(ctx context.Context, path string) ([]ACL, Stat, error) {
	return c.do(ctx, c.onPath(wire.OpGetACL, path)).acl()
}

// GetACLAsync is the asynchronous form of GetACL.
func (c *Client) GetACLAsync(ctx context.Context, path string, done func([]ACL, Stat, error)) {
	c.start(ctx, c.onPath(wire.OpGetACL, path), done != nil, func(k *call) { done(k.acl()) })
}

func (k *call) acl() ([]ACL, Stat, error) {
	var list []ACL
	for e := range k.reply.ACL().Entries() {
		list = append(list, ACL{string(e.Scheme), string(e.ID), Perm(e.Perms)})
	}
	return list, Stat(k.reply.Stat()), k.outcome()
}

// Descendants returns the number of nodes below path, at any depth.
func (c *Client) Descendants(ctx context.Context, path string) (int, error) {
	return c.do(ctx, c.onPath(wire.OpGetAllChildrenNumber, path)).count()
}

// DescendantsAsync is the asynchronous form of Descendants.
func (c *Client) DescendantsAsync(ctx context.Context, path string, done func(int, error)) {
	c.start(ctx, c.onPath(wire.OpGetAllChildrenNumber, path), done != nil, func(k *call) { done(k.count()) })
}

func (k *call) count() (int, error) { return int(k.reply.Int()), k.outcome() }

// Ephemerals returns the paths of this session's ephemeral nodes that start with prefix.
func (c *Client) Ephemerals(ctx context.Context, prefix string) ([]string, error) {
	return c.ephemerals(c.do(ctx, c.ephemeralsCall(prefix)))
}

// EphemeralsAsync is the asynchronous form of Ephemerals.
func (c *Client) EphemeralsAsync(ctx context.Context, prefix string, done func([]string, error)) {
	c.start(ctx, c.ephemeralsCall(prefix), done != nil, func(k *call) { done(c.ephemerals(k)) })
}

func (c *Client) ephemeralsCall(prefix string) *call {
	k := newCall(wire.OpGetEphemerals, prefix)
	k.frame = wire.AppendString(k.frame, c.chroot+strings.TrimSuffix(prefix, "/"))
	return k
}

func (c *Client) ephemerals(k *call) ([]string, error) {
	var paths []string
	for _, path := range readStrings(&k.reply) {
		if path, ok := c.relative(path); ok && strings.HasPrefix(path, k.path) {
			paths = append(paths, path)
		}
	}
	return paths, k.outcome()
}

// Sync waits for the connected server to catch up with the leader. Reads made after Sync see
// every write, from any client, that had completed before Sync was called. To learn the
// fate of a write whose outcome is unknown, use Settle.
func (c *Client) Sync(ctx context.Context) error { return c.do(ctx, c.onPath(wire.OpSync, "/")).err }

// SyncAsync is the asynchronous form of Sync.
func (c *Client) SyncAsync(ctx context.Context, done func(error)) {
	c.start(ctx, c.onPath(wire.OpSync, "/"), done != nil, func(k *call) { done(k.err) })
}
