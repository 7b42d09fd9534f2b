package session

import (
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// NoOwner is the owner of a session that no server has claimed in this epoch.
const NoOwner int64 = -1

// A Tracker follows the live sessions for one leader's term. It includes the
// effects of txns that are proposed but not yet committed.
type Tracker struct {
	tick     time.Duration
	sessions map[int64]*state
	nextScan time.Duration
}

type state struct {
	timeout  time.Duration
	deadline time.Duration
	owner    int64
	excused  bool // renewed for a lost server since it was last heard from
}

// NewTracker returns a Tracker that expires sessions at multiples of tick.
func NewTracker(tick time.Duration) *Tracker {
	return &Tracker{tick: tick, sessions: map[int64]*state{}}
}

// Add starts a session's clock.
func (t *Tracker) Add(id int64, timeout time.Duration, owner int64, now time.Duration) {
	t.sessions[id] = &state{timeout: timeout, deadline: now + timeout, owner: owner}
}

// Remove forgets a session whose close has been proposed.
func (t *Tracker) Remove(id int64) { delete(t.sessions, id) }

// Touch renews a session that a server has heard from. That server claims it if
// no other has.
func (t *Tracker) Touch(id int64, timeout time.Duration, server int64, now time.Duration) {
	s := t.sessions[id]
	if s == nil {
		return
	}
	if s.owner == NoOwner {
		s.owner = server
	}
	if s.owner == server {
		s.timeout, s.excused = timeout, false
	}
	s.deadline = max(s.deadline, now+timeout)
}

// Resume hands a session to a server, and reports whether it is alive.
func (t *Tracker) Resume(id int64, timeout time.Duration, server int64, now time.Duration) bool {
	if t.sessions[id] == nil {
		return false
	}
	t.Add(id, timeout, server, now)
	return true
}

// Check says whether a write that came through server may run in the session.
func (t *Tracker) Check(id, server int64) wire.Code {
	s := t.sessions[id]
	switch {
	case s == nil:
		return wire.SessionExpired
	case s.owner == NoOwner:
		s.owner = server
	case s.owner != server:
		return wire.SessionMoved
	}
	return wire.OK
}

// Excuse renews the sessions of a server that the leader has lost. It may have
// answered their pings up to now, without a chance to say so. A session gets
// this once, or a flapping server would keep a dead client's locks for ever.
func (t *Tracker) Excuse(server int64, now time.Duration) {
	for _, s := range t.sessions {
		if s.owner == server && !s.excused {
			s.deadline, s.excused = max(s.deadline, now+s.timeout), true
		}
	}
}

// Expired returns, in order, the sessions whose time is up. reported tells up to
// when a server has reported what it heard: a session is spared until its
// owner has had its say.
func (t *Tracker) Expired(now time.Duration, reported func(server int64) time.Duration) []int64 {
	if now < t.nextScan {
		return nil
	}
	boundary := now.Truncate(t.tick)
	t.nextScan = boundary + t.tick
	var ids []int64
	for id, s := range t.sessions {
		switch {
		case s.deadline >= boundary:
		case reported(s.owner) < s.deadline:
			t.nextScan = now
		default:
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
