package replica

import (
	"fmt"
	"net/netip"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Connect adds a connection that a client has just made.
func (r *Replica) Connect(addr netip.AddrPort, transport conn.Transport) *conn.Conn {
	return r.hub.Open(addr, transport, r.clock.Now)
}

// Disconnect forgets a connection whose socket has ended. Its session lives on until it
// expires.
func (r *Replica) Disconnect(c *conn.Conn) {
	if id, ends, ok := c.Expiry(); ok {
		r.locals.Detach(id, ends)
	}
	if r.forwards() {
		r.hub.SubmitClose(c, !r.term.Extended, r.sender)
	}
	r.hub.Remove(c)
}

// Forward answers the connection's handshake, and sends its queued writes and sync requests to
// the leader, now or when it is their turn. Call it when Conn.Feed says that there is such work.
// Without a leader the requests stay queued.
func (r *Replica) Forward(c *conn.Conn) {
	if hello, ok := c.Hello(r.cfg.MinSessionTimeout, r.cfg.MaxSessionTimeout); ok {
		r.greet(c, hello)
	}
	if r.forwards() {
		r.hub.Submit(c, !r.term.Extended, r.sender)
		r.dispatch()
	}
}

func (r *Replica) forwards() bool { return r.serving && !r.stopping }

// dispatch sends the writes whose turn has come, and reports whether there were any.
func (r *Replica) dispatch() bool { return r.forwards() && r.hub.Dispatch(!r.term.Extended, r.sender) }

func (r *Replica) send(c *conn.Conn, req *wire.Request) {
	if req.Op == wire.OpSync {
		r.node.Sync(req, func() { c.Synced(r.clock.Now) })
	} else {
		r.node.Forward(req)
	}
}

func (r *Replica) takesClients() bool {
	return r.serving && !r.stopping && (!r.term.Leading || r.cfg.LeaderServes || len(r.cfg.Members) == 0)
}

// zxid returns how recent this server's data is, to compare with what a client has seen. The
// result is at least the zxid at which the epoch starts, because an Apache leader shows that
// zxid to its clients before any txn of the epoch exists.
func (r *Replica) zxid() txn.Zxid { return max(r.applier.Applied(), txn.MakeZxid(r.term.Epoch, 0)) }

// greet answers a client's handshake: it creates a session, resumes one, or turns the client
// away.
func (r *Replica) greet(c *conn.Conn, hello wire.Hello) {
	switch {
	case !r.takesClients() && (!r.readOnly || !hello.ReadOnly), r.Draining():
		c.Close()
	case c.RefuseIfBanned():
	case r.cfg.Keeper && hello.Extension() != "":
		// The reply has protocol version 0. ClickHouse then tries again without compression, or reports
		// that the server lacks the extension.
		r.env.Refused(c.Addr(), refusal.Handshake, "it is a ClickHouse client with "+hello.Extension()+
			", which zooid does not serve; turn that off in ClickHouse's <zookeeper> settings")
		c.Expire()
	case r.readOnly && !r.cfg.Sessions.Local:
		r.env.Refused(c.Addr(), refusal.ReadOnly, "read-only mode cannot make a session without a quorum; set localSessionsEnabled=true")
		c.Close()
	case txn.Zxid(hello.LastZxid) > r.zxid():
		r.env.Refused(c.Addr(), refusal.ClientAhead, fmt.Sprintf("it has seen zxid %v, and this server only %v; "+
			"if that lasts, the data was reset and the client must be restarted", txn.Zxid(hello.LastZxid), r.zxid()))
		c.Close()
	case hello.Session == 0 && r.cfg.Sessions.Local:
		r.joinLocal(c, r.newSession())
	case hello.Session == 0:
		id := r.newSession()
		c.Create(id, r.passwords.Issue(id))
	case !r.passwords.Accepts(hello.Session, hello.Password):
		c.Expire()
	case r.locals.Alive(hello.Session, r.clock.Now):
		r.resumeLocal(c, hello)
	case r.readOnly:
		c.Close() // Only a leader knows whether a global session is still alive.
	default:
		r.resume(c, hello)
	}
}

// resume asks the leader to move a global session to this server, and then answers the
// handshake.
func (r *Replica) resume(c *conn.Conn, hello wire.Hello) {
	r.hub.CloseSession(hello.Session)
	r.node.Revalidate(hello.Session, hello.Timeout, func(alive bool) {
		if _, exists := r.history.Tree().Session(hello.Session); alive && exists {
			c.Resume(r.passwords.Issue(hello.Session), r.clock.Now)
		} else {
			c.Expire()
		}
	})
}

// newSession returns an unused session id. Ids start from the wall clock, so after the clock
// has been set back, some may still be in use. Those are skipped.
func (r *Replica) newSession() int64 {
	for {
		id := r.nextSession
		r.nextSession++
		if _, taken := r.history.Tree().Session(id); !taken {
			return id
		}
	}
}
