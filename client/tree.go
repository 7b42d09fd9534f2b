package client

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Child is one of a node's children.
type Child struct {
	Name string
	Stat Stat
}

// ChildStats returns a node's children with their Stats, in no particular order, and the node's own
// Stat. All are from one moment. It needs PermRead on the node and on every child.
//
// It fails with ErrUnsupported unless the server offers ClickHouse Keeper's operations. zooid refuses
// a list of more than 64 MiB with ErrBadArguments. Children has neither restriction.
func (c *Client) ChildStats(ctx context.Context, path string) ([]Child, Stat, error) {
	return c.do(ctx, c.childStatsCall(path)).childStats()
}

// ChildStatsAsync is the asynchronous form of ChildStats.
func (c *Client) ChildStatsAsync(ctx context.Context, path string, done func([]Child, Stat, error)) {
	c.start(ctx, c.childStatsCall(path), done != nil, func(k *call) { done(k.childStats()) })
}

func (c *Client) childStatsCall(path string) *call {
	k := newCall(wire.OpListWithData, path)
	path, k.err = c.absolute(path, false)
	read := wire.Read{Op: k.op, Path: []byte(path), WithStat: true}
	k.frame = read.Append(k.frame)
	return k.needing(wire.FeatureListWithData)
}

func (k *call) childStats() ([]Child, Stat, error) {
	r := &k.reply
	names, stat := readStrings(r), Stat(r.Stat())
	if int(r.Int()) != len(names) {
		r.Reject()
	}
	children := make([]Child, len(names))
	for i, name := range names {
		children[i] = Child{name, Stat(r.Stat())}
	}
	if err := k.outcome(); err != nil {
		return nil, Stat{}, err
	}
	return children, stat, nil
}

// DeleteTree deletes a node and all its descendants in one transaction: either all are deleted or
// none is. It returns how many nodes the subtree had just before, which misses any change that
// another client makes during the call. It needs PermRead on the node, and PermDelete on its parent
// and on every node of the subtree, even one without children.
//
// It fails with ErrUnsupported unless the server offers ClickHouse Keeper's operations, and with
// ErrNotEmpty if the subtree has more than 10,000 nodes or their paths do not fit in one transaction.
func (c *Client) DeleteTree(ctx context.Context, path string) (int, error) {
	nodes, err := c.countTree(ctx, path)
	if err == nil && nodes > wire.MaxRemoved {
		err = fmt.Errorf("%w: one transaction deletes at most %d nodes", ErrNotEmpty, wire.MaxRemoved)
	}
	if err == nil {
		// Without the check, the removal of a missing node would succeed.
		remove := Op{path: path, write: wire.Write{Op: wire.OpRemoveRecursive, Limit: wire.MaxRemoved}}
		_, err = c.results(c.do(ctx, c.multiCall([]Op{CheckOp(path, AnyVersion), remove}).needing(wire.FeatureRemoveRecursive)))
	}
	if err == nil {
		return nodes, nil
	}
	// The caller has made one call, so the error names none of the steps.
	if refusal, ok := errors.AsType[*MultiError](err); ok {
		err = refusal.Err
	} else if step, ok := errors.AsType[*callError](err); ok {
		err = step.err
	}
	return 0, &callError{wire.OpDelete, path, err}
}

// countTree counts a node and its descendants for DeleteTree. It may stop above wire.MaxRemoved.
func (c *Client) countTree(ctx context.Context, path string) (int, error) {
	stat, err := c.do(ctx, c.readCall(wire.OpExists, path).needing(wire.FeatureRemoveRecursive)).stat()
	if err != nil || stat.NumChildren == 0 {
		return 1, err
	}
	c.mu.Lock()
	counts := c.keeper.countsDescendants
	c.mu.Unlock()
	if !counts {
		return c.countByListing(ctx, path)
	}
	below, err := c.do(ctx, c.onPath(wire.OpGetAllChildrenNumber, path).needing(wire.FeatureRemoveRecursive)).count()
	return 1 + below, err
}

// countByListing counts a subtree with one round trip for each level.
func (c *Client) countByListing(ctx context.Context, path string) (int, error) {
	nodes := 1
	for level := []string{path}; len(level) > 0; {
		// These are blocking calls, because a callback that calls DeleteTree would wait for ever for other callbacks.
		lists := make([]*call, len(level))
		c.mu.Lock()
		for i, parent := range level {
			lists[i] = c.readCall(wire.OpGetChildren2, parent)
			lists[i].ctx, lists[i].done = ctx, make(chan struct{})
			c.submit(lists[i])
		}
		c.mu.Unlock()
		level = nil
		for _, k := range lists {
			c.await(k)
			names, _, err := k.children()
			if err != nil && !errors.Is(err, ErrNoNode) {
				return 0, err
			}
			if nodes += len(names); nodes > wire.MaxRemoved {
				return nodes, nil
			}
			for _, name := range names {
				level = append(level, strings.TrimSuffix(k.path, "/")+"/"+name)
			}
		}
	}
	return nodes, nil
}
