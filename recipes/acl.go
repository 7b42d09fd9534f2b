package recipes

import (
	"slices"

	"github.com/zooid/zooid/client"
)

// A nodeACL is the ACL of the nodes that a recipe creates. The zero value is open to all. It
// holds a pointer, so that the recipes' types are comparable.
type nodeACL struct{ option *client.CreateOption }

func newACL(acl []client.ACL) nodeACL { return nodeACL{new(client.WithACL(slices.Clone(acl)...))} }

func (a nodeACL) createOp(path string, data []byte, options ...client.CreateOption) client.Op {
	if a.option != nil {
		options = append(slices.Clip(options), *a.option)
	}
	return client.CreateOp(path, data, options...)
}

// WithACL returns the same lock, which gives acl to every node that it creates.
func (l *Lock) WithACL(acl ...client.ACL) *Lock {
	with := *l
	with.acl = newACL(acl)
	return &with
}

// WithACL returns the same semaphore, which gives acl to every node that it creates.
func (s *Semaphore) WithACL(acl ...client.ACL) *Semaphore {
	with := *s
	with.acl = newACL(acl)
	return &with
}

// WithACL returns the same election, which gives acl to every node that it creates.
func (e *Election) WithACL(acl ...client.ACL) *Election {
	with := *e
	with.lock.acl = newACL(acl)
	return &with
}

// WithACL returns the same barrier, which gives acl to every node that it creates.
func (b *Barrier) WithACL(acl ...client.ACL) *Barrier {
	with := *b
	with.acl = newACL(acl)
	return &with
}

// WithACL returns the same barrier, which gives acl to every node that it creates.
func (b *DoubleBarrier) WithACL(acl ...client.ACL) *DoubleBarrier {
	with := *b
	with.acl = newACL(acl)
	return &with
}

// WithACL returns the same queue, which gives acl to every node that it creates.
func (q *Queue) WithACL(acl ...client.ACL) *Queue {
	with := *q
	with.acl = newACL(acl)
	return &with
}

// WithACL returns the same register, which gives acl to every node that it creates.
func (r *Register) WithACL(acl ...client.ACL) *Register {
	with := *r
	with.acl = newACL(acl)
	return &with
}

// WithACL returns the same counter, which gives acl to every node that it creates.
func (n *Counter) WithACL(acl ...client.ACL) *Counter {
	with := *n
	with.register.acl = newACL(acl)
	return &with
}

// WithACL returns the same group, which gives acl to every node that it creates.
func (g *Group) WithACL(acl ...client.ACL) *Group {
	with := *g
	with.acl = newACL(acl)
	return &with
}

// WithACL returns the same registry, which gives acl to every node that it creates.
func (d *Discovery) WithACL(acl ...client.ACL) *Discovery {
	with := *d
	with.acl = newACL(acl)
	return &with
}

// WithACL returns the same Once, which gives acl to every node that it creates.
func (o *Once[T]) WithACL(acl ...client.ACL) *Once[T] {
	with := *o
	with.acl = newACL(acl)
	return &with
}
