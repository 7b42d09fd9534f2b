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
	return errors.Is(err, client.ErrConnectionLost) || errors.Is(err, client.ErrSessionExpired) ||
		errors.Is(err, client.ErrOverloaded) || errors.Is(err, client.ErrReadOnly)
}

// retry repeats try, which must be safe to repeat, while it fails for a passing reason.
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

// ignore returns err unless it matches one of the harmless.
func ignore(err error, harmless ...error) error {
	for _, target := range harmless {
		if errors.Is(err, target) {
			return nil
		}
	}
	return err
}

// await waits for a watch to fire or close.
func await(ctx context.Context, events <-chan client.Event) error {
	select {
	case <-events:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// cleanUp retries work until it is done or the client is closed, whatever becomes
// of the caller. It waits a moment, so that a caller who is connected finds it done.
func cleanUp(c *client.Client, work func(context.Context) error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		ctx := context.Background()
		_ = retry(ctx, func() error { return work(ctx) }) // what is left ends with the session
	}()
	if c.Status().State == client.Connected {
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
}

// An ending is the outcome of work in the background.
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
