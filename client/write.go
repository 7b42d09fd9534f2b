package client

import (
	"context"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A CreateOption says what kind of node to create. Without any, it is persistent
// and open to all.
type CreateOption func(*creation)

type creation struct {
	ephemeral, sequential, container, expires bool
	ttl                                       time.Duration
	acl                                       wire.ACL
}

// Ephemeral makes a node end with the session.
func Ephemeral() CreateOption { return func(c *creation) { c.ephemeral = true } }

// Sequential appends a counter of ten digits to the node's name.
func Sequential() CreateOption { return func(c *creation) { c.sequential = true } }

// Container makes a node end some time after its last child.
func Container() CreateOption { return func(c *creation) { c.container = true } }

// TTL makes a node end when it has no children and has not been set for so long.
// The servers need extendedTypesEnabled.
func TTL(ttl time.Duration) CreateOption { return func(c *creation) { c.expires, c.ttl = true, ttl } }

// WithACL gives a node its ACL.
func WithACL(acl ...ACL) CreateOption { return func(c *creation) { c.acl = encodeACL(acl) } }

// An Op is one write of a Multi.
type Op struct {
	write wire.Write // without its path
	path  string
	err   error
}

// CreateOp is a Create within a Multi.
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

// SetOp is a Set within a Multi.
func SetOp(path string, data []byte, version int32) Op {
	return Op{path: path, write: wire.Write{Op: wire.OpSetData, Data: data, Version: version}}
}

// DeleteOp is a Delete within a Multi.
func DeleteOp(path string, version int32) Op {
	return Op{path: path, write: wire.Write{Op: wire.OpDelete, Version: version}}
}

// CheckOp fails a Multi unless the node exists with that version.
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

// Set replaces a node's data, if it has that version.
func (c *Client) Set(ctx context.Context, path string, data []byte, version int32) (Stat, error) {
	return c.do(ctx, c.writeCall(SetOp(path, data, version))).stat()
}

// SetAsync is the asynchronous form of Set.
func (c *Client) SetAsync(ctx context.Context, path string, data []byte, version int32, done func(Stat, error)) {
	c.start(ctx, c.writeCall(SetOp(path, data, version)), done != nil, func(k *call) { done(k.stat()) })
}

// Delete removes a node without children, if it has that version.
func (c *Client) Delete(ctx context.Context, path string, version int32) error {
	return c.do(ctx, c.writeCall(DeleteOp(path, version))).err
}

// DeleteAsync is the asynchronous form of Delete.
func (c *Client) DeleteAsync(ctx context.Context, path string, version int32, done func(error)) {
	c.start(ctx, c.writeCall(DeleteOp(path, version)), done != nil, func(k *call) { done(k.err) })
}

// SetACL replaces a node's ACL, if its Aversion is that version.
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
