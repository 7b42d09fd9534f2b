package session

import (
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// NoOwner is the owner of a session that no server has claimed in this epoch.
const NoOwner int64 = -1

// A Tracker tracks the live sessions during one leader's epoch. It includes the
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
	excused  bool // RenewForLostServer has renewed the session since its owner last touched it
}

// NewTracker returns a Tracker that expires sessions at multiples of tick.
func NewTracker(tick time.Duration) *Tracker {
	return &Tracker{tick: tick, sessions: map[int64]*state{}}
}

// Add starts tracking a session, which is due to expire at now+timeout.
func (t *Tracker) Add(id int64, timeout time.Duration, owner int64, now time.Duration) {
	t.sessions[id] = &state{timeout: timeout, deadline: now + timeout, owner: owner}
}

// Remove forgets a session whose close has been proposed.
func (t *Tracker) Remove(id int64) { delete(t.sessions, id) }

// Touch renews a session because the given server has heard from its client. If
// the session has no owner, that server becomes its owner.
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

// Resume makes the given server the owner of a session, and renews the session.
// It reports false if the session is not alive.
func (t *Tracker) Resume(id int64, timeout time.Duration, server int64, now time.Duration) bool {
	if t.sessions[id] == nil {
		return false
	}
	t.Add(id, timeout, server, now)
	return true
}

// Check returns OK if a write that came through the given server may run in the
// session, and otherwise SessionExpired or SessionMoved. If the session has no
// owner, that server becomes its owner.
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

// RenewForLostServer renews the sessions owned by a server that the leader has lost. That
// server may have answered their pings until now, without a chance to report them. A
// session gets only one such renewal until its owner reports it as alive again. Otherwise
// a flapping server would keep a dead client's locks forever.
func (t *Tracker) RenewForLostServer(server int64, now time.Duration) {
	for _, s := range t.sessions {
		if s.owner == server && !s.excused {
			s.deadline, s.excused = max(s.deadline, now+s.timeout), true
		}
	}
}

// Expired returns the sorted ids of the sessions that have timed out. The
// callback `reported` returns the time up to which a server has reported its
// clients' activity. A session does not expire until its owner's reports reach
// the session's deadline.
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

// StillExpired reports whether a session that Expired has returned is still due to be closed. It is
// not if it has been closed, renewed or resumed since.
func (t *Tracker) StillExpired(id int64, now time.Duration, reported func(server int64) time.Duration) bool {
	s := t.sessions[id]
	return s != nil && s.deadline < now.Truncate(t.tick) && reported(s.owner) >= s.deadline
}
