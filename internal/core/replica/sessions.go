package replica

import (
	"errors"

	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Expire ends a session before its timeout. A leader can end any session, and another server
// only its own local ones. Expire reports whether the session is gone from this server. A
// global session is gone only after its closeSession txn has committed.
func (r *Replica) Expire(id int64) bool {
	if _, local := r.locals[id]; local {
		r.hub.CloseSession(id)
		delete(r.locals, id)
	}
	_, exists := r.history.Tree().Session(id)
	if l := r.leadership; exists && l != nil && l.sessions.Check(id, r.cfg.ID) != wire.SessionExpired {
		r.stats.ExpiredSessions++
		l.prepare(r.cfg.ID, &wire.Request{Session: id, Op: wire.OpCloseSession})
	}
	return !exists
}

// ErrNoSession is Kill's error for a session that this server does not know of.
var ErrNoSession = errors.New("no such session")

// Kill is Expire for an operator. Unless it returns an error, it calls `done` when the session has
// ended. If this server stops leading first, done is never called.
func (r *Replica) Kill(id int64, done func()) error {
	_, local := r.locals[id]
	_, global := r.history.Tree().Session(id)
	switch {
	case !local && !global:
		return ErrNoSession
	case global && !r.canPropose():
		return zab.ErrNotLeader
	case r.Expire(id):
		done()
	default:
		r.node.Sync(nil, done)
	}
	return nil
}

// Leads reports whether this server is a leader whose lease to answer clients is still
// running, or a standalone server.
func (r *Replica) Leads() bool { return r.leadership != nil && r.hub.Leased(r.clock.Now) }
