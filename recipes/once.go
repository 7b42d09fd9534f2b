package recipes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/zooid/zooid/client"
)

// Once prevents a cache stampede: when many processes miss the same key of a shared cache,
// only one of them fetches the value. The caller provides the cache. Values are never sent
// to the servers, and keys are sent only as hashes.
type Once[T any] struct {
	c    *client.Client
	path string
	acl  nodeACL
}

// NewOnce returns a Once for one cache.
func NewOnce[T any](c *client.Client, path string) *Once[T] { return &Once[T]{c: c, path: path} }

// errAnswered stops a caller's wait for the lock when its lookup has found the value or
// failed.
var errAnswered = errors.New("the lookup has answered")

// Do returns the value of key, which may be any string.
//
// The callback `lookup` reads the cache. The callback `fetch` gets the value from its
// source, and must store it where `lookup` will find it.
//
// If `lookup` finds the value, Do sends no request. After a miss, the callers line up. The
// first caller runs `lookup` again, and then `fetch`. When `fetch` succeeds, all the waiting
// callers wake and run `lookup` again. If `fetch` fails or its process dies, only the next
// caller in line takes over. An error from either callback goes only to the caller that ran
// the callback.
//
// The context passed to `fetch` is cancelled when another caller may be about to take over.
func (o *Once[T]) Do(ctx context.Context, key string,
	lookup func(context.Context) (value T, found bool, err error), fetch func(context.Context) (T, error),
) (T, error) {
	value, found, failure := lookup(ctx)
	if found || failure != nil {
		return value, failure
	}
	// The callers line up under a node named for the key's hash. A caller that has the value
	// writes to that node, which raises its version and wakes the waiters.
	t := &ticket{c: o.c, dir: child(o.path, fmt.Sprintf("%x", sha256.Sum256([]byte(key)))), kind: kindLock, acl: o.acl}
	// That node is a container, so that crashes do not leave one behind for each key. No user
	// stores anything in it.
	t.dirOptions = []client.CreateOption{client.Container()}
	var seen client.Stat
	hold, err := t.acquire(ctx, func(ctx context.Context) (bool, error) {
		_, stat, success, err := o.c.ExistsAndWatch(ctx, t.dir)
		if err != nil {
			return false, err
		}
		defer success.Close()
		if stat.Version != 0 && stat.Mzxid != seen.Mzxid {
			seen = stat
			value, found, failure = lookup(ctx)
			if found || failure != nil {
				return false, errAnswered
			}
		}
		return awaitFetch(ctx, t, success)
	})
	if errors.Is(err, errAnswered) {
		return value, failure
	}
	if err != nil {
		return value, err
	}
	defer hold.drop()
	ctx, cancel := hold.within(ctx)
	defer cancel()
	value, found, err = lookup(ctx)
	if !found && err == nil {
		value, err = fetch(ctx)
	}
	if err == nil {
		// Wake the waiters. This write is queued before the deferred release of the lock. If
		// the write is lost, the next caller in line finds the value and makes the same
		// write.
		o.c.SetAsync(context.Background(), t.dir, []byte(autoParentData), client.AnyVersion, nil)
	}
	return value, err
}

// awaitFetch reports true if t is first in line. Otherwise it waits until a fetch succeeds
// or the node of the waiter just ahead of t is gone, and reports false.
func awaitFetch(ctx context.Context, t *ticket, success *client.Watcher) (bool, error) {
	ahead, err := t.ahead(ctx, kindLock)
	if err != nil || len(ahead) == 0 {
		return true, err
	}
	_, _, left, err := t.c.GetAndWatch(ctx, child(t.dir, ahead[len(ahead)-1]))
	if err != nil {
		return false, ignore(err, client.ErrNoNode)
	}
	defer left.Close()
	// The caller closes the watcher `success`, which ends the other wait.
	first := make(chan error, 2)
	go func() { first <- await(ctx, success) }()
	go func() { first <- await(ctx, left) }()
	return false, <-first
}
