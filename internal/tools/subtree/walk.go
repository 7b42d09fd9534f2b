// Package subtree reads, deletes, exports and imports whole subtrees through a
// client, with many requests in flight. None of that is atomic.
package subtree

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/zooid/zooid/client"
)

// A round trip has at most this many nodes, and about this much of their data.
const (
	window      = 1024
	windowBytes = 8 << 20
)

// AnyDepth lets a walk reach every node.
const AnyDepth = -1

// A Node is what a walk finds.
type Node struct {
	Path string
	// Depth is 0 for the walk's root, and Last is set on the last of siblings.
	Depth int
	Last  bool
	Stat  client.Stat
	// Denied, unless nil, says that the node may not be read. Its Stat is then
	// empty, and its children are not visited.
	Denied error
}

// A place is one of the nodes still to visit, which are linked in order.
type pendingNode struct {
	path  string
	depth int
	last  bool
	found *listing
	next  *pendingNode
}

type listing struct {
	names []string
	stat  client.Stat
	err   error
}

// Join returns the path of a child, or of a relative path, under parent.
func Join(parent, name string) string {
	name = strings.TrimPrefix(name, "/")
	if name == "" {
		return parent
	}
	return strings.TrimSuffix(parent, "/") + "/" + name
}

// Walk visits root and the nodes down to maxDepth below it: a parent first, and its
// children in byte order. It leaves out nodes that are deleted meanwhile. visit may
// return fs.SkipDir to leave out what is below a node.
func Walk(ctx context.Context, c *client.Client, root string, maxDepth int, visit func(Node) error) error {
	for p := (&pendingNode{path: root, last: true}); p != nil; p = p.next {
		if p.found == nil {
			lookAhead(ctx, c, p, maxDepth)
		}
		err := p.found.err
		if errors.Is(err, client.ErrNoNode) && p.depth > 0 {
			continue
		}
		if err == nil || errors.Is(err, client.ErrNoAuth) {
			err = visit(Node{Path: p.path, Depth: p.depth, Last: p.last, Stat: p.found.stat, Denied: err})
		}
		if errors.Is(err, fs.SkipDir) {
			for p.next != nil && p.next.depth > p.depth {
				p.next = p.next.next
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// lookAhead lists the next unknown places in one round trip, and links in their children.
func lookAhead(ctx context.Context, c *client.Client, p *pendingNode, maxDepth int) {
	var asked []*pendingNode
	var replies sync.WaitGroup
	for range 4 * window {
		if p.found == nil {
			found := new(listing)
			p.found, asked = found, append(asked, p)
			replies.Add(1)
			c.ChildrenAsync(ctx, p.path, func(names []string, stat client.Stat, err error) {
				*found = listing{names, stat, err}
				replies.Done()
			})
		}
		p = p.next
		if p == nil || len(asked) == window {
			break
		}
	}
	replies.Wait()
	for _, p := range asked {
		found := p.found
		if errors.Is(found.err, client.ErrConnectionLost) { // the blocking form tries again
			found.names, found.stat, found.err = c.Children(ctx, p.path)
		}
		if p.depth != maxDepth {
			slices.Sort(found.names)
			for i, name := range slices.Backward(found.names) {
				p.next = &pendingNode{path: Join(p.path, name), depth: p.depth + 1, last: i == len(found.names)-1, next: p.next}
			}
		}
		found.names = nil
	}
}
