package recipes

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/zooid/zooid/client"
)

// transient reports whether a call that failed with err may succeed later.
func transient(err error) bool {
	// The expiry of a client.Session is final, and matches ErrClosed.
	if errors.Is(err, client.ErrClosed) {
		return false
	}
	return errors.Is(err, client.ErrConnectionLost) || errors.Is(err, client.ErrSessionExpired) ||
		errors.Is(err, client.ErrOverloaded) || errors.Is(err, client.ErrReadOnly)
}

// retry runs the callback `try` again and again, with growing pauses. It stops when `try`
// succeeds or fails with an error that is not transient, or when ctx ends. The callback must
// be safe to repeat.
func retry(ctx context.Context, try func() error) error {
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, 500*time.Millisecond) {
		err := try()
		if !transient(err) || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return err
		}
		select {
		case <-time.After(wait + rand.N(wait)):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// ignore returns nil if err matches one of the harmless errors, and otherwise err.
func ignore(err error, harmless ...error) error {
	for _, target := range harmless {
		if errors.Is(err, target) {
			return nil
		}
	}
	return err
}

// await waits for a watcher's next event.
func await(ctx context.Context, watcher *client.Watcher) error {
	_, err := watcher.Next(ctx)
	return err
}

// joined returns a context that ends when ctx or other ends, with the cause of that one.
func joined(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// A mutex is a lock whose wait ends with a context. It must have a buffer of one.
type mutex chan struct{}

func (m mutex) lock(ctx context.Context) error {
	select {
	case m <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m mutex) unlock() { <-m }

// cleanUp runs the callback `work` in the background, and retries until the work is done or
// the client is closed, even if the caller's context has ended. If the client is connected,
// cleanUp waits up to a second, so that the work is normally done by the time the caller
// returns.
func cleanUp(c *client.Client, work func(context.Context) error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx := context.Background()
		// An error can be ignored, because any ephemeral node that is left ends with the
		// session.
		_ = retry(ctx, func() error { return work(ctx) })
	}()
	if c.Status().State == client.Connected {
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
}

// A backgroundResult lets callers wait for the outcome of work that runs in another
// goroutine.
type backgroundResult struct {
	done chan struct{}
	err  error // set before done is closed
}

func (e *backgroundResult) wait(ctx context.Context) error {
	select {
	case <-e.done:
		return e.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
