package replica

import (
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// leastLeaderless is the shortest time without a leader after which read-only mode begins. An
// ordinary election ends sooner, and so does not disconnect the clients.
const leastLeaderless = 2 * time.Second

// joinLocal attaches c to a local session, and answers its handshake.
func (r *Replica) joinLocal(c *conn.Conn, id int64) {
	// Joining closes the session's previous connection, even if c has itself closed meanwhile.
	// So give the session a deadline first, or it could be left with no connection and never
	// expire.
	r.locals.Detach(id, r.clock.Now+r.cfg.MaxSessionTimeout)
	c.JoinLocal(id, r.passwords.Issue(id), r.readOnly, r.clock.Now)
	if _, _, joined := c.Expiry(); joined {
		r.locals.Attach(id)
	}
}

// resumeLocal resumes a local session. A write from the session's previous connection may
// still be in flight, and may have made the session global. So it first sends a sync request
// to the leader, and waits for the answer.
func (r *Replica) resumeLocal(c *conn.Conn, hello wire.Hello) {
	id := hello.Session
	r.hub.CloseSession(id)
	r.locals.Detach(id, r.clock.Now+millis(hello.Timeout))
	if r.readOnly {
		r.joinLocal(c, id)
		return
	}
	r.node.Sync(&wire.Request{Session: id, Op: wire.OpSync, Body: wire.AppendString(nil, "/")}, func() {
		if r.locals.Alive(id, r.clock.Now) {
			r.joinLocal(c, id)
		} else {
			r.resume(c, hello)
		}
	})
}

// tickLocal removes expired local sessions, and enters or leaves read-only mode.
func (r *Replica) tickLocal() {
	now := r.clock.Now
	if now >= r.nextPrune {
		r.nextPrune = now + r.cfg.TickTime
		r.locals.Prune(now)
	}
	leaderless := !r.serving && !r.stopping && now-r.haltedAt > max(leastLeaderless, r.cfg.TickTime)
	if readOnly := r.cfg.Sessions.ReadOnlyMode && leaderless && r.mayAnswerAlone(); readOnly != r.readOnly {
		r.setReadOnly(readOnly)
	}
}

// mayAnswerAlone reports whether the tree may be shown to read-only clients. The tree may be
// stale, but must not be damaged or from a different history than the ensemble's.
func (r *Replica) mayAnswerAlone() bool {
	return !r.history.Integrity.Lost() && r.node.StaysOut() == nil
}

// setReadOnly enters or leaves read-only mode, and closes all connections when the mode
// changes. So the only clients that are answered without a quorum have local sessions, which
// own no ephemeral nodes and therefore hold no locks.
func (r *Replica) setReadOnly(on bool) {
	if on == r.readOnly {
		return
	}
	r.hub.CloseAll()
	r.readOnly = on
	if on {
		r.env.Log.Warn("there is no leader, so this server answers read-only clients from what it has")
		r.hub.Lease(conn.Forever, r.clock.Now)
	} else {
		r.hub.EndLease(r.clock.Now)
	}
}
