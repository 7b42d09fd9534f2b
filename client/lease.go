package client

import (
	"context"
	"errors"
	"time"

	"github.com/zooid/zooid/internal/pace"
)

// A session lease is a period in which the client knows that its session cannot have
// expired. leaseShare is its length, as a fraction of the session timeout. The lease runs
// from the moment when the client sent its latest write that found the session alive.
//
// The lease cannot last for the whole timeout, because the leader's expiry timer may have
// started before that write. A follower reports a session's activity only when it answers
// the leader's ping, which can be half a tick later. But the last activity that the leader
// knows of is at most a third of the timeout older than the write. So the session outlives
// the write by at least two thirds of the timeout, and leaseShare stays below two thirds.
const leaseShare = 0.6

type lease struct {
	end   context.CancelCauseFunc
	timer *time.Timer
}

// Lease returns a session lease: a context that is cancelled before the session could have
// expired, and so before anyone else could find the session's ephemeral nodes gone. For the
// parameter `session`, pass the EphemeralOwner of such a node. ctx limits only this call,
// and not the lease.
//
// The cause of the cancelled context is ErrConnectionLost if the session may still be alive,
// and otherwise ErrSessionExpired or ErrClosed. Call the returned function `release` when
// the lease is no longer needed.
//
// While a lease is held, an idle Client makes six no-op writes in each session timeout.
// Pings would not do, because an Apache server that is cut off from the leader still answers
// them.
func (c *Client) Lease(ctx context.Context, session int64) (_ context.Context, release context.CancelFunc, err error) {
	for {
		c.mu.Lock()
		switch {
		case c.outlived():
			err = errSessionOver
		case c.closing:
			err = ErrClosed
		case c.session.Session != session:
			err = ErrSessionExpired
		case time.Since(c.provedAliveAt) < c.timeout()/3:
			defer c.mu.Unlock()
			held, release := c.addLease()
			return held, release, nil
		}
		c.mu.Unlock()
		if err == nil {
			err = c.proveAlive(ctx)
		}
		if err != nil && (ctx.Err() != nil || !errors.Is(err, ErrConnectionLost)) {
			return nil, nil, err
		}
		err = nil
	}
}

// Settle returns once each earlier write of this Client has either been applied on the
// connected server or can never be applied. After ErrOutcomeUnknown, a read that follows
// Settle therefore shows whether the write took effect. Sync does not promise that, because an
// Apache leader may answer it before it has applied the writes that it has proposed.
//
// Settle makes a write that changes nothing, and repeats it through lost connections.
func (c *Client) Settle(ctx context.Context) error {
	for {
		err := c.proveAlive(ctx)
		again := errors.Is(err, ErrConnectionLost) || errors.Is(err, ErrSessionExpired) && c.only == 0
		if !again || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return err
		}
		pace.Sleep(ctx, 5*time.Millisecond)
	}
}

// proveAlive makes a write that changes nothing, so that the leader checks the session. The
// leader checks the session even if the root node is missing or unreadable, so those two
// errors count as success.
func (c *Client) proveAlive(ctx context.Context) error {
	_, err := c.Multi(ctx, CheckOp("/", AnyVersion))
	if errors.Is(err, ErrNoAuth) || errors.Is(err, ErrNoNode) {
		return nil
	}
	return err
}

func (c *Client) addLease() (context.Context, context.CancelFunc) {
	held, end := context.WithCancelCause(context.Background())
	l := &lease{end: end}
	l.timer = time.AfterFunc(c.leaseLeft(), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if _, live := c.leases[l]; live && c.leaseLeft() > 0 {
			l.timer.Reset(c.leaseLeft())
		} else {
			c.endLease(l, ErrConnectionLost)
		}
	})
	c.leases[l] = struct{}{}
	signal(c.leased)
	return held, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.endLease(l, context.Canceled)
	}
}

func (c *Client) leaseLeft() time.Duration {
	return time.Until(c.provedAliveAt.Add(time.Duration(leaseShare * float64(c.timeout()))))
}

func (c *Client) endLease(l *lease, cause error) {
	l.timer.Stop()
	l.end(cause)
	delete(c.leases, l)
}

func (c *Client) endLeases(cause error) {
	for l := range c.leases {
		c.endLease(l, cause)
	}
}

// keepLeases renews the session leases (the contexts that Lease returned) until the Client
// is closed. While any lease is held, it calls proveAlive whenever no recent write has shown
// the session to be alive.
func (c *Client) keepLeases() {
	for c.life.Err() == nil {
		c.mu.Lock()
		needed, beat := len(c.leases) > 0, c.timeout()/pingsPerTimeout
		due := time.Until(c.provedAliveAt.Add(beat))
		c.mu.Unlock()
		switch {
		case !needed:
			select {
			case <-c.leased:
			case <-c.life.Done():
			}
		case due > 0:
			pace.Sleep(c.life, due)
		default:
			if err := c.proveAlive(c.life); err != nil && !errors.Is(err, ErrConnectionLost) {
				pace.Sleep(c.life, beat/4)
			}
		}
	}
}
