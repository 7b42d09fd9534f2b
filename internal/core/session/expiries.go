package session

import (
	"iter"
	"time"
)

// Expiries yields, in no particular order, each session's id and the time at
// which it will expire unless it is renewed. The given offset is added to each
// time, to convert that time to the caller's clock.
func (t *Tracker) Expiries(offset time.Duration) iter.Seq2[int64, time.Duration] {
	return func(yield func(int64, time.Duration) bool) {
		for id, s := range t.sessions {
			if !yield(id, s.deadline.Truncate(t.tick)+t.tick+offset) {
				return
			}
		}
	}
}
