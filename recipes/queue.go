package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/client"
)

// A Queue hands out items oldest first, each to one consumer at a time. An item stays in the
// queue until a consumer calls Done, so it survives the death of a consumer.
//
// Each Take lists all the items, so a Queue is suited to a few thousand items at most.
type Queue struct {
	c    *client.Client
	path string
	acl  nodeACL
}

// NewQueue returns a queue.
func NewQueue(c *client.Client, path string) *Queue { return &Queue{c: c, path: path} }

// Put adds an item. If it returns nil, the item was added exactly once. If its error matches
// client.ErrOutcomeUnknown, the item may have been added. After any other error the item was
// not added.
func (q *Queue) Put(ctx context.Context, data []byte) error {
	create := q.acl.createOp(child(q.path, newUUID()+"-"+kindItem), data, client.Sequential())
	return transaction{ops: []client.Op{create}, acl: q.acl, receiptDir: q.path, parent: q.path}.commit(ctx, q.c)
}

// An Item is an entry that has been taken from a Queue. Call Done to remove it, or Release
// to put it back in its old position. The item also goes back into the queue if its Hold is
// lost.
type Item struct {
	*Hold
	Data []byte
	path string
}

// Take waits for an item that nobody holds.
func (q *Queue) Take(ctx context.Context) (*Item, error) {
	// Consumers take turns through a lock, so that a Put wakes only the consumer that holds
	// the lock.
	takers := NewLock(q.c, child(q.path, "takers"))
	takers.acl = q.acl
	for {
		first, err := takers.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		turn, cancel := first.within(ctx)
		var item *Item
		for item == nil && err == nil {
			err = retry(turn, func() (err error) {
				item, err = q.next(turn)
				return err
			})
		}
		cancel()
		first.drop()
		if err == nil || !first.lost() {
			return item, err
		}
	}
}

// A consumer claims an item by creating a sequential node. claimKind returns the text that
// comes just before the sequence number in that node's name. The text contains the item's
// UUID, so each item has its own line of claims.
func claimKind(item string) string { return item[:min(len(item), 36)] + "-" + kindClaim }

// next claims the oldest unclaimed item. If there is none, it waits for the queue to change
// and returns a nil Item.
func (q *Queue) next(ctx context.Context) (*Item, error) {
	names, _, changed, err := q.c.ChildrenAndWatch(ctx, q.path)
	if errors.Is(err, client.ErrNoNode) {
		// Someone deleted the queue's node and everything below it, including the node by
		// which this consumer holds the lock in Take. Losing that lock cancels ctx.
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	defer changed.Close()
	items, err := inOrder(ctx, q.c, q.path, names, kindItem)
	if err != nil {
		return nil, err
	}
	claims := slices.DeleteFunc(names, func(name string) bool { return !isKind(name, kindClaim) })
	for _, item := range items {
		if !slices.ContainsFunc(claims, func(claim string) bool { return isKind(claim, claimKind(item)) }) {
			return q.claim(ctx, item)
		}
	}
	return nil, await(ctx, changed)
}

// claim tries to take the named item. It returns a nil Item if another consumer claimed or
// removed it first.
func (q *Queue) claim(ctx context.Context, name string) (*Item, error) {
	item := &Item{path: child(q.path, name)}
	t := &ticket{c: q.c, dir: q.path, kind: claimKind(name), acl: q.acl}
	var err error
	item.Hold, err = t.acquire(ctx, func(ctx context.Context) (bool, error) {
		// Consumers claim items only while they hold the lock in Take. But one that has lost
		// that lock, and does not know it yet, may be claiming the same item. The older
		// claim wins.
		ahead, err := t.ahead(ctx, t.kind)
		if len(ahead) > 0 {
			return false, ErrHeld
		}
		if err == nil {
			item.Data, _, err = q.c.Get(ctx, item.path)
		}
		if errors.Is(err, client.ErrNoNode) {
			return false, ErrHeld
		}
		return true, err
	})
	if err != nil {
		return nil, ignore(err, ErrHeld)
	}
	return item, nil
}

// Done removes the item from the queue and releases its Hold. For each item, at most one
// Done returns nil. Done fails with ErrLost if the item had already returned to the queue.
// If the error matches client.ErrOutcomeUnknown, the item has either been removed or will be
// handed out again.
func (i *Item) Done(ctx context.Context) error {
	defer i.drop()
	t := i.ticket
	ops := []client.Op{client.CheckOp(t.path(), client.AnyVersion), client.DeleteOp(i.path, client.AnyVersion)}
	err := transaction{ops: ops, acl: t.acl, receiptDir: t.dir}.commit(ctx, t.c)
	if errors.Is(err, client.ErrNoNode) {
		return fmt.Errorf("item %q: %w", i.path, ErrLost)
	}
	return err
}
