package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

const (
	pageSize = 100
	// keptListings is the number of nodes whose lists of children are cached.
	keptListings = 4
	// cacheTimePerName limits how often a large node that keeps changing is listed again.
	// Even if the children have changed, the console reuses a cached list for
	// cacheTimePerName times the number of names. That is 2 s for 100,000 children.
	cacheTimePerName = 20 * time.Microsecond
)

type listing struct {
	path  string
	stat  client.Stat
	names []string // sorted; shared between requests, so never modified
	taken time.Time
}

// listings caches recent lists of children. Polling a node with many children then costs
// only one stat request while its children do not change.
type listings struct {
	mu     sync.Mutex
	recent []listing
}

func (l *listings) names(ctx context.Context, zk *client.Client, path string) ([]string, error) {
	exists, stat, err := zk.Exists(ctx, path)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.recent, func(old listing) bool { return old.path == path }); i >= 0 {
		old := l.recent[i]
		resting := time.Since(old.taken) < time.Duration(len(old.names))*cacheTimePerName
		if exists && old.stat.Czxid == stat.Czxid && old.stat.Aversion == stat.Aversion && (old.stat.Pzxid == stat.Pzxid || resting) {
			return old.names, nil
		}
		l.recent = slices.Delete(l.recent, i, i+1)
	}
	names, stat, err := zk.Children(ctx, path)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	l.recent = slices.Insert(l.recent[:min(len(l.recent), keptListings-1)], 0, listing{path, stat, names, time.Now()})
	return names, nil
}

type child struct {
	Name   string `json:"name"`
	Stat   stat   `json:"stat"`
	Denied bool   `json:"denied"`
}

type childPage struct {
	Children []child `json:"children"`
	Offset   int     `json:"offset"`
	Size     int     `json:"size"`
	Matches  int     `json:"matches"`
	Total    int     `json:"total"`
}

// children returns one page of a node's children. The query's offset selects the page.
// Without an offset, it returns the page that contains the name in the query's "around"
// parameter.
func (c *console) children(ctx context.Context, zk *client.Client, r *http.Request) (any, error) {
	query := r.URL.Query()
	names, err := c.listings.names(ctx, zk, query.Get("path"))
	if err != nil {
		return nil, err
	}
	p := childPage{Size: pageSize, Total: len(names)}
	if filter := strings.ToLower(query.Get("filter")); filter != "" {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !containsFold(name, filter) })
	}
	offset, err := strconv.Atoi(query.Get("offset"))
	if err != nil {
		offset, _ = slices.BinarySearch(names, query.Get("around"))
	}
	p.Matches, p.Offset = len(names), max(0, min(offset, len(names)-1))/pageSize*pageSize
	p.Children, err = statChildren(ctx, zk, query.Get("path"), names[p.Offset:min(p.Offset+pageSize, len(names))])
	return p, err
}

func containsFold(text, lower string) bool { return strings.Contains(strings.ToLower(text), lower) }

// statChildren fetches the Stat of each named child, with all the requests in flight at
// once. It leaves out children that have been deleted.
func statChildren(ctx context.Context, zk *client.Client, parent string, names []string) ([]child, error) {
	children := []child{}
	var failure error
	var replies sync.WaitGroup
	for _, name := range names {
		replies.Add(1)
		zk.ExistsAsync(ctx, subtree.Join(parent, name), func(exists bool, s client.Stat, err error) {
			defer replies.Done()
			if denied := errors.Is(err, client.ErrNoAuth); exists || denied {
				children = append(children, child{name, statOf(s), denied})
			} else if err != nil {
				failure = err
			}
		})
	}
	replies.Wait()
	return children, failure
}
