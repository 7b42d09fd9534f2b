package replica

import "github.com/zooid/zooid/internal/protocol/wire"

// Expire ends a session before its time, as far as this server can: a leader any
// session, and another server a local one. It reports whether the session has
// ended here.
func (r *Replica) Expire(id int64) bool {
	if _, local := r.locals[id]; local {
		r.hub.CloseSession(id)
		delete(r.locals, id)
	}
	_, exists := r.history.Tree().Session(id)
	if o := r.office; exists && o != nil && o.sessions.Check(id, r.cfg.ID) != wire.SessionExpired {
		r.stats.ExpiredSessions++
		o.prepare(r.cfg.ID, &wire.Request{Session: id, Op: wire.OpCloseSession})
	}
	return !exists
}

// Leads reports whether this server leads a quorum that it hears, or stands alone.
func (r *Replica) Leads() bool { return r.office != nil && r.hub.Leased(r.clock.Now) }
