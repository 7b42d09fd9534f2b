// Package pace makes goroutines wait. It provides a sleep that can be cancelled, and a throttle
// that keeps bulk work, such as writing a snapshot, from slowing down clients. The caller
// decides when the server counts as busy.
package pace

import (
	"context"
	"time"
)

// Sleep waits for d and returns true, or returns false as soon as ctx is cancelled.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

const (
	// workSlice is how long bulk work runs before it may be paused.
	workSlice = 500 * time.Microsecond
	// Each pause is restFactor times as long as the work before it, but at most longestRest.
	// Without that cap, a step that had waited for a slow disk or socket would be followed by an
	// even longer pause.
	restFactor  = 4
	longestRest = 20 * time.Millisecond
)

// Bulk returns a function that one bulk job calls between its steps. While the callback `busy`
// returns true, the returned function sleeps enough that the job runs for about a fifth of the
// time.
func Bulk(busy func() bool) (yield func()) {
	began := time.Now()
	return func() {
		worked := time.Since(began)
		if worked < workSlice {
			return
		}
		if busy() {
			time.Sleep(min(restFactor*worked, longestRest))
		}
		began = time.Now()
	}
}
