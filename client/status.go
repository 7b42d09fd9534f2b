package client

import (
	"context"
	"time"
)

// A State describes a Client's connection and session.
type State int

const (
	// Disconnected means that there is no connection, but the session may still be alive.
	// Calls wait for a new connection.
	Disconnected State = iota
	// Connected is the normal state.
	Connected
	// ConnectedReadOnly means that the server has no quorum and answers only reads. It
	// occurs only with Options.ReadOnly.
	ConnectedReadOnly
	// Expired means that the session and its ephemeral nodes are gone. The Client goes on to
	// open a new session.
	Expired
	// Closed means that Close has been called. No other state follows.
	Closed
)

func (s State) String() string {
	if s < Disconnected || s > Closed {
		return "unknown"
	}
	return [...]string{"disconnected", "connected", "connected read-only", "expired", "closed"}[s]
}

// A Status is a Client's State, with the session and the server that it applies to.
type Status struct {
	State   State
	Session int64
	// Timeout is the session timeout that the server granted.
	Timeout time.Duration
	// Server is the host:port of the connection, if there is one.
	Server string
}

// Status returns the Client's current Status.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.currentStatus()
}

func (c *Client) currentStatus() Status {
	if c.outlived() {
		return Status{State: Expired, Session: c.only}
	}
	return c.status
}

// A StatusWatcher reports the changes of a Client's Status. It is safe for concurrent use.
type StatusWatcher struct {
	c        *Client
	statuses <-chan Status
	life     context.Context
	end      context.CancelFunc
}

// WatchStatus returns a watcher that delivers the current Status and then each change. The
// caller must close it.
//
// A receiver that falls 16 statuses behind loses the oldest status. The receiver can still
// detect that a session expired, because Status.Session changes.
func (c *Client) WatchStatus() *StatusWatcher {
	life, end := context.WithCancel(context.Background())
	return &StatusWatcher{c, c.Statuses(life), life, end}
}

// Next waits for the next Status. If ctx ends first, Next returns its error, and the watcher
// goes on. Any other error is final: ErrWatchEnded after Close, ErrClosed after the Status
// Closed, or ErrSessionExpired after the Status Expired of a Session.
func (w *StatusWatcher) Next(ctx context.Context) (Status, error) {
	return receive(ctx, w.statuses, func() error {
		switch {
		case w.life.Err() != nil:
			return ErrWatchEnded
		case w.c.Status().State == Expired:
			return errSessionOver
		}
		return ErrClosed
	})
}

// Close ends the watcher. Next still delivers the statuses that had arrived.
func (w *StatusWatcher) Close() { w.end() }

// Statuses returns a channel that delivers the current Status and then each change. The
// channel is closed when ctx ends, or after it has delivered Closed.
//
// A receiver that falls 16 statuses behind loses the oldest status. The receiver can still
// detect that a session expired, because Status.Session changes.
//
// Deprecated: The closed channel reads as Disconnected for ever. Use [Client.WatchStatus].
func (c *Client) Statuses(ctx context.Context) <-chan Status {
	ch := make(chan Status, 16)
	c.mu.Lock()
	defer c.mu.Unlock()
	ch <- c.currentStatus()
	if c.status.State == Closed || c.outlived() {
		close(ch)
		return ch
	}
	c.statuses[ch] = c.only
	context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if _, open := c.statuses[ch]; open {
			delete(c.statuses, ch)
			close(ch)
		}
	})
	return ch
}

func (c *Client) setStatus(status Status) {
	c.status = status
	for ch, only := range c.statuses {
		if len(ch) == cap(ch) {
			select {
			case <-ch:
			default:
			}
		}
		ch <- status
		if status.State == Closed || status.State == Expired && only != 0 {
			delete(c.statuses, ch)
			close(ch)
		}
	}
}
