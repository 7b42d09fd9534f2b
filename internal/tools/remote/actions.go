package remote

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/control"
)

const (
	// changeLimit exceeds the time for which a server waits for a change to commit.
	changeLimit = 20 * time.Second
	// settleLimit is how long the ensemble may take to have a leader again, and a server to lose its
	// last clients.
	settleLimit = 10 * time.Second
	pollEvery   = 50 * time.Millisecond
)

func (m *Member) change(ctx context.Context, name string, query url.Values, body any) error {
	if m.Err != nil {
		return fmt.Errorf("server %d: %w", m.ID, m.Err)
	}
	ctx, cancel := context.WithTimeout(ctx, changeLimit)
	defer cancel()
	return m.Admin.call(ctx, route{name: name, query: query, change: body}, new(struct{}))
}

// onLeader makes a change on the leader. It waits for one if an election is under way. It leaves e as
// it last found the ensemble.
func (e *Ensemble) onLeader(ctx context.Context, name string, query url.Values, body any) error {
	for deadline := time.Now().Add(settleLimit); ; {
		leader, err := e.Leader()
		if err == nil {
			if err = leader.change(ctx, name, query, body); !errors.Is(err, errNotLeader) {
				return err
			}
			err = failure{client.ErrConnectionLost, fmt.Errorf("server %d has no quorum", leader.ID)}
		} else if e.followsStranger() {
			return err
		}
		if time.Now().After(deadline) || !e.refresh(ctx) {
			return err
		}
	}
}

// followsStranger reports whether the leader must be a member that cannot be asked.
func (e *Ensemble) followsStranger() bool {
	return slices.ContainsFunc(e.Members, func(m Member) bool { return m.Role == "follower" }) &&
		slices.ContainsFunc(e.Members, func(m Member) bool { return errors.Is(m.Err, ErrUnsupported) })
}

// refresh pauses, and then asks the members again. It reports whether ctx is still live.
func (e *Ensemble) refresh(ctx context.Context) bool {
	pace.Sleep(ctx, pollEvery)
	if fresh, err := e.Rediscover(ctx); err == nil {
		*e = *fresh
	}
	return ctx.Err() == nil
}

// Kill ends a session as if it had expired.
func (e *Ensemble) Kill(ctx context.Context, session int64) error {
	query := url.Values{"session": {control.FormatID(session)}}
	err := e.onLeader(ctx, "kill", query, struct{}{})
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	// Only the server that made a local session knows of it. Its id is the session's top byte.
	for _, m := range e.Members {
		if byte(m.ID) == byte(session>>56) && !m.leads() {
			return m.change(ctx, "kill", query, struct{}{})
		}
	}
	return err
}

// SetLimit sets a limit, in place of any that has the same target.
func (e *Ensemble) SetLimit(ctx context.Context, l control.Limit) error {
	return e.onLeader(ctx, "limit", nil, l)
}

// LiftLimit lifts the limit that has l's kind and target.
func (e *Ensemble) LiftLimit(ctx context.Context, l control.Limit) error {
	return e.onLeader(ctx, "lift", nil, l)
}

// MoveLeader makes the given member the leader, and returns once it leads and the others follow.
func (e *Ensemble) MoveLeader(ctx context.Context, id int64) error {
	if m := e.Member(id); m == nil {
		return failure{client.ErrBadArguments, fmt.Errorf("server %d is not a member; see zooid member list", id)}
	} else if m.Err != nil {
		return fmt.Errorf("server %d: %w", id, m.Err)
	}
	serving := e.serving()
	if err := e.onLeader(ctx, "leader", url.Values{"id": {fmt.Sprint(id)}}, struct{}{}); err != nil {
		return err
	}
	for deadline := time.Now().Add(settleLimit); ; {
		leader, err := e.Leader()
		late := time.Now().After(deadline)
		switch {
		case err == nil && leader.ID == id && (late || e.serving() >= serving):
			return nil
		case err == nil && late:
			return failure{ErrRefused, fmt.Errorf("server %d did not take over, and server %d leads; see their logs", id, leader.ID)}
		case late:
			return err
		case !e.refresh(ctx):
			return ctx.Err()
		}
	}
}

func (e *Ensemble) serving() (count int) {
	for _, m := range e.Members {
		if m.Role != "" {
			count++
		}
	}
	return count
}

// Drain makes a member close its clients' connections evenly over the given time, and returns when it
// has none. It calls `progress` with the number that are left. Unless `force` is true, it refuses if no
// other member is known to take the clients.
func (e *Ensemble) Drain(ctx context.Context, m *Member, over time.Duration, force bool, progress func(left int)) error {
	takesClients := func(other Member) bool { return other.ID != m.ID && other.TakesClients }
	if !force && len(e.Members) > 1 && !slices.ContainsFunc(e.Members, takesClients) {
		return failure{ErrRefused, errors.New("no other member is known to take clients; add --force to drain anyway")}
	}
	if err := m.change(ctx, "drain", url.Values{"over": {over.String()}}, struct{}{}); err != nil {
		return err
	}
	for deadline := time.Now().Add(over + settleLimit); ; {
		now := identify(ctx, m.Admin)
		switch {
		case now.Err != nil:
			return now.Err
		case !now.Draining:
			return failure{ErrRefused, fmt.Errorf("server %d takes clients again: it was restarted, or the drain was cancelled", m.ID)}
		case now.Sessions == 0:
			return nil
		case time.Now().After(deadline):
			return failure{ErrRefused, fmt.Errorf("server %d still has %d clients, and goes on draining; see zooid status", m.ID, now.Sessions)}
		}
		progress(now.Sessions)
		pace.Sleep(ctx, 2*pollEvery)
	}
}

// EndDrain makes the member accept clients again.
func (m *Member) EndDrain(ctx context.Context) error {
	return m.change(ctx, "undrain", nil, struct{}{})
}
