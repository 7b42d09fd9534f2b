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

// autoParentData is the data of every parent node that a recipe creates, and marks the node
// as safe to prune. Recipes must never remove a parent that the user created, or has given
// a value or an ACL since.
const autoParentData = "zooid recipes"

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// uniquePrefix returns a unique start for a node's name, in Curator's format. If the reply
// to a create is lost, the node can be found by this prefix.
func uniquePrefix() string { return "_c_" + newUUID() + "-" }

// child joins dir and name. Unlike path.Join it does not clean the result, so a malformed
// path reaches the client, which refuses it.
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

// multiUnder applies ops in one transaction that also creates dir and its ancestors, if they
// are missing. With separate transactions, another client could prune an empty parent before
// ops ran.
//
// The parents are persistent nodes, because the servers delete an empty container whatever a
// user has stored in it. dirOptions apply to dir alone.
func multiUnder(ctx context.Context, c *client.Client, acl nodeACL, dir string, ops []client.Op, dirOptions ...client.CreateOption) ([]client.Result, error) {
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
			var options []client.CreateOption
			if next == dir {
				options = dirOptions
			}
			parents = slices.Insert(parents, 0, acl.createOp(next, []byte(autoParentData), options...))
			next = parentOf(next)
		case refused.Index < len(parents) && errors.Is(err, client.ErrNodeExists):
			parents, next = nil, dir
		default:
			return nil, fmt.Errorf("%q: %w", dir, refused.Err)
		}
	}
}

// prune deletes dir and then its ancestors, for as long as each is an empty parent that a
// recipe created and no user has changed. After a refusal, the node stays until the next
// participant leaves.
func prune(ctx context.Context, c *client.Client, dir string) error {
	for ; dir != "/" && strings.HasPrefix(dir, "/"); dir = parentOf(dir) {
		data, stat, err := c.Get(ctx, dir)
		if err == nil {
			if string(data) != autoParentData || stat.NumChildren > 0 || stat.Aversion != 0 {
				return nil
			}
			// The version protects a value that a user has set since the read.
			err = c.Delete(ctx, dir, stat.Version)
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

// remove deletes a node, if it exists, and then prunes the parents that a recipe created for
// it.
func remove(ctx context.Context, c *client.Client, node string) error {
	if err := c.Delete(ctx, node, client.AnyVersion); ignore(err, client.ErrNoNode) != nil {
		return err
	}
	return prune(ctx, c, parentOf(node))
}

// children lists the children of dir. If dir does not exist, the list is empty.
func children(ctx context.Context, c *client.Client, dir string) ([]string, error) {
	names, _, err := c.Children(ctx, dir)
	return names, ignore(err, client.ErrNoNode)
}

// readAll makes the reads in batches of 32. With values of up to 1 MiB, each reply then
// stays below the server's limit of 64 MiB for a multiRead.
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

// readChildren reads the named children of dir, leaving out any that have been deleted.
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
