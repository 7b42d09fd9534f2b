package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/client"
)

// A Lock is a distributed lock that is granted in the order in which it was requested. It is
// not reentrant: each Acquire waits its turn, even on the same Lock value.
type Lock struct {
	c          *client.Client
	path, kind string
	label      string
	acl        nodeACL
}

// NewLock returns a lock with one holder at a time. It interoperates with a Curator
// InterProcessMutex on the same path.
func NewLock(c *client.Client, path string) *Lock { return &Lock{c: c, path: path, kind: kindLock} }

// NewReadLock returns the side of a read-write lock that many can hold at once. A
// reader waits for the writers that asked before it.
func NewReadLock(c *client.Client, path string) *Lock { return &Lock{c: c, path: path, kind: kindRead} }

// NewWriteLock returns the side of a read-write lock that excludes all other holders. Both
// sides interoperate with a Curator InterProcessReadWriteLock on the same path.
func NewWriteLock(c *client.Client, path string) *Lock {
	return &Lock{c: c, path: path, kind: kindWrite}
}

// WithLabel returns the same lock, whose node carries a label that tells others who holds it.
func (l *Lock) WithLabel(label string) *Lock {
	return &Lock{c: l.c, path: l.path, kind: l.kind, label: label, acl: l.acl}
}

// Acquire waits for the lock. If the session expires meanwhile, the caller rejoins the line
// at the back.
func (l *Lock) Acquire(ctx context.Context) (*Hold, error) { return l.acquire(ctx, l.data(), true) }

// TryAcquire is like Acquire, but fails with ErrHeld if it would have to wait for another
// holder. It still waits for a connection to a server.
func (l *Lock) TryAcquire(ctx context.Context) (*Hold, error) { return l.acquire(ctx, l.data(), false) }

// data returns the value of the lock's nodes, which is null without a label.
func (l *Lock) data() []byte {
	if l.label == "" {
		return nil
	}
	return []byte(l.label)
}

func (l *Lock) acquire(ctx context.Context, data []byte, wait bool) (*Hold, error) {
	t := &ticket{c: l.c, dir: l.path, kind: l.kind, data: data, acl: l.acl}
	return t.acquire(ctx, func(ctx context.Context) (bool, error) {
		ahead, err := t.ahead(ctx, lockKinds()...)
		if l.kind == kindRead {
			ahead = slices.DeleteFunc(ahead, func(name string) bool { return isKind(name, kindRead) || isKind(name, kindKazooRead) })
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

// lockKinds returns the kinds of node that have a place in a lock's line.
func lockKinds() []string {
	return []string{kindLock, kindRead, kindWrite, kindLatch, kindKazooLock, kindKazooRead}
}

// A Holder describes who holds a lock.
type Holder struct {
	// Label is the value of the holder's node. Curator stores its address there, and kazoo
	// its identifier.
	Label   string
	Session int64
	// Asked is when the holder joined the line, by the leader's clock.
	Asked time.Time
}

// Holder returns the lock's oldest holder, and reports whether there is one. The answer may be
// out of date by the time it is used.
func (l *Lock) Holder(ctx context.Context) (holder Holder, held bool, err error) {
	err = retry(ctx, func() error {
		if err := l.c.Sync(ctx); err != nil {
			return err
		}
		for {
			line, err := listInOrder(ctx, l.c, l.path, lockKinds()...)
			if err != nil || len(line) == 0 {
				return err
			}
			data, stat, err := l.c.Get(ctx, child(l.path, line[0]))
			if err == nil {
				holder, held = Holder{string(data), stat.EphemeralOwner, time.UnixMilli(stat.Ctime)}, true
			}
			if !errors.Is(err, client.ErrNoNode) {
				return err
			}
		}
	})
	return holder, held, err
}
