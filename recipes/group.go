package recipes

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"strings"

	"github.com/zooid/zooid/client"
)

// A Group is a list of live members, each with an id and some data.
type Group struct {
	c    *client.Client
	path string
	acl  nodeACL
}

// NewGroup returns a group.
func NewGroup(c *client.Client, path string) *Group { return &Group{c: c, path: path} }

// checkName checks that name is a single path element. The client checks its characters
// later, as it does for every path.
func checkName(what, name string) error {
	if name == "" || strings.Contains(name, "/") {
		return fmt.Errorf("%w: %s %q must not be empty or hold a slash", client.ErrBadArguments, what, name)
	}
	return nil
}

// Members returns the data of each member, by id.
func (g *Group) Members(ctx context.Context) (map[string][]byte, error) {
	members := map[string][]byte{}
	err := retry(ctx, func() error {
		if err := g.c.Sync(ctx); err != nil {
			return err
		}
		ids, err := children(ctx, g.c, g.path)
		if err != nil {
			return err
		}
		nodes, err := readChildren(ctx, g.c, g.path, ids)
		if err != nil {
			return err
		}
		for id, node := range nodes {
			members[id] = node.Data
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return members, nil
}

// WatchMembers returns a watcher of the members' data, by id. The data must not be modified.
// The watcher ends with an error if the group can no longer be read.
func (g *Group) WatchMembers(ctx context.Context) (*Watcher[map[string][]byte], error) {
	return watchGroup(ctx, g, func(members map[string][]byte) map[string][]byte { return members })
}

// watchGroup returns a watcher of what the callback `view` makes of the members.
func watchGroup[T any](ctx context.Context, g *Group, view func(map[string][]byte) T) (*Watcher[T], error) {
	cache, err := openCache(ctx, g.c, g.path, 1)
	if err != nil {
		return nil, err
	}
	changes := cache.Watch()
	var last map[string]Node
	return newWatcher(cache.Close, func(ctx context.Context) (none T, err error) {
		for {
			if _, err = changes.Next(ctx); err == nil {
				err = cache.Err()
			}
			if err != nil {
				return none, err
			}
			if now := cache.Children(g.path); last == nil || !maps.EqualFunc(last, now, sameWrite) {
				members := map[string][]byte{}
				for id, node := range now {
					members[id] = node.Data
				}
				last = now
				return view(members), nil
			}
		}
	}), nil
}

// Watch yields the members at once, and again after each change. A slow receiver skips to
// the latest list. The sequence ends with an error, at the latest when ctx ends. The
// members' data must not be modified.
//
// Deprecated: Use [Group.WatchMembers].
func (g *Group) Watch(ctx context.Context) iter.Seq2[map[string][]byte, error] {
	return sequenceOf(ctx, g.WatchMembers)
}
