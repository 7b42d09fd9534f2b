package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// CreateWithParents is like Create, but also creates the node's missing ancestors, in the same
// transaction. They are persistent and empty, and get the node's ACL, which must therefore let
// the caller create children. It does not create a missing chroot.
func (c *Client) CreateWithParents(ctx context.Context, path string, data []byte, options ...CreateOption) (string, error) {
	node := CreateOp(path, data, options...)
	for ops := []Op{node}; ; {
		results, err := c.Multi(ctx, ops...)
		if err == nil {
			return results[len(results)-1].Path, nil
		}
		refused, _ := errors.AsType[*MultiError](err)
		slash := strings.LastIndexByte(ops[0].path, '/')
		switch {
		case refused != nil && refused.Index == 0 && errors.Is(err, ErrNoNode) && slash > 0:
			parent := CreateOp(ops[0].path[:slash], []byte{})
			parent.write.ACL = node.write.ACL
			ops = slices.Insert(ops, 0, parent)
		case refused != nil && refused.Index < len(ops)-1 && errors.Is(err, ErrNodeExists):
			// Another client has made a parent meanwhile.
			ops = []Op{node}
		default:
			return "", asOneCall(wire.OpCreate2, path, err)
		}
	}
}

// asOneCall rewords the error of a step, so that it names the one call that the user has made.
func asOneCall(op wire.Op, path string, err error) error {
	if refusal, ok := errors.AsType[*MultiError](err); ok {
		err = refusal.Err
	} else if step, ok := errors.AsType[*callError](err); ok {
		err = step.err
	}
	return &callError{op, path, err}
}

// DeleteTree deletes a node and all its descendants, and returns how many nodes it deleted. The
// count may miss changes that other clients make during the call. It refuses the path "/".
//
// It uses one transaction if the server offers ClickHouse Keeper's operations, the subtree has at
// most 10,000 nodes, and the caller has PermDelete on each. Otherwise it deletes the nodes one by
// one, children first. So after any error, part of the subtree may be gone. It fails with
// ErrNotEmpty if another client adds a node meanwhile, or if it may not list a node's children.
func (c *Client) DeleteTree(ctx context.Context, path string) (nodes int, err error) {
	err = c.DeleteTreeFunc(ctx, path, func() { nodes++ })
	return nodes, err
}

// DeleteTreeFunc is like DeleteTree, but reports its progress: it calls `deleted` in the caller's
// goroutine, once for each node that it has deleted. The callback may be nil.
func (c *Client) DeleteTreeFunc(ctx context.Context, path string, deleted func()) error {
	if deleted == nil {
		deleted = func() {}
	}
	if path == "/" {
		return &callError{wire.OpDelete, path, fmt.Errorf("%w: the root cannot be deleted", ErrBadArguments)}
	}
	nodes, err := c.deleteAtOnce(ctx, path)
	for range nodes {
		deleted()
	}
	// After these refusals nothing has been deleted, and single deletes may still succeed. They need
	// no permission on a node without children, and have no limit on the size of the subtree.
	refusals := []error{ErrUnsupported, ErrNotEmpty, ErrNoAuth, ErrBadArguments, ErrTooLarge}
	if !slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		return err
	}
	err = c.deleteInSteps(ctx, []string{path}, func() { nodes++; deleted() })
	if nodes == 0 && err == nil {
		err = &callError{wire.OpDelete, path, ErrNoNode}
	}
	return err
}

// deleteInSteps deletes the subtrees at paths, and skips the nodes that are already gone.
func (c *Client) deleteInSteps(ctx context.Context, paths []string, deleted func()) error {
	const window = 512
	for batch := range slices.Chunk(paths, window) {
		var below []string
		for _, k := range c.doEach(ctx, batch, c.listCall) {
			// A node that may not be listed can still be deleted, if it has no children.
			names, _, err := k.children()
			if err != nil && !errors.Is(err, ErrNoNode) && !errors.Is(err, ErrNoAuth) {
				return err
			}
			for _, name := range names {
				below = append(below, k.path+"/"+name)
			}
		}
		err := c.deleteInSteps(ctx, below, deleted)
		if err != nil {
			return err
		}
		for _, k := range c.doEach(ctx, batch, func(path string) *call { return c.writeCall(DeleteOp(path, AnyVersion)) }) {
			if k.err == nil {
				deleted()
			} else if err == nil && !errors.Is(k.err, ErrNoNode) || errors.Is(k.err, ErrOutcomeUnknown) {
				// A refusal must not hide a delete that may yet take effect.
				err = k.err
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) listCall(path string) *call { return c.readCall(wire.OpGetChildren2, path) }

// doEach makes a call for each path, all in one round trip. They are blocking calls, because a
// callback that calls DeleteTree would wait for ever for other callbacks.
func (c *Client) doEach(ctx context.Context, paths []string, newCall func(path string) *call) []*call {
	calls := make([]*call, len(paths))
	c.mu.Lock()
	for i, path := range paths {
		calls[i] = newCall(path)
		calls[i].ctx, calls[i].done = ctx, make(chan struct{})
		c.submit(calls[i])
	}
	c.mu.Unlock()
	for _, k := range calls {
		c.await(k)
	}
	return calls
}

// deleteAtOnce deletes a subtree in one transaction, or deletes nothing.
func (c *Client) deleteAtOnce(ctx context.Context, path string) (int, error) {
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
	return 0, asOneCall(wire.OpDelete, path, err)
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
		lists := c.doEach(ctx, level, c.listCall)
		level = nil
		for _, k := range lists {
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
