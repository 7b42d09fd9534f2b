package client

import (
	"context"
	"time"
)

// A State is how a Client stands with the servers.
type State int

const (
	// Disconnected means that the session may still live. Calls wait.
	Disconnected State = iota
	// Connected is the normal state.
	Connected
	// ConnectedReadOnly is possible only with Options.ReadOnly.
	ConnectedReadOnly
	// Expired means that the session and its ephemeral nodes are gone. A new one follows.
	Expired
	// Closed is the last state.
	Closed
)

func (s State) String() string {
	if s < Disconnected || s > Closed {
		return "unknown"
	}
	return [...]string{"disconnected", "connected", "connected read-only", "expired", "closed"}[s]
}

// A Status is a State and what it is about.
type Status struct {
	State   State
	Session int64
	// Timeout is the session's, as the server granted it.
	Timeout time.Duration
	// Server is the host:port of the connection, if there is one.
	Server string
}

// Status returns the present one.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Statuses returns a channel with the present Status and each later one. It is
// closed when ctx ends, or after Closed. A reader that is 16 behind loses the
// oldest, and can still tell an expiry by the Session.
func (c *Client) Statuses(ctx context.Context) <-chan Status {
	ch := make(chan Status, 16)
	c.mu.Lock()
	defer c.mu.Unlock()
	ch <- c.status
	if c.status.State == Closed {
		close(ch)
		return ch
	}
	c.statuses[ch] = struct{}{}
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
	for ch := range c.statuses {
		if len(ch) == cap(ch) {
			select {
			case <-ch:
			default:
			}
		}
		ch <- status
		if status.State == Closed {
			delete(c.statuses, ch)
			close(ch)
		}
	}
}
