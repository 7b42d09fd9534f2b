package client

import (
	"context"
	"errors"
	"time"

	"github.com/zooid/zooid/internal/pace"
)

// A lease ends this share of the timeout after the last write was sent that
// proved the session alive.
//
// The leader may not have heard of that write's touch, which travels with a ping
// up to half a tick later. It has heard of a beat a third of the timeout before.
const leaseShare = 0.6

type lease struct {
	end   context.CancelCauseFunc
	timer *time.Timer
}

// Lease returns a context that is cancelled before the session could have
// expired, and so before anyone else could find its ephemeral nodes gone. The
// session is the EphemeralOwner of one of those. ctx bounds only this call.
//
// The context's cause is ErrConnectionLost if the session may still live, or else
// ErrSessionExpired or ErrClosed. Call release when it is no longer needed.
//
// While there is a lease, an idle Client makes six writes that change nothing in
// each timeout.
// A ping would prove too little: an Apache server that is cut off answers those.
func (c *Client) Lease(ctx context.Context, session int64) (_ context.Context, release context.CancelFunc, err error) {
	for {
		c.mu.Lock()
		switch {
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

// prove makes a write that changes nothing, and needs no permission or node.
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

// keepLeases writes whenever a lease needs it and nothing else has.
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
