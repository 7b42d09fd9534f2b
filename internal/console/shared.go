package console

import (
	"context"
	"sync"
	"time"
)

// A shared is an answer of the servers that all open pages use, so that more pages do not mean
// more load.
type shared[T any] struct {
	mu    sync.Mutex
	taken time.Time
	value T
	err   error
}

// get returns the last answer or failure if it is younger than maxAge, and otherwise calls ask.
// A caller that comes while ask runs waits for its result. Callers must not change the value.
func (s *shared[T]) get(ctx context.Context, maxAge time.Duration, ask func(context.Context) (T, error)) (T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.taken) > maxAge {
		// A browser that disconnects must not spoil the answer for the others.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scanTimeout)
		defer cancel()
		s.value, s.err = ask(ctx)
		s.taken = time.Now()
	}
	return s.value, s.err
}
