package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/client"
)

// A Barrier blocks the callers of Wait for as long as it is raised. A raised barrier is a
// persistent node, so it stays raised if the process that raised it dies.
type Barrier struct {
	c    *client.Client
	path string
	acl  nodeACL
}

// NewBarrier returns a barrier, which is lowered until someone raises it.
func NewBarrier(c *client.Client, path string) *Barrier { return &Barrier{c: c, path: path} }

// Raise raises the barrier. It does nothing if the barrier is already raised.
func (b *Barrier) Raise(ctx context.Context) error {
	dir := parentOf(b.path)
	tx := transaction{ops: []client.Op{b.acl.createOp(b.path, nil)}, acl: b.acl, receiptDir: dir, parent: dir}
	return ignore(tx.commit(ctx, b.c), client.ErrNodeExists)
}

// Lower lets all the waiters go.
func (b *Barrier) Lower(ctx context.Context) error {
	var raised int64
	return retry(ctx, func() error {
		if err := b.c.Settle(ctx); err != nil {
			return err
		}
		exists, stat, err := b.c.Exists(ctx, b.path)
		if err != nil {
			return err
		}
		// If the reply to our delete was lost, someone else may have raised the barrier
		// again since. A different Czxid shows that, and their node must stay.
		if !exists || raised != 0 && stat.Czxid != raised {
			return prune(ctx, b.c, parentOf(b.path))
		}
		raised = stat.Czxid
		return remove(ctx, b.c, b.path)
	})
}

// Wait returns once the barrier has been lowered, even if it was raised again at once.
func (b *Barrier) Wait(ctx context.Context) error {
	if err := retry(ctx, func() error { return b.c.Sync(ctx) }); err != nil {
		return err
	}
	return awaitGone(ctx, b.c, b.path)
}

// awaitGone waits until the node that is currently at the path has been deleted, even if
// another node is created in its place.
func awaitGone(ctx context.Context, c *client.Client, node string) error {
	var czxid int64
	return retry(ctx, func() error {
		for {
			_, stat, events, err := c.GetAndWatch(ctx, node)
			if err != nil {
				return ignore(err, client.ErrNoNode)
			}
			if czxid != 0 && stat.Czxid != czxid {
				events.Close()
				return nil
			}
			czxid = stat.Czxid
			err = await(ctx, events)
			events.Close()
			if err != nil {
				return err
			}
		}
	})
}

// A DoubleBarrier makes a fixed number of processes, called a party, begin together and end
// together. It can be reused at once: processes that enter later form the next party.
type DoubleBarrier struct {
	c    *client.Client
	path string
	acl  nodeACL
	size int
}

// NewDoubleBarrier returns a barrier that lets processes through in groups of the given
// size, from 1 to 1,000. All its users must give the same size.
func NewDoubleBarrier(c *client.Client, path string, size int) *DoubleBarrier {
	return &DoubleBarrier{c: c, path: path, size: size}
}

// Enter waits until a whole party, the number of processes given to NewDoubleBarrier, has
// entered. Pass the returned Hold to Leave, or release the Hold to leave without waiting for
// the others.
func (b *DoubleBarrier) Enter(ctx context.Context) (*Hold, error) {
	if b.size < 1 || b.size > 1000 {
		return nil, fmt.Errorf("double barrier %q: %w: the size must be from 1 to 1,000", b.path, client.ErrBadArguments)
	}
	t := &ticket{c: b.c, dir: b.path, kind: kindParty, acl: b.acl}
	var party []byte
	hold, err := t.acquire(ctx, func(ctx context.Context) (bool, error) {
		data, _, admitted, err := b.c.GetAndWatch(ctx, t.path())
		if errors.Is(err, client.ErrNoNode) {
			return false, errGone
		}
		if err != nil {
			return false, err
		}
		defer admitted.Close()
		if party = data; len(party) > 0 {
			return true, nil
		}
		if err := b.admit(ctx); err != nil {
			return false, err
		}
		return false, await(ctx, admitted)
	})
	if err == nil {
		hold.party = string(party)
	}
	return hold, err
}

// admit forms parties (groups of b.size processes that enter together) from the oldest
// waiters, until fewer than b.size are waiting. For each party, it writes a new party id
// into the members' nodes in one transaction. The classic recipe uses a "ready" node
// instead, which can be left behind.
func (b *DoubleBarrier) admit(ctx context.Context) error {
	for {
		waiting, err := b.members(ctx, "")
		if err != nil || len(waiting) < b.size {
			return err
		}
		party := []byte(newUUID())
		var ops []client.Op
		for _, name := range waiting[:b.size] {
			ops = append(ops, client.SetOp(child(b.path, name), party, 0))
		}
		if _, err := b.c.Multi(ctx, ops...); ignore(err, client.ErrNoNode, client.ErrBadVersion) != nil {
			return err
		}
	}
}

// members returns the node names of a party, a group of processes that entered together,
// oldest first. If the parameter `party` is "", it returns the nodes of the processes that
// are still waiting to enter. In that case it returns nothing if they are too few to form a
// party.
func (b *DoubleBarrier) members(ctx context.Context, party string) ([]string, error) {
	line, err := listInOrder(ctx, b.c, b.path, kindParty)
	if err != nil || party == "" && len(line) < b.size {
		return nil, err
	}
	nodes, err := readChildren(ctx, b.c, b.path, line)
	return slices.DeleteFunc(line, func(name string) bool {
		node, exists := nodes[name]
		return !exists || string(node.Data) != party || party == "" && node.Stat.Version != 0
	}), err
}

// Leave releases the Hold that Enter returned, and waits until every other process that
// entered together with the caller has left or died.
func (b *DoubleBarrier) Leave(ctx context.Context, hold *Hold) error {
	if hold.party == "" || hold.ticket.dir != b.path {
		return fmt.Errorf("double barrier %q: %w: the hold is not from its Enter", b.path, client.ErrBadArguments)
	}
	if err := hold.Release(ctx); err != nil {
		return err
	}
	var rest []string
	err := retry(ctx, func() (err error) {
		rest, err = b.members(ctx, hold.party)
		return err
	})
	for i := len(rest) - 1; i >= 0 && err == nil; i-- {
		err = awaitGone(ctx, b.c, child(b.path, rest[i]))
	}
	return err
}
