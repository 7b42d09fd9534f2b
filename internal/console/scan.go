package console

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

const (
	maxVisits  = 1_000_000
	maxHits    = 200
	maxLargest = 50
)

// A walk records how much of a subtree one API request, such as a search, has visited.
type walk struct {
	Visited int  `json:"visited"`
	Denied  int  `json:"denied"`
	Partial bool `json:"partial"`
}

// run calls visit for each node under root. It stops early and sets Partial when ctx ends,
// after maxVisits nodes, or when visit returns fs.SkipAll.
func (w *walk) run(ctx context.Context, zk *client.Client, root string, visit func(subtree.Node) error) error {
	err := subtree.Walk(ctx, zk, root, subtree.AnyDepth, func(n subtree.Node) error {
		if w.Visited == maxVisits {
			return fs.SkipAll
		}
		w.Visited++
		if n.Denied != nil {
			w.Denied++
		}
		return visit(n)
	})
	w.Partial = errors.Is(err, fs.SkipAll) || err != nil && ctx.Err() != nil && w.Visited > 0
	if w.Partial {
		return nil
	}
	return err
}

// search finds the nodes whose names contain the query's text, ignoring case. If the text
// contains a slash, it is matched against whole paths.
func search(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	found := struct {
		walk
		Paths []string `json:"paths"`
	}{Paths: []string{}}
	text := strings.ToLower(r.URL.Query().Get("text"))
	err := found.run(ctx, zk, "/", func(n subtree.Node) error {
		if containsFold(path.Base(n.Path), text) || strings.Contains(text, "/") && containsFold(n.Path, text) {
			if len(found.Paths) == maxHits {
				return fs.SkipAll
			}
			found.Paths = append(found.Paths, n.Path)
		}
		return nil
	})
	return found, err
}

type size struct {
	Path  string `json:"path"`
	Nodes int    `json:"nodes"`
	Bytes int64  `json:"bytes"`
	// Denied is the number of nodes that may not be read, whose data and children are left out.
	Denied int `json:"denied"`
	// Cut means that the walk stopped before it was known to have left this subtree.
	Cut bool `json:"cut"`
}

// sizes returns the largest subtrees directly under a node, by bytes or by number of nodes.
func sizes(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	found := struct {
		walk
		Bytes    int64  `json:"bytes"`
		Largest  []size `json:"largest"`
		Subtrees int    `json:"subtrees"`
	}{Largest: []size{}}
	byNodes := r.URL.Query().Get("by") == "nodes"
	keepLargest := func() {
		slices.SortStableFunc(found.Largest, func(a, b size) int {
			if byNodes {
				return cmp.Compare(b.Nodes, a.Nodes)
			}
			return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Nodes, a.Nodes))
		})
		found.Largest = found.Largest[:min(len(found.Largest), maxLargest)]
	}
	err := found.run(ctx, zk, r.URL.Query().Get("path"), func(n subtree.Node) error {
		found.Bytes += int64(n.Stat.DataLength)
		if n.Depth == 0 {
			return n.Denied
		}
		if n.Depth == 1 {
			if len(found.Largest) == 2*maxLargest {
				keepLargest()
			}
			found.Subtrees++
			found.Largest = append(found.Largest, size{Path: n.Path})
		}
		current := &found.Largest[len(found.Largest)-1]
		current.Nodes++
		if n.Denied != nil {
			current.Denied++
		}
		current.Bytes += int64(n.Stat.DataLength)
		return nil
	})
	if found.Partial && len(found.Largest) > 0 {
		found.Largest[len(found.Largest)-1].Cut = true
	}
	keepLargest()
	return found, err
}
