package recipes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/zooid/zooid/client"
)

// Once lets one of the many processes that miss a key of a cache fetch its value.
// The cache is the caller's: no value, and no key, is sent to the servers.
type Once[T any] struct {
	c    *client.Client
	path string
}

// NewOnce returns a Once for one cache.
func NewOnce[T any](c *client.Client, path string) *Once[T] { return &Once[T]{c, path} }

// errAnswered ends the wait of a caller whose lookup hit or failed.
var errAnswered = errors.New("the lookup has answered")

// Do returns the value of key, which may be any string.
//
// lookup reads the cache, and a hit costs no request. After a miss, the first caller
// looks again and calls fetch, which must store the value where lookup finds it.
// Its success wakes all the others to look again. If it dies or fails, the next
// alone takes over. An error of lookup or fetch goes to that caller only.
//
// fetch's context ends as a Hold's does, when another may be about to take over.
func (o *Once[T]) Do(ctx context.Context, key string,
	lookup func(context.Context) (value T, found bool, err error), fetch func(context.Context) (T, error),
) (T, error) {
	value, found, failure := lookup(ctx)
	if found || failure != nil {
		return value, failure
	}
	// Callers line up under the key's node, whose version counts the successes.
	t := &ticket{c: o.c, dir: child(o.path, fmt.Sprintf("%x", sha256.Sum256([]byte(key)))), kind: kindLock}
	var seen client.Stat
	hold, err := t.acquire(ctx, func(ctx context.Context) (bool, error) {
		_, stat, success, err := o.c.ExistsW(ctx, t.dir)
		if err != nil {
			return false, err
		}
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
		// This precedes the release. If it is lost, the next in line finds the value and repeats it.
		o.c.SetAsync(context.Background(), t.dir, []byte(autoParentData), client.AnyVersion, nil)
	}
	return value, err
}

// awaitFetch reports whether t is first, or else waits for a success or for the one before it.
func awaitFetch(ctx context.Context, t *ticket, success <-chan client.Event) (bool, error) {
	ahead, err := t.ahead(ctx, kindLock)
	if err != nil || len(ahead) == 0 {
		return true, err
	}
	_, _, left, err := t.c.GetW(ctx, child(t.dir, ahead[len(ahead)-1]))
	if err != nil {
		return false, ignore(err, client.ErrNoNode)
	}
	select {
	case <-success:
	case <-left:
	case <-ctx.Done():
	}
	return false, ctx.Err()
}
