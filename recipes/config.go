package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/zooid/zooid/client"
)

// A Config is a live setting: the last good value of one node. A value that does
// not parse, or the node's deletion, changes only Err.
type Config[T any] struct {
	cache *Cache
	parse func([]byte) (T, error)
	done  chan struct{}
	// parsed is the Mzxid of the last data given to parse, and invalid what it said.
	parsed  int64
	invalid error

	mu      sync.RWMutex
	value   T
	err     error
	changed chan struct{}
}

// OpenConfig reads and follows a node. It fails unless the node exists and parse
// accepts its data. parse runs once for each value seen, one at a time. Close it.
func OpenConfig[T any](ctx context.Context, c *client.Client, path string, parse func([]byte) (T, error)) (*Config[T], error) {
	cache, err := openCache(ctx, c, path, 0)
	if err != nil {
		return nil, err
	}
	f := &Config[T]{cache: cache, parse: parse, parsed: -1, done: make(chan struct{}), changed: make(chan struct{})}
	changed := cache.Changed()
	f.refresh(cache.Err())
	if f.err != nil {
		cache.Close()
		return nil, f.err
	}
	go func() {
		defer close(f.done)
		for err := error(nil); !errors.Is(err, client.ErrClosed); {
			<-changed
			changed = cache.Changed()
			err = cache.Err()
			f.refresh(err)
		}
	}()
	return f, nil
}

func (f *Config[T]) refresh(err error) {
	value := f.value
	node, exists := f.cache.Get(f.cache.root)
	if !exists {
		f.invalid = client.ErrNoNode
	} else if node.Stat.Mzxid != f.parsed {
		var fresh T
		fresh, f.invalid = f.parse(node.Data)
		if f.invalid == nil {
			value = fresh
		}
		f.parsed = node.Stat.Mzxid
	}
	if err == nil && f.invalid != nil {
		err = fmt.Errorf("config %q: %w", f.cache.root, f.invalid)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.changed)
	f.value, f.err, f.changed = value, err, make(chan struct{})
}

// Get returns the last good value.
func (f *Config[T]) Get() T {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.value
}

// Err returns why Get does not show what the node holds, or else as Cache.Err does.
func (f *Config[T]) Err() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.err
}

// Changed returns a channel that is closed at the next change of Get or Err. Call
// it before those, so that no change falls in between.
func (f *Config[T]) Changed() <-chan struct{} {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.changed
}

// Close stops following the node. Get keeps its value.
func (f *Config[T]) Close() {
	f.cache.Close()
	<-f.done
}
