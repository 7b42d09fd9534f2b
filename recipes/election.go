package recipes

import (
	"context"
	"errors"
	"fmt"

	"github.com/zooid/zooid/client"
)

// An Election makes the oldest candidate the leader. It interoperates with a Curator
// LeaderLatch on the same path.
type Election struct{ lock Lock }

// NewElection returns an election.
func NewElection(c *client.Client, path string) *Election {
	return &Election{Lock{c: c, path: path, kind: kindLatch}}
}

// Lead enters the election as a candidate, and runs the callback `lead` when this candidate
// wins. id is the name that the method Leader returns for this candidate.
//
// The callback receives a fencing token, and a context that ends before another candidate
// could take over (see Hold). The callback must return soon after that context ends. If the
// leadership was lost, Lead then enters the election again. Otherwise Lead resigns, and
// returns the callback's error.
func (e *Election) Lead(ctx context.Context, id string, lead func(ctx context.Context, token int64) error) error {
	for {
		hold, err := e.lock.acquire(ctx, []byte(id), true)
		if err != nil {
			return err
		}
		if err := serveTerm(ctx, hold, lead); !hold.lost() {
			return err
		}
	}
}

func serveTerm(ctx context.Context, hold *Hold, lead func(context.Context, int64) error) error {
	defer hold.drop()
	ctx, cancel := hold.within(ctx)
	defer cancel()
	return lead(ctx, hold.token)
}

// Leader returns the id of the oldest candidate, or ErrNoLeader. The answer may be
// out of date by the time it is used; only Lead gives the right to act.
func (e *Election) Leader(ctx context.Context) (id string, err error) {
	c, dir := e.lock.c, e.lock.path
	err = retry(ctx, func() error {
		if err := c.Sync(ctx); err != nil {
			return err
		}
		for {
			line, err := listInOrder(ctx, c, dir, kindLatch)
			if err != nil {
				return err
			}
			if len(line) == 0 {
				return fmt.Errorf("election %q: %w", dir, ErrNoLeader)
			}
			data, _, err := c.Get(ctx, child(dir, line[0]))
			id = string(data)
			if !errors.Is(err, client.ErrNoNode) {
				return err
			}
		}
	})
	return id, err
}
