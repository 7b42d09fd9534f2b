package recipes

import (
	"context"
	"fmt"

	"github.com/zooid/zooid/client"
)

// A Semaphore has a fixed number of permits, which are granted in the order in which they
// were requested.
type Semaphore struct {
	c       *client.Client
	path    string
	permits int
	acl     nodeACL
}

// NewSemaphore returns a semaphore. All its users must give the same number of
// permits, which is at least 1.
func NewSemaphore(c *client.Client, path string, permits int) *Semaphore {
	return &Semaphore{c: c, path: path, permits: permits}
}

// Acquire waits for one permit.
func (s *Semaphore) Acquire(ctx context.Context) (*Hold, error) { return s.acquire(ctx, true) }

// TryAcquire is like Acquire, but fails with ErrHeld if it would have to wait for another
// holder. It still waits for a connection to a server.
func (s *Semaphore) TryAcquire(ctx context.Context) (*Hold, error) { return s.acquire(ctx, false) }

// acquire takes a permit. Each holder or waiter has a sequential node, its ticket. To keep a
// release from waking every waiter, only the first waiter watches the list of tickets. Every
// other waiter watches the ticket just ahead of its own. A waiter that gets a permit writes
// to its own ticket, which wakes the next waiter.
func (s *Semaphore) acquire(ctx context.Context, wait bool) (*Hold, error) {
	if s.permits < 1 {
		return nil, fmt.Errorf("semaphore %q: %w: it needs at least 1 permit", s.path, client.ErrBadArguments)
	}
	t := &ticket{c: s.c, dir: s.path, kind: kindPermit, acl: s.acl}
	return t.acquire(ctx, func(ctx context.Context) (bool, error) {
		ahead, err := t.ahead(ctx, kindPermit)
		switch {
		case err != nil:
			return false, err
		case len(ahead) < s.permits:
			_, err := s.c.Set(ctx, t.path(), nil, client.AnyVersion)
			return true, ignore(err, client.ErrNoNode)
		case !wait:
			return false, fmt.Errorf("semaphore %q: %w", s.path, ErrHeld)
		case len(ahead) > s.permits:
			_, stat, events, err := s.c.GetAndWatch(ctx, child(s.path, ahead[len(ahead)-1]))
			if err != nil {
				return false, ignore(err, client.ErrNoNode)
			}
			defer events.Close()
			if stat.Version == 0 {
				return false, await(ctx, events)
			}
		}
		return false, awaitDeparture(ctx, s.c, s.path, ahead)
	})
}

// awaitDeparture waits for the children of dir to change. It returns at once if any of the
// named children is already gone.
func awaitDeparture(ctx context.Context, c *client.Client, dir string, names []string) error {
	now, _, events, err := c.ChildrenAndWatch(ctx, dir)
	if err != nil {
		return ignore(err, client.ErrNoNode)
	}
	defer events.Close()
	present := map[string]bool{}
	for _, name := range now {
		present[name] = true
	}
	for _, name := range names {
		if !present[name] {
			return nil
		}
	}
	return await(ctx, events)
}
