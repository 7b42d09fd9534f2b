package recipes

import (
	"context"
	"fmt"
	"slices"

	"github.com/zooid/zooid/client"
)

// A Lock is a distributed lock that is granted in the order in which it was requested. It is
// not reentrant: each Acquire waits its turn, even on the same Lock value.
type Lock struct {
	c          *client.Client
	path, kind string
}

// NewLock returns a lock with one holder at a time. It interoperates with a Curator
// InterProcessMutex on the same path.
func NewLock(c *client.Client, path string) *Lock { return &Lock{c, path, kindLock} }

// NewReadLock returns the side of a read-write lock that many can hold at once. A
// reader waits for the writers that asked before it.
func NewReadLock(c *client.Client, path string) *Lock { return &Lock{c, path, kindRead} }

// NewWriteLock returns the side of a read-write lock that excludes all other holders. Both
// sides interoperate with a Curator InterProcessReadWriteLock on the same path.
func NewWriteLock(c *client.Client, path string) *Lock { return &Lock{c, path, kindWrite} }

// Acquire waits for the lock. If the session expires meanwhile, the caller rejoins the line
// at the back.
func (l *Lock) Acquire(ctx context.Context) (*Hold, error) { return l.acquire(ctx, nil, true) }

// TryAcquire is like Acquire, but fails with ErrHeld if it would have to wait for another
// holder. It still waits for a connection to a server.
func (l *Lock) TryAcquire(ctx context.Context) (*Hold, error) { return l.acquire(ctx, nil, false) }

func (l *Lock) acquire(ctx context.Context, data []byte, wait bool) (*Hold, error) {
	t := &ticket{c: l.c, dir: l.path, kind: l.kind, data: data}
	return t.acquire(ctx, func(ctx context.Context) (bool, error) {
		ahead, err := t.ahead(ctx, kindLock, kindRead, kindWrite, kindLatch)
		if l.kind == kindRead {
			ahead = slices.DeleteFunc(ahead, func(name string) bool { return isKind(name, kindRead) })
		}
		switch {
		case err != nil || len(ahead) == 0:
			return true, err
		case !wait:
			return false, fmt.Errorf("lock %q: %w", l.path, ErrHeld)
		}
		return false, awaitChange(ctx, l.c, child(l.path, ahead[len(ahead)-1]))
	})
}
