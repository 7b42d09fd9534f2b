package session

import (
	"maps"
	"math"
	"time"
)

// Locals are the sessions that one server keeps to itself, with the time at which
// each ends. One that has a connection lives as long as that does.
type Locals map[int64]time.Duration

// Attach notes that a session has a connection.
func (l Locals) Attach(id int64) { l[id] = math.MaxInt64 }

// Detach notes that a session, if it is local, has lost its connection.
func (l Locals) Detach(id int64, ends time.Duration) {
	if _, local := l[id]; local {
		l[id] = ends
	}
}

// Alive reports whether id is a local session that has not ended.
func (l Locals) Alive(id int64, now time.Duration) bool { return now < l[id] }

// Prune forgets the sessions that have ended.
func (l Locals) Prune(now time.Duration) {
	maps.DeleteFunc(l, func(_ int64, ends time.Duration) bool { return ends <= now })
}
