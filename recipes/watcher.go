package recipes

import (
	"context"
	"errors"
	"iter"

	"github.com/zooid/zooid/client"
)

// A Watcher follows a value, such as the members of a group. The context of the call that
// returned it limits only that call, so the caller must close the Watcher.
type Watcher[T any] struct {
	life    context.Context // ends with the final error as its cause
	end     context.CancelCauseFunc
	release func()
	turn    mutex // lets one call of next run at a time
	next    func(context.Context) (T, error)
}

// newWatcher returns a Watcher that gets its values from the callback `next`. The callback
// `release` frees what it uses, and must be safe to repeat.
func newWatcher[T any](release func(), next func(context.Context) (T, error)) *Watcher[T] {
	life, end := context.WithCancelCause(context.Background())
	return &Watcher[T]{life: life, end: end, release: release, turn: make(mutex, 1), next: next}
}

// Next returns the current value on its first call, and after that waits for a change. A slow
// receiver skips to the latest value.
//
// If ctx ends first, the error matches that of ctx, and the Watcher goes on. Any other error is
// final. It is client.ErrWatchEnded after Close, and matches client.ErrClosed once the source or
// its client is closed.
func (w *Watcher[T]) Next(ctx context.Context) (none T, _ error) {
	if w.life.Err() != nil {
		return none, context.Cause(w.life)
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if err := w.turn.lock(ctx); err != nil {
		return none, err
	}
	defer w.turn.unlock()
	either, cancel := joined(ctx, w.life)
	defer cancel()
	value, err := w.next(either)
	if err == nil {
		return value, nil
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return none, err
	}
	w.end(err)
	w.release()
	return none, context.Cause(w.life)
}

// Close ends the Watcher, and any Next that is waiting. It may be called more than once.
func (w *Watcher[T]) Close() {
	w.end(client.ErrWatchEnded)
	w.release()
}

// watchChanges returns a Watcher of a Cache or a Config, given three of its methods.
func watchChanges[T any](changed func() <-chan struct{}, failure func() error, get func() T) *Watcher[T] {
	var wake <-chan struct{}
	return newWatcher(func() {}, func(ctx context.Context) (none T, _ error) {
		if wake != nil {
			select {
			case <-wake:
			case <-ctx.Done():
				return none, ctx.Err()
			}
		}
		// Take the channel before the value, so that no change can slip in between.
		wake = changed()
		if err := failure(); errors.Is(err, client.ErrClosed) {
			return none, err
		}
		return get(), nil
	})
}

// sequenceOf yields the values of the Watcher that the callback `open` returns, up to and
// including the first error.
func sequenceOf[T any](ctx context.Context, open func(context.Context) (*Watcher[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		w, err := open(ctx)
		if err != nil {
			var none T
			yield(none, err)
			return
		}
		defer w.Close()
		for {
			if value, err := w.Next(ctx); !yield(value, err) || err != nil {
				return
			}
		}
	}
}
