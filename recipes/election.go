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

// Campaign enters the election as a candidate, and waits until it wins. The caller leads for as
// long as the Hold lasts, and resigns by releasing it. Unlike Lead, Campaign serves for one
// term, and gives access to [Hold.Guard].
func (e *Election) Campaign(ctx context.Context, id string) (*Hold, error) {
	return e.lock.acquire(ctx, []byte(id), true)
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
		hold, err := e.Campaign(ctx, id)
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
// out of date by the time it is used; only Lead and Campaign give the right to act.
func (e *Election) Leader(ctx context.Context) (id string, err error) {
	term, err := e.term(ctx)
	if err == nil && term.Token == 0 {
		err = fmt.Errorf("election %q: %w", e.lock.path, ErrNoLeader)
	}
	return term.Leader, err
}

// A Term is one candidate's time as the leader. The zero Term means that there is no candidate.
type Term struct {
	// Leader is the id that the candidate gave.
	Leader string
	// Token is the leader's fencing token, which is never 0.
	Token int64
}

// WatchLeader returns a watcher of who leads. It does not enter the election. The watcher ends
// with an error if the leader's node may not be read.
func (e *Election) WatchLeader(ctx context.Context) (*Watcher[Term], error) {
	var events *client.Watcher
	err := retry(ctx, func() (err error) {
		events, err = e.lock.c.WatchNode(ctx, e.lock.path)
		return err
	})
	if err != nil {
		return nil, err
	}
	// The flag `stale` survives a Next whose context ends between an event and the read.
	last, stale := int64(-1), true
	return newWatcher(events.Close, func(ctx context.Context) (Term, error) {
		for {
			if !stale {
				if err := await(ctx, events); err != nil {
					return Term{}, err
				}
			}
			term, err := e.term(ctx)
			if stale = err != nil; stale {
				return Term{}, err
			}
			if term.Token != last {
				last = term.Token
				return term, nil
			}
		}
	}), nil
}

func (e *Election) term(ctx context.Context) (term Term, err error) {
	c, dir := e.lock.c, e.lock.path
	err = retry(ctx, func() error {
		if err := c.Sync(ctx); err != nil {
			return err
		}
		for {
			line, err := listInOrder(ctx, c, dir, kindLatch)
			if err != nil || len(line) == 0 {
				return err
			}
			data, stat, err := c.Get(ctx, child(dir, line[0]))
			if err == nil {
				term = Term{string(data), stat.Czxid}
			}
			if !errors.Is(err, client.ErrNoNode) {
				return err
			}
		}
	})
	return term, err
}
