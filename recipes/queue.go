package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/client"
)

// A Queue hands out items oldest first, each to one consumer at a time. An item
// stays until a consumer is done with it, so it survives that consumer's death.
//
// Each Take lists all the items. A queue suits some thousands of them.
type Queue struct {
	c    *client.Client
	path string
}

// NewQueue returns a queue.
func NewQueue(c *client.Client, path string) *Queue { return &Queue{c, path} }

// Put adds an item exactly once if it returns nil. After an error that matches
// client.ErrOutcomeUnknown it may have, and after any other it has not.
func (q *Queue) Put(ctx context.Context, data []byte) error {
	create := client.CreateOp(child(q.path, newUUID()+"-"+kindItem), data, client.Sequential())
	return transaction{ops: []client.Op{create}, receiptDir: q.path, parent: q.path}.commit(ctx, q.c)
}

// An Item has been taken from a Queue. Call Done, or else Release to put it back in
// its place. It also goes back if its Hold is lost.
type Item struct {
	*Hold
	Data []byte
	path string
}

// Take waits for an item that nobody holds.
func (q *Queue) Take(ctx context.Context) (*Item, error) {
	// Consumers line up, so that a Put wakes only the first.
	takers := NewLock(q.c, child(q.path, "takers"))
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

// claimKind is the kind of the tickets that claim one item. It holds the item's UUID.
func claimKind(item string) string { return item[:min(len(item), 36)] + "-" + kindClaim }

// next claims the oldest free item, or waits for a change and returns none.
func (q *Queue) next(ctx context.Context) (*Item, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	names, _, changed, err := q.c.ChildrenW(ctx, q.path)
	if errors.Is(err, client.ErrNoNode) {
		<-ctx.Done() // The taker's ticket went with it, which ends the turn.
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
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

// claim returns no item if another consumer came first.
func (q *Queue) claim(ctx context.Context, name string) (*Item, error) {
	item := &Item{path: child(q.path, name)}
	t := &ticket{c: q.c, dir: q.path, kind: claimKind(name)}
	var err error
	item.Hold, err = t.acquire(ctx, func(ctx context.Context) (bool, error) {
		// A consumer that has lost its turn unawares may be claiming it too.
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

// Done removes the item and releases it. For each item, at most one Done returns
// nil. It fails with ErrLost if the item had gone back. After an error that matches
// client.ErrOutcomeUnknown, the item is either gone or handed out again.
func (i *Item) Done(ctx context.Context) error {
	defer i.drop()
	t := i.ticket
	ops := []client.Op{client.CheckOp(t.path(), client.AnyVersion), client.DeleteOp(i.path, client.AnyVersion)}
	err := transaction{ops: ops, receiptDir: t.dir}.commit(ctx, t.c)
	if errors.Is(err, client.ErrNoNode) {
		return fmt.Errorf("item %q: %w", i.path, ErrLost)
	}
	return err
}
