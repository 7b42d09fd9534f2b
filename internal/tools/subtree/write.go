package subtree

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/zooid/zooid/client"
)

// A pipeline limits how many asynchronous writes are in flight, and remembers the first
// error among them.
type pipeline struct {
	replies sync.WaitGroup
	room    chan struct{}

	mu  sync.Mutex
	err error
}

func newPipeline() *pipeline { return &pipeline{room: make(chan struct{}, window)} }

// begin blocks until another write may be started. The write's callback must call p.done.
func (p *pipeline) begin() {
	p.room <- struct{}{}
	p.replies.Add(1)
}

func (p *pipeline) done(err error) {
	p.mu.Lock()
	if p.err == nil {
		p.err = err
	}
	p.mu.Unlock()
	<-p.room
	p.replies.Done()
}

func (p *pipeline) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// finish waits for all the writes in flight. It returns the first error among them, or err
// if they all succeeded.
func (p *pipeline) finish(err error) error {
	p.replies.Wait()
	if p.err != nil {
		return p.err
	}
	return err
}

// Delete removes root and all its descendants. It runs the callback `deleted` once for each
// node that it has removed, even if it then failed.
func Delete(ctx context.Context, c *client.Client, root string, deleted func()) error {
	if root == "/" {
		return fmt.Errorf("%w: the root cannot be removed; name the nodes below it", client.ErrBadArguments)
	}
	return c.DeleteTreeFunc(ctx, root, deleted)
}

// SetACL sets the ACL of root and all its descendants. It runs the callback `changed` once
// for each node that it updates.
func SetACL(ctx context.Context, c *client.Client, root string, acl []client.ACL, changed func()) error {
	writes := newPipeline()
	set := func(node string) {
		writes.begin()
		c.SetACLAsync(ctx, node, acl, client.AnyVersion, func(_ client.Stat, err error) {
			if err == nil {
				changed()
			} else if errors.Is(err, client.ErrNoNode) {
				err = nil
			}
			writes.done(err)
		})
	}
	// Walk lists a node's children before it visits the node, so the walk continues even if
	// the new ACL forbids reading.
	return writes.finish(Walk(ctx, c, root, AnyDepth, func(n Node) error {
		if n.Denied != nil {
			return n.Denied
		}
		set(n.Path)
		return writes.failure()
	}))
}

// MakeParents creates the missing ancestors of a node, with empty data and an ACL that gives
// everyone all permissions.
func MakeParents(ctx context.Context, c *client.Client, node string) error {
	if node == "/" || !strings.HasPrefix(node, "/") {
		return nil
	}
	parent := path.Dir(node)
	exists, _, err := c.Exists(ctx, parent)
	if exists || errors.Is(err, client.ErrNoAuth) {
		return nil
	}
	if err == nil {
		err = MakeParents(ctx, c, parent)
	}
	if err == nil {
		_, _, err = c.Create(ctx, parent, []byte{})
	}
	if errors.Is(err, client.ErrNodeExists) {
		return nil
	}
	return err
}
