package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/zooid/zooid/client"
)

// A Config follows one node, and holds the node's last value that parsed successfully. If
// the node is deleted or its data does not parse, Get keeps that value and Err reports the
// problem.
type Config[T any] struct {
	cache *Cache
	parse func([]byte) (T, error)
	done  chan struct{}
	// fallback, unless nil, is the value while the node is missing.
	fallback *T
	// parsed is the Mzxid of the data that was last given to the callback `parse`.
	parsed int64
	// invalid is the error from the last call of `parse`, or ErrNoNode if the node is gone.
	invalid error

	mu      sync.RWMutex
	value   T
	err     error
	changed chan struct{}
}

// OpenConfig reads a node and starts following it. It fails unless the node exists and the
// callback `parse` accepts its data. The callback runs once for each value that the Config
// sees, and never concurrently. The caller must close the Config.
func OpenConfig[T any](ctx context.Context, c *client.Client, path string, parse func([]byte) (T, error)) (*Config[T], error) {
	return openConfig(ctx, c, path, nil, parse)
}

// OpenConfigWithDefault is like OpenConfig, but a missing node is no error. Get returns
// fallback whenever the node does not exist, also after it has been deleted.
func OpenConfigWithDefault[T any](ctx context.Context, c *client.Client, path string, fallback T, parse func([]byte) (T, error)) (*Config[T], error) {
	return openConfig(ctx, c, path, &fallback, parse)
}

func openConfig[T any](ctx context.Context, c *client.Client, path string, fallback *T, parse func([]byte) (T, error)) (*Config[T], error) {
	cache, err := openCache(ctx, c, path, 0)
	if err != nil {
		return nil, err
	}
	f := &Config[T]{cache: cache, parse: parse, fallback: fallback, parsed: -1, done: make(chan struct{}), changed: make(chan struct{})}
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
	if !exists && f.fallback != nil {
		value, f.invalid = *f.fallback, nil
	} else if !exists {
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

// Get returns the last value that parsed.
func (f *Config[T]) Get() T {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.value
}

// Err returns the reason why the result of Get is out of date, or nil. The node may be
// deleted or unreadable, or its data may not parse. A lost connection is not reported. Once
// the Config or its client is closed, Err always matches client.ErrClosed.
func (f *Config[T]) Err() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.err
}

// Watch returns a watcher of the result of Get. A bad value does not end it: Next delivers the
// last good value again, and Err says why. The watcher ends when the Config is closed.
func (f *Config[T]) Watch() *Watcher[T] { return watchChanges(f.Changed, f.Err, f.Get) }

// Changed returns a channel that is closed when the result of Get or Err next changes. Call
// Changed before Get and Err, so that no change can slip in between.
//
// Deprecated: Use [Config.Watch].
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
