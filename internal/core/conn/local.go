package conn

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// JoinLocal answers the handshake with a session that only this server knows, new or not.
func (c *Conn) JoinLocal(session int64, password []byte, readOnly bool, now time.Duration) {
	c.mu.Lock()
	c.local, c.hello.ReadOnly = c.state == joining, readOnly
	c.unlock()
	c.join(session, password, now)
}

// Lapse returns the connection's session, and when that ends if nothing more is
// heard of it. It fails unless this is the session's connection.
func (c *Conn) Lapse() (session int64, at time.Duration, ok bool) {
	c.mu.Lock()
	defer c.unlock()
	if at = c.heard + time.Duration(c.hello.Timeout)*time.Millisecond; c.quit {
		at = 0
	}
	return c.hello.Session, at, c.hub.sessions[c.hello.Session] == c
}

// routeLocal reroutes a write or a sync of a local session.
func (c *Conn) routeLocal(req *request) {
	switch {
	case req.op == wire.OpCloseSession:
		req.route, c.quit = refused, true
	case c.hello.ReadOnly:
		req.route, req.code = refused, wire.NotReadOnly
	case !wire.CreatesEphemeral(req.op, req.body):
		req.local = true
	case !c.hub.opts.Upgrade:
		req.route, req.code = refused, wire.EphemeralOnLocalSession
	}
}
