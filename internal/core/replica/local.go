package replica

import (
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// leastLeaderless is how long an election runs, at the least, before read-only mode begins.
const leastLeaderless = 2 * time.Second

func (r *Replica) joinLocal(c *conn.Conn, id int64) {
	// c ousts any other connection, even if it has ended itself.
	r.locals.Detach(id, r.clock.Now+r.cfg.MaxSessionTimeout)
	c.JoinLocal(id, r.passwords.Issue(id), r.readOnly, r.clock.Now)
	if _, _, joined := c.Lapse(); joined {
		r.locals.Attach(id)
	}
}

// resumeLocal waits for the writes of the session's earlier connection, one of
// which may have made it global.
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

func (r *Replica) tickLocal() {
	now := r.clock.Now
	if now >= r.nextPrune {
		r.nextPrune = now + r.cfg.TickTime
		r.locals.Prune(now)
	}
	leaderless := !r.serving && !r.stopping && now-r.halted > max(leastLeaderless, r.cfg.TickTime)
	if readOnly := r.cfg.Sessions.ReadOnlyMode && leaderless && r.mayAnswerAlone(); readOnly != r.readOnly {
		r.setReadOnly(readOnly)
	}
}

// mayAnswerAlone reports whether the tree is one that the ensemble once had.
func (r *Replica) mayAnswerAlone() bool { return !r.history.Lost() && r.node.StaysOut() == nil }

// setReadOnly lets no connection cross from one mode to the other. So only local
// sessions, which hold no locks, are answered without a quorum's lease.
func (r *Replica) setReadOnly(on bool) {
	if on == r.readOnly {
		return
	}
	r.hub.CloseAll()
	if r.readOnly = on; on {
		r.env.Log.Warn("there is no leader, so this server answers read-only clients from what it has")
		r.hub.Lease(conn.Forever, r.clock.Now)
	} else {
		r.hub.EndLease(r.clock.Now)
	}
}
