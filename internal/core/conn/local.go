package conn

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// JoinLocal answers the handshake with a local session, which only this server knows of.
// The session may be new or resumed. The flag readOnly tells the client that writes will be
// refused.
func (c *Conn) JoinLocal(session int64, password []byte, readOnly bool, now time.Duration) {
	c.mu.Lock()
	c.local, c.hello.ReadOnly = c.state == joining, readOnly
	c.unlock()
	c.attach(session, password, now)
}

// Expiry returns the connection's session, and the time at which that session expires if
// its client is not heard from again. ok is false if the connection has no session, or
// the session has moved to another connection.
func (c *Conn) Expiry() (session int64, at time.Duration, ok bool) {
	c.mu.Lock()
	defer c.unlock()
	if !c.closedByClient {
		at = c.lastHeard + c.timeout()
	}
	return c.hello.Session, at, c.hub.sessions[c.hello.Session] == c
}

// routeLocal decides whether a local session's write or sync request goes to the leader, or
// gets its outcome here. A local session cannot own an ephemeral node. So a create of one goes
// to the leader only if Options.Upgrade is set, and the caller then makes the session global.
func (c *Conn) routeLocal(req *request) {
	switch {
	case req.op == wire.OpCloseSession:
		req.route, c.closedByClient = decided, true
	case c.hello.ReadOnly:
		req.route, req.code = decided, wire.NotReadOnly
	case !wire.CreatesEphemeral(req.op, req.body):
		req.local = true
	case !c.hub.opts.Upgrade:
		req.route, req.code = decided, wire.EphemeralOnLocalSession
	}
}
