package replica

import (
	"time"

	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// service connects Zab's changes of leader to the clients and their sessions. It implements zab.Service.
type service struct{ *Replica }

// Serve begins a term, a period of serving clients under one leader. Clients stay connected
// through an election, so Serve also decides for each connection whether to send its writes to
// the new leader, or to close it.
func (s service) Serve(term zab.Term) {
	s.setReadOnly(false)
	before := s.term
	s.term, s.serving = term, true
	if len(s.cfg.Members) > 0 {
		members, _ := s.node.Membership()
		s.treeLock.Lock()
		s.history.Tree().SetConfig([]byte(members.Text()), members.Version, s.clock.UnixMs)
		s.treeLock.Unlock()
	}
	if term.Leading {
		s.leadership = newLeadership(s.Replica)
	}

	// An Apache leader logs no txn when a session moves to another server. So if Apache
	// leads, or may have led in an epoch that this server missed, any session here may have
	// moved to another server. Sending its old writes again would then reorder that
	// client's requests.
	apacheBetween := term.ApacheVoters && term.Epoch > before.Epoch+1
	closeAll := !term.Extended || apacheBetween || !s.takesClients()
	for _, c := range s.hub.Conns() {
		// In a later epoch, a write that is still unanswered can never commit, so it is safe
		// to send again. In the same epoch, the first copy may yet commit.
		if closeAll || term.Epoch == before.Epoch && c.InFlight() {
			c.Close()
		}
	}
	s.hub.SetLeaderServesKeeper(term.Keeper)
	s.hub.Rewind()
	for _, c := range s.hub.Conns() {
		s.Forward(c)
	}
}

// Halt ends a term, a period of serving clients under one leader. If the leader ran zooid,
// client connections stay open and silent until there is a new leader. But a connection that
// is waiting to resume a session is closed, because the answer was lost with the leader.
func (s service) Halt() {
	s.serving, s.leadership, s.haltedAt = false, nil, s.clock.Now
	s.hub.EndLease(s.clock.Now)
	for _, c := range s.hub.Conns() {
		if !s.term.Extended || c.Resuming() {
			c.Close()
		}
	}
}

func (s service) Lease(until time.Duration) {
	s.setReadOnly(false)
	s.updateDiscovery()
	s.hub.Lease(until, s.clock.Now)
}

func (s service) Touched(visit func(session int64, timeoutMs int32)) { s.hub.Touched(visit) }

func (s service) Annotated(z txn.Zxid, note []byte) { s.recordAuthor(z, note) }

func (s service) Prepare(server int64, req *wire.Request) { s.leadership.prepare(server, req) }

func (s service) Resume(server, session int64, timeoutMs int32) bool {
	return s.leadership.resume(server, session, timeoutMs)
}

func (s service) Touch(server, session int64, timeoutMs int32) {
	s.leadership.sessions.Touch(session, millis(timeoutMs), server, s.clock.Awake)
}

func (s service) Lost(server int64, until time.Duration) {
	s.leadership.sessions.RenewForLostServer(server, until)
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }
