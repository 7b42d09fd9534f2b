// Package subtree reads, compares, deletes, exports and imports whole subtrees through a client, with
// many requests in flight. Apart from some deletes, these operations are not atomic: they may see
// concurrent changes, and a failure can leave a change half done.
package subtree

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/zooid/zooid/client"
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
	// many is set if the node is known to have more than maxChildStats children.
	many  bool
	found *listing
	next  *pendingNode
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
// before its children, and siblings come in byte order. A node that is deleted during the
// walk may be skipped. The callback `visit` may return fs.SkipDir to skip a node's descendants.
func Walk(ctx context.Context, c *client.Client, root string, maxDepth int, visit func(Node) error) error {
	w := walker{c: c, maxDepth: maxDepth}
	for p := (&pendingNode{path: root, last: true}); p != nil; p = p.next {
		if p.found == nil {
			w.lookAhead(ctx, p)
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
