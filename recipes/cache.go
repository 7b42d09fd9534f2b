package recipes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
)

// A Node is a node's data, with its Stat as of the last change to that data. The Data slice
// is shared, and must not be modified.
type Node struct {
	Data []byte
	Stat client.Stat
}

// A Cache is an in-memory copy of a node and its descendants, except for nodes that the
// client may not read. The copy lags behind the servers. It keeps its contents while the
// client is disconnected, and is reloaded whenever a change may have been missed.
type Cache struct {
	c     *client.Client
	root  string
	depth int // how many levels below the root are kept
	stop  context.CancelFunc
	done  chan struct{}

	mu      sync.RWMutex
	tree    tree
	err     error
	changed chan struct{}
}

type tree struct {
	nodes    map[string]Node
	children map[string]map[string]struct{}
}

func (t tree) put(path string, node Node) {
	t.nodes[path] = node
	if path == "/" {
		return
	}
	dir := parentOf(path)
	if t.children[dir] == nil {
		t.children[dir] = map[string]struct{}{}
	}
	t.children[dir][nameOf(path)] = struct{}{}
}

func (t tree) delete(path string) {
	dir := parentOf(path)
	delete(t.nodes, path)
	delete(t.children[dir], nameOf(path))
	if len(t.children[dir]) == 0 {
		delete(t.children, dir)
	}
}

// OpenCache loads the subtree at path, and returns a Cache that follows it. The node need
// not exist. The caller must close the Cache.
func OpenCache(ctx context.Context, c *client.Client, path string) (*Cache, error) {
	return openCache(ctx, c, path, math.MaxInt)
}

func openCache(ctx context.Context, c *client.Client, root string, depth int) (*Cache, error) {
	life, stop := context.WithCancel(context.Background())
	k := &Cache{c: c, root: root, depth: depth, stop: stop, done: make(chan struct{}), changed: make(chan struct{})}
	watch := c.WatchSubtree
	if depth == 0 {
		watch = c.WatchNode
	}
	var watcher *client.Watcher
	opened := context.AfterFunc(ctx, stop)
	err := retry(life, func() (err error) {
		watcher, err = watch(life, root)
		return err
	})
	if err == nil {
		err = retry(life, func() error { return k.load(life) })
	}
	if !opened() {
		err = fmt.Errorf("load %q: %w", root, ctx.Err())
	}
	if err != nil {
		stop()
		if watcher != nil {
			watcher.Close()
		}
		return nil, err
	}
	go k.follow(life, watcher)
	return k, nil
}

// Get returns the node at a full path.
func (k *Cache) Get(path string) (node Node, exists bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	node, exists = k.tree.nodes[path]
	return node, exists
}

// Children returns the children of the node at a full path, by name.
func (k *Cache) Children(path string) map[string]Node {
	k.mu.RLock()
	defer k.mu.RUnlock()
	nodes := map[string]Node{}
	for name := range k.tree.children[path] {
		nodes[name] = k.tree.nodes[child(path, name)]
	}
	return nodes
}

// Watch returns a watcher whose Next returns at once, and again after each change of the cached
// nodes or of Err. Read the Cache after each Next. The watcher ends when the Cache is closed.
func (k *Cache) Watch() *Watcher[struct{}] {
	return watchChanges(k.Changed, k.Err, func() struct{} { return struct{}{} })
}

// Changed returns a channel that is closed when the cached nodes or Err next change. Call
// Changed before reading the Cache, so that no change can slip in between.
//
// Deprecated: Use [Cache.Watch].
func (k *Cache) Changed() <-chan struct{} {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.changed
}

// Err returns the reason why the Cache is not being updated, such as a root that the client
// may no longer read, or nil. A lost connection is not reported. Once the Cache or its
// client is closed, Err always matches client.ErrClosed.
func (k *Cache) Err() error {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.err
}

// Close stops following the servers. The copy can still be read.
func (k *Cache) Close() {
	k.stop()
	<-k.done
}

// update runs the callback `change` with k.mu held. If the callback returns true, update
// closes the channel that Changed returned, to wake its waiters.
func (k *Cache) update(change func() bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if change() {
		close(k.changed)
		k.changed = make(chan struct{})
	}
}

func (k *Cache) setErr(err error) {
	k.update(func() bool {
		k.err = err
		return true
	})
}

func (k *Cache) follow(ctx context.Context, watcher *client.Watcher) {
	defer close(k.done)
	defer k.stop()
	defer watcher.Close()
	// The events pass through a channel, so that those that have piled up form one batch.
	events := make(chan client.Event, 256)
	var ended error
	go func() {
		defer close(events)
		for ended == nil {
			var e client.Event
			if e, ended = watcher.Next(ctx); ended == nil {
				events <- e
			}
		}
	}()
	// The channel `again` is a retry timer, set after a failure. The events of the failed
	// batch are lost, so the retry reloads everything.
	var again <-chan time.Time
	for {
		var batch []client.Event
		select {
		case <-again:
		case e, open := <-events:
			if !open {
				if ctx.Err() != nil {
					ended = client.ErrClosed
				}
				k.setErr(ended)
				return
			}
			for batch = append(batch, e); len(events) > 0 && len(batch) < 256; {
				batch = append(batch, <-events)
			}
		}
		whole := again != nil || slices.ContainsFunc(batch, func(e client.Event) bool { return e.Type == client.Missed })
		err := retry(ctx, func() error {
			if whole {
				return k.load(ctx)
			}
			return k.refresh(ctx, batch)
		})
		again = nil
		if err != nil && ctx.Err() == nil {
			k.setErr(err)
			again = time.After(time.Second)
		}
	}
}

// load reads the whole subtree and replaces the cached copy. The watch is already set, so a
// node that changes during the load is read again when its event arrives.
func (k *Cache) load(ctx context.Context) error {
	if err := k.c.Sync(ctx); err != nil {
		return err
	}
	fresh := tree{map[string]Node{}, map[string]map[string]struct{}{}}
	for depth, level := 0, []string{k.root}; len(level) > 0; depth++ {
		nodes, err := k.read(ctx, level)
		if err != nil {
			return err
		}
		var parents []string
		var lists []client.ReadOp
		for path, node := range nodes {
			fresh.put(path, node)
			if node.Stat.NumChildren > 0 && depth < k.depth {
				parents, lists = append(parents, path), append(lists, client.ChildrenOp(path))
			}
		}
		results, err := readAll(ctx, k.c, lists)
		if err != nil {
			return err
		}
		level = nil
		for i, r := range results {
			for _, name := range r.Children {
				level = append(level, child(parents[i], name))
			}
		}
	}
	k.update(func() bool {
		same := k.err == nil && maps.EqualFunc(k.tree.nodes, fresh.nodes, sameWrite)
		k.tree, k.err = fresh, nil
		return !same
	})
	return nil
}

func sameWrite(a, b Node) bool { return a.Stat.Mzxid == b.Stat.Mzxid }

// refresh reads again the nodes that the events name, and updates the cached copy.
func (k *Cache) refresh(ctx context.Context, events []client.Event) error {
	var paths []string
	for _, e := range events {
		if strings.Count(strings.TrimPrefix(e.Path, strings.TrimSuffix(k.root, "/")), "/") <= k.depth || e.Path == k.root {
			paths = append(paths, e.Path)
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	nodes, err := k.read(ctx, paths)
	if err != nil {
		return err
	}
	k.update(func() (changed bool) {
		for _, path := range paths {
			node, exists := nodes[path]
			changed = changed || !sameWrite(node, k.tree.nodes[path])
			if exists {
				k.tree.put(path, node)
			} else {
				k.tree.delete(path)
			}
		}
		return changed
	})
	return nil
}

// read fetches the nodes at paths, leaving out those that do not exist or may not be read.
// It fails if the root may not be read.
func (k *Cache) read(ctx context.Context, paths []string) (map[string]Node, error) {
	var ops []client.ReadOp
	for _, path := range paths {
		ops = append(ops, client.GetOp(path))
	}
	results, err := readAll(ctx, k.c, ops)
	nodes := map[string]Node{}
	for i, r := range results {
		if r.Err == nil {
			nodes[paths[i]] = Node{r.Data, r.Stat}
		} else if !errors.Is(r.Err, client.ErrNoNode) && (paths[i] == k.root || !errors.Is(r.Err, client.ErrNoAuth)) {
			return nil, fmt.Errorf("get %q: %w", paths[i], r.Err)
		}
	}
	return nodes, err
}
