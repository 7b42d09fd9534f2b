package client

import (
	"context"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A CreateOption says what kind of node to create. Without options, a node is persistent and
// its ACL gives everyone all permissions.
type CreateOption func(*creation)

type creation struct {
	ephemeral, sequential, container, expires bool
	ttl                                       time.Duration
	acl                                       wire.ACL
}

// Ephemeral makes the servers delete the node when the session ends.
func Ephemeral() CreateOption { return func(c *creation) { c.ephemeral = true } }

// Sequential appends a counter of ten digits to the node's name.
func Sequential() CreateOption { return func(c *creation) { c.sequential = true } }

// Container makes the servers delete the node some time after its last child has been
// deleted.
func Container() CreateOption { return func(c *creation) { c.container = true } }

// TTL makes the servers delete the node once it has no children and has not been modified
// for ttl. The servers must have extendedTypesEnabled.
func TTL(ttl time.Duration) CreateOption { return func(c *creation) { c.expires, c.ttl = true, ttl } }

// WithACL gives a node its ACL.
func WithACL(acl ...ACL) CreateOption { return func(c *creation) { c.acl = encodeACL(acl) } }

// An Op is one write of a Multi.
type Op struct {
	write wire.Write // its Path stays empty; appendOp builds it from the chroot and Op.path
	path  string
	err   error
}

// CreateOp returns an operation for Multi that creates a node.
func CreateOp(path string, data []byte, options ...CreateOption) Op {
	var c creation
	for _, option := range options {
		option(&c)
	}
	if c.acl == nil {
		c.acl = wire.WorldACL(wire.PermAll)
	}
	op := Op{path: path, write: wire.Write{Op: wire.OpCreate, Data: data, ACL: c.acl}}
	switch w := &op.write; {
	case c.container && (c.ephemeral || c.sequential || c.expires), c.ephemeral && c.expires:
		op.err = fmt.Errorf("%w: Container goes with no other kind, and TTL not with Ephemeral", ErrBadArguments)
	case c.container:
		w.Op, w.Mode = wire.OpCreateContainer, wire.Container
	case c.expires:
		w.Op, w.Mode, w.TTL = wire.OpCreateTTL, wire.TTL, c.ttl.Milliseconds()
		if c.sequential {
			w.Mode = wire.TTLSequential
		}
	case c.ephemeral && c.sequential:
		w.Mode = wire.EphemeralSequential
	case c.ephemeral:
		w.Mode = wire.Ephemeral
	case c.sequential:
		w.Mode = wire.Sequential
	}
	return op
}

// SetOp returns an operation for Multi that replaces a node's data, if the node has the
// given version.
func SetOp(path string, data []byte, version int32) Op {
	return Op{path: path, write: wire.Write{Op: wire.OpSetData, Data: data, Version: version}}
}

// DeleteOp returns an operation for Multi that deletes a node, if the node has the given
// version.
func DeleteOp(path string, version int32) Op {
	return Op{path: path, write: wire.Write{Op: wire.OpDelete, Version: version}}
}

// CheckOp returns an operation that makes a Multi fail unless the node exists and has the
// given version.
func CheckOp(path string, version int32) Op {
	return Op{path: path, write: wire.Write{Op: wire.OpCheck, Version: version}}
}

func (c *Client) appendOp(b []byte, op Op) ([]byte, error) {
	path, err := c.absolute(op.path, op.write.Mode.IsSequential())
	if op.err != nil {
		err = op.err
	}
	op.write.Path = []byte(path)
	return op.write.Append(b), err
}

func (c *Client) writeCall(op Op) *call {
	if op.write.Op == wire.OpCreate {
		op.write.Op = wire.OpCreate2
	}
	k := newSizedCall(op.write.Op, op.path, len(c.chroot)+len(op.write.Data)+len(op.write.ACL))
	k.frame, k.err = c.appendOp(k.frame, op)
	return k
}

// Create creates a node under a parent that exists, and returns its path.
func (c *Client) Create(ctx context.Context, path string, data []byte, options ...CreateOption) (string, Stat, error) {
	return c.created(c.do(ctx, c.writeCall(CreateOp(path, data, options...))))
}

// CreateAsync is the asynchronous form of Create.
func (c *Client) CreateAsync(ctx context.Context, path string, data []byte, done func(string, Stat, error), options ...CreateOption) {
	c.start(ctx, c.writeCall(CreateOp(path, data, options...)), done != nil, func(k *call) { done(c.created(k)) })
}

func (c *Client) created(k *call) (string, Stat, error) {
	path, stat, err := k.text()
	if err == nil {
		path, _ = c.relative(path)
	}
	return path, stat, err
}

// Set replaces a node's data. It fails unless version is the node's Version or AnyVersion.
func (c *Client) Set(ctx context.Context, path string, data []byte, version int32) (Stat, error) {
	return c.do(ctx, c.writeCall(SetOp(path, data, version))).stat()
}

// SetAsync is the asynchronous form of Set.
func (c *Client) SetAsync(ctx context.Context, path string, data []byte, version int32, done func(Stat, error)) {
	c.start(ctx, c.writeCall(SetOp(path, data, version)), done != nil, func(k *call) { done(k.stat()) })
}

// Delete removes a node that has no children. It fails unless version is the node's Version
// or AnyVersion.
func (c *Client) Delete(ctx context.Context, path string, version int32) error {
	return c.do(ctx, c.writeCall(DeleteOp(path, version))).err
}

// DeleteAsync is the asynchronous form of Delete.
func (c *Client) DeleteAsync(ctx context.Context, path string, version int32, done func(error)) {
	c.start(ctx, c.writeCall(DeleteOp(path, version)), done != nil, func(k *call) { done(k.err) })
}

// SetACL replaces a node's ACL. It fails unless version is the node's Aversion or
// AnyVersion.
func (c *Client) SetACL(ctx context.Context, path string, acl []ACL, version int32) (Stat, error) {
	return c.do(ctx, c.setACLCall(path, acl, version)).stat()
}

// SetACLAsync is the asynchronous form of SetACL.
func (c *Client) SetACLAsync(ctx context.Context, path string, acl []ACL, version int32, done func(Stat, error)) {
	c.start(ctx, c.setACLCall(path, acl, version), done != nil, func(k *call) { done(k.stat()) })
}

func (c *Client) setACLCall(path string, acl []ACL, version int32) *call {
	return c.writeCall(Op{path: path, write: wire.Write{Op: wire.OpSetACL, ACL: encodeACL(acl), Version: version}})
}
