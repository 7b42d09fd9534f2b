package session

import (
	"maps"
	"math"
	"time"
)

// Locals holds a server's local sessions, which the leader does not know of. It
// maps each session id to the time at which the session expires. A session with
// a connection does not expire.
type Locals map[int64]time.Duration

// Attach notes that a session has a connection.
func (l Locals) Attach(id int64) { l[id] = math.MaxInt64 }

// Detach notes that a session has lost its connection, and will expire at the
// time `ends`. It ignores a session that is not local.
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
