package recipes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zooid/zooid/client"
)

// scaffold is the data of a parent that a recipe made. A Stat does not show that a
// node is a container, and one that a user made must never be removed.
const autoParentData = "zooid recipes"

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// uniquePrefix starts a name by which a node can be found again, in Curator's form.
func uniquePrefix() string { return "_c_" + newUUID() + "-" }

// child and parentOf clean nothing, so that the client refuses a bad path.
func child(dir, name string) string {
	switch dir {
	case "":
		return name
	case "/":
		return "/" + name
	}
	return dir + "/" + name
}

func parentOf(node string) string {
	return node[:min(len(node), max(1, strings.LastIndexByte(node, '/')))]
}

func nameOf(node string) string { return node[strings.LastIndexByte(node, '/')+1:] }

// multiUnder makes ops one transaction with the creation of dir and its parents, if
// they are missing. Apart, a parent could be reaped in between, or be left for ever:
// servers do not reap a container that never had a child.
func multiUnder(ctx context.Context, c *client.Client, dir string, ops ...client.Op) ([]client.Result, error) {
	var parents []client.Op
	for next := dir; ; {
		results, err := c.Multi(ctx, slices.Concat(parents, ops)...)
		refused, _ := errors.AsType[*client.MultiError](err)
		switch {
		case err == nil:
			return results[len(parents):], nil
		case refused == nil:
			return nil, err
		case refused.Index == 0 && errors.Is(err, client.ErrNoNode) && next != "/":
			parents = slices.Insert(parents, 0, client.CreateOp(next, []byte(autoParentData), client.Container()))
			next = parentOf(next)
		case refused.Index < len(parents) && errors.Is(err, client.ErrNodeExists):
			parents, next = nil, dir
		default:
			return nil, fmt.Errorf("%q: %w", dir, refused.Err)
		}
	}
}

// prune removes dir and its parents while they are empty scaffolds. A server would
// take up to a minute for each, and still does if this fails.
func prune(ctx context.Context, c *client.Client, dir string) error {
	for ; dir != "/" && strings.HasPrefix(dir, "/"); dir = parentOf(dir) {
		data, stat, err := c.Get(ctx, dir)
		if err == nil {
			if string(data) != autoParentData || stat.NumChildren > 0 {
				return nil
			}
			err = c.Delete(ctx, dir, client.AnyVersion)
		}
		if transient(err) {
			return err
		}
		if ignore(err, client.ErrNoNode) != nil {
			break
		}
	}
	return nil
}

// remove deletes a node that may be gone, and the scaffolds that held it.
func remove(ctx context.Context, c *client.Client, node string) error {
	if err := c.Delete(ctx, node, client.AnyVersion); ignore(err, client.ErrNoNode) != nil {
		return err
	}
	return prune(ctx, c, parentOf(node))
}

// settle returns when each earlier write of the session has taken effect here, or
// never will. It writes, since a Sync on an Apache leader overtakes open proposals.
func awaitEarlierWrites(ctx context.Context, c *client.Client) error {
	_, err := c.Multi(ctx, client.CheckOp("/", client.AnyVersion))
	return ignore(err, client.ErrNoAuth, client.ErrNoNode)
}

// children takes a parent that is missing for an empty one.
func children(ctx context.Context, c *client.Client, dir string) ([]string, error) {
	names, _, err := c.Children(ctx, dir)
	return names, ignore(err, client.ErrNoNode)
}

// readAll makes the reads in few requests, whose replies stay below 64 MiB.
func readAll(ctx context.Context, c *client.Client, ops []client.ReadOp) ([]client.ReadResult, error) {
	var all []client.ReadResult
	for batch := range slices.Chunk(ops, 32) {
		results, err := c.MultiRead(ctx, batch...)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

// readChildren reads those of the named children of dir that still exist.
func readChildren(ctx context.Context, c *client.Client, dir string, names []string) (map[string]client.ReadResult, error) {
	var ops []client.ReadOp
	for _, name := range names {
		ops = append(ops, client.GetOp(child(dir, name)))
	}
	results, err := readAll(ctx, c, ops)
	found := map[string]client.ReadResult{}
	for i, r := range results {
		if r.Err == nil {
			found[names[i]] = r
		} else if !errors.Is(r.Err, client.ErrNoNode) {
			return nil, fmt.Errorf("get %q: %w", child(dir, names[i]), r.Err)
		}
	}
	return found, err
}
