package session

import (
	"iter"
	"time"
)

// Expiries yields, in no order, each session and the tick at which it expires
// unless it is heard from, plus offset.
func (t *Tracker) Expiries(offset time.Duration) iter.Seq2[int64, time.Duration] {
	return func(yield func(int64, time.Duration) bool) {
		for id, s := range t.sessions {
			if !yield(id, s.deadline.Truncate(t.tick)+t.tick+offset) {
				return
			}
		}
	}
}
