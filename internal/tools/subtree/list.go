package subtree

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/core/limit"
)

// maxChildStats is the most children that a walk knowingly lists with their Stats. A server refuses
// a list that is too long only after it has done the work.
const maxChildStats = 500_000

// A listing is what a walk has learned about one node.
type listing struct {
	children []client.Child
	// hasStats is set if the children came with their Stats. The client may then read all of them.
	hasStats bool
	stat     client.Stat
	err      error
}

func plainListing(names []string, stat client.Stat, err error) listing {
	children := make([]client.Child, len(names))
	for i, name := range names {
		children[i].Name = name
	}
	return listing{children: children, stat: stat, err: err}
}

// A walker lists the nodes of one walk.
type walker struct {
	c        *client.Client
	maxDepth int
	// plainOnly is set once a server has turned out not to list children with their Stats.
	plainOnly bool
}

// lookAhead sends one batch of requests for the children of pending nodes. It starts at p,
// and skips the nodes whose children are already known. It inserts the children that it
// finds into the list of pending nodes.
func (w *walker) lookAhead(ctx context.Context, p *pendingNode) {
	var asked []*pendingNode
	for seen := 0; p != nil && seen < 4*window && len(asked) < window; seen, p = seen+1, p.next {
		if p.found == nil {
			p.found, asked = new(listing), append(asked, p)
		}
	}
	w.list(ctx, asked, !w.plainOnly)
	// A list with Stats also fails if it is too long, or if any child is unreadable. Only a
	// plain list tells whether the node itself is at fault.
	var again []*pendingNode
	for _, p := range asked {
		if err := p.found.err; p.found.hasStats && err != nil && !errors.Is(err, client.ErrNoNode) {
			w.plainOnly = w.plainOnly || errors.Is(err, client.ErrUnsupported)
			again = append(again, p)
		}
	}
	w.list(ctx, again, false)
	for _, p := range asked {
		// An asynchronous read fails when the connection is lost. Retry with a blocking
		// read, which the client resends after reconnecting.
		if errors.Is(p.found.err, client.ErrConnectionLost) {
			*p.found = plainListing(w.c.Children(ctx, p.path))
		}
		if p.depth != w.maxDepth {
			w.insertChildren(p)
		}
		p.found.children = nil
	}
}

// list lists the children of all the nodes at once.
func (w *walker) list(ctx context.Context, nodes []*pendingNode, withStats bool) {
	var replies sync.WaitGroup
	replies.Add(len(nodes))
	for _, p := range nodes {
		if withStats && !p.many && p.depth != w.maxDepth {
			w.c.ChildStatsAsync(ctx, p.path, func(children []client.Child, stat client.Stat, err error) {
				*p.found = listing{children, true, stat, err}
				replies.Done()
			})
			continue
		}
		w.c.ChildrenAsync(ctx, p.path, func(names []string, stat client.Stat, err error) {
			*p.found = plainListing(names, stat, err)
			replies.Done()
		})
	}
	replies.Wait()
}

// insertChildren makes p's children the next pending nodes. A child needs no request of its own if
// its Stat is known and the walk has nothing to visit below it.
func (w *walker) insertChildren(p *pendingNode) {
	children := p.found.children
	slices.SortFunc(children, func(a, b client.Child) int { return strings.Compare(a.Name, b.Name) })
	// The operator's limits are the servers' own state, which no client may read.
	if p.path == "/zookeeper" {
		children = slices.DeleteFunc(children, func(c client.Child) bool { return Join(p.path, c.Name) == limit.Path })
	}
	for i, child := range slices.Backward(children) {
		n := &pendingNode{
			path: Join(p.path, child.Name), depth: p.depth + 1, last: i == len(children)-1,
			many: child.Stat.NumChildren > maxChildStats, next: p.next,
		}
		if p.found.hasStats && (child.Stat.NumChildren == 0 || n.depth == w.maxDepth) {
			n.found = &listing{stat: child.Stat}
		}
		p.next = n
	}
}
