// Package subtree reads, compares, deletes, exports and imports whole subtrees through a client, with
// many requests in flight. These operations are not atomic: they may see concurrent changes,
// and a failure can leave a change half done.
package subtree

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/zooid/zooid/client"

	"github.com/zooid/zooid/internal/core/limit"
)

// These constants limit one batch of concurrent requests: `window` limits the number of
// nodes, and windowBytes roughly limits the total size of their data.
const (
	window      = 1024
	windowBytes = 8 << 20
)

// AnyDepth lets a walk reach every node.
const AnyDepth = -1

// A Node is what a walk finds.
type Node struct {
	Path string
	// Depth is the number of levels below the walk's root, which has depth 0.
	Depth int
	// Last is set if the node is the last child of its parent.
	Last bool
	Stat client.Stat
	// Denied, unless nil, is the error that says that the client may not read the node. Stat
	// is then empty, and the node's children are not visited.
	Denied error
}

// A pendingNode is a node that the walk has yet to visit. The pending nodes form a linked
// list in the order of visiting.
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

// Walk visits root and its descendants down to maxDepth levels below it. A parent comes
// before its children, and siblings come in byte order. Nodes that are deleted during the
// walk are skipped. The callback `visit` may return fs.SkipDir to skip a node's descendants.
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

// lookAhead sends one batch of requests for the children of pending nodes. It starts at p,
// and skips the nodes whose children are already known. It inserts the children that it
// finds into the list of pending nodes.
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
		// An asynchronous read fails when the connection is lost. Retry with a blocking
		// read, which the client resends after reconnecting.
		if errors.Is(found.err, client.ErrConnectionLost) {
			found.names, found.stat, found.err = c.Children(ctx, p.path)
		}
		if p.depth != maxDepth {
			slices.Sort(found.names)
			// The operator's limits are the servers' own state, which no client may read.
			if p.path == "/zookeeper" {
				found.names = slices.DeleteFunc(found.names, func(name string) bool { return Join(p.path, name) == limit.Path })
			}
			for i, name := range slices.Backward(found.names) {
				p.next = &pendingNode{path: Join(p.path, name), depth: p.depth + 1, last: i == len(found.names)-1, next: p.next}
			}
		}
		found.names = nil
	}
}
