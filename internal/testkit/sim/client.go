package sim

import (
	"encoding/binary"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Client is a simulated ZooKeeper client: it pings, reconnects and restores its watches. It
// checks every reply and watch event against the ledger, which is the checker's copy of the
// committed history.
type Client struct {
	// Session is the id of the client's session. It is 0 before the first handshake. It returns
	// to 0 when the client learns that its session has ended, and stays 0 until the client gets
	// a new session.
	Session int64
	// Home, unless nil, is the only server that the client connects to.
	Home *Server
	// Disconnects counts the connections that ended after a successful handshake.
	Disconnects int

	world    *World
	id       int
	timeout  time.Duration
	password []byte
	// seen is the zxid in the latest reply.
	seen txn.Zxid
	xid  int32
	// connection is nil while the client waits to reconnect.
	connection *connection
	// gone means that Vanish was called, so the client never connects again.
	gone bool
	// idle means that a random run puts no load on this client. It mostly just pings, like a
	// client that holds a lock.
	idle bool
	// The map `writes` holds every write request and every CloseSession request that the client
	// has sent. The checker uses it to find the request that caused a committed txn.
	writes map[callKey]*Call
	// The field `watches` maps each watched path to the zxid at which the watch was set. The
	// watch on the root is a child watch, and the others are data or existence watches.
	watches map[string]txn.Zxid
	// lastAnsweredSent is the time at which the client sent its most recently answered call. The
	// answer proves that a server heard from the client after that time.
	lastAnsweredSent time.Duration
	// The field `established` is the session's newest connection whose handshake has completed.
	established *connection
}

type callKey struct {
	session int64
	xid     int32
}

// A connection is the client's side of one connection to a server.
type connection struct {
	*endpoint
	// `open` is true once the handshake has completed.
	open bool
	// superseded means that the session has since resumed on another connection.
	superseded bool
	// The buffer `in` holds received bytes that do not form a whole frame yet.
	in []byte
	// pending has the calls that await a reply, oldest first.
	pending   []*Call
	lastWrite *Call
	// lastEvent is the zxid of the latest watch event.
	lastEvent txn.Zxid
	// `heard` is when the client last received bytes on this connection, and `sent` is when it
	// last sent a request on it.
	heard, sent time.Duration
}

// NewClient starts a client with the given session timeout. The client connects to the server
// `home`, or to random servers if that argument is nil.
func (w *World) NewClient(home *Server, timeout time.Duration) *Client {
	c := &Client{
		Home: home, world: w, id: len(w.Clients), timeout: timeout,
		writes: map[callKey]*Call{}, watches: map[string]txn.Zxid{},
	}
	w.Clients = append(w.Clients, c)
	c.connect()
	return c
}

// Connected reports whether the client believes that its session is alive.
func (c *Client) Connected() bool { return c.connection != nil && c.connection.open }

// Server returns the server that the client is connected to.
func (c *Client) Server() *Server { return c.world.Servers[c.connection.out.to-1] }

func (c *Client) connect() {
	w, s := c.world, c.Home
	if c.gone {
		return
	}
	if s == nil {
		s = w.Servers[w.rng.IntN(len(w.Servers))]
	}
	k := &connection{endpoint: w.connect(nil, route{0, s.ID}), heard: w.now}
	c.connection = k
	k.receive = func(p []byte) { c.receive(k, p) }
	k.failed = func(error) { c.Move() }
	k.reach(w.now+c.timeout/3, acceptClient)
	hello := wire.Hello{LastZxid: int64(c.seen), Timeout: int32(c.timeout.Milliseconds()), Session: c.Session, Password: c.password}
	k.Send(hello.AppendClient(nil))
	c.keepAlive(k)
}

// keepAlive sends a ping when k has been idle for a third of the session timeout, and
// reconnects when the server has been silent for two thirds. keepAlive reschedules itself for
// as long as k is the client's connection.
func (c *Client) keepAlive(k *connection) {
	w := c.world
	if c.connection != k {
		return
	}
	giveUp, ping := k.heard+c.timeout*2/3, k.sent+c.timeout/3
	switch {
	case w.now >= giveUp:
		c.Move()
		return
	case !k.open:
		ping = w.now + c.timeout/3
	case w.now >= ping:
		c.send(&Call{op: wire.OpPing}, nil)
		ping = w.now + c.timeout/3
	}
	w.after(min(giveUp, ping)-w.now, func() { c.keepAlive(k) })
}

// Move closes the client's connection, and makes a new one after a short delay. Calls that
// await a reply are marked as lost.
func (c *Client) Move() {
	k := c.connection
	if k == nil {
		return
	}
	c.connection = nil
	if k.open {
		c.world.trace("c%d leaves s%d", c.id, k.out.to)
		c.Disconnects++
	}
	for _, call := range k.pending {
		call.Lost = true
	}
	k.Close()
	c.world.after(c.world.between(0, 60*time.Millisecond), c.connect)
}

// Abandon reconnects without telling the old server, which is left with a half-open
// connection. Requests that were on their way to that server arrive only after the delay given
// in `late`.
func (c *Client) Abandon(late time.Duration) {
	if k := c.connection; k != nil {
		k.out.frozen, k.vanished = true, true
		k.other.out.frozen = true
		c.world.after(late, func() {
			k.out.frozen = false
			k.out.schedule()
		})
		c.Move()
	}
}

// Vanish stops the client for good without closing its session, as if the client had crashed.
func (c *Client) Vanish() {
	c.gone = true
	c.Move()
}

func (c *Client) receive(k *connection, p []byte) {
	k.in, k.heard = append(k.in, p...), c.world.now
	for c.connection == k && len(k.in) >= 4 {
		size := 4 + int(binary.BigEndian.Uint32(k.in))
		if len(k.in) < size {
			return
		}
		r := wire.NewReader(k.in[4:size])
		k.in = k.in[size:]
		if k.open {
			c.handleReply(k, &r)
		} else {
			c.finishHandshake(k, r.ServerHello())
		}
	}
}

// finishHandshake checks the server's answer to the handshake. A timeout of 0 in that answer
// means that the session has expired.
func (c *Client) finishHandshake(k *connection, hello wire.Hello) {
	w := c.world
	if hello.Timeout == 0 {
		if w.Alive(c.Session) {
			w.violate("c%d was told that its live session %#x has expired", c.id, c.Session)
		}
		c.dropSession()
		return
	}
	if _, known := w.sessions[hello.Session]; !known || c.Session == 0 && w.owners[hello.Session] != nil {
		w.violate("c%d was given the session %#x, which is not committed or is another's", c.id, hello.Session)
	}
	if c.established != nil {
		c.established.superseded = true
	}
	w.trace("c%d is on s%d with session %#x", c.id, k.out.to, hello.Session)
	c.Session, c.password, c.established, w.owners[hello.Session] = hello.Session, hello.Password, k, c
	k.open, k.sent = true, w.now
	c.restoreWatches()
}

// dropSession forgets a session that has ended, and reconnects to get a new one.
func (c *Client) dropSession() {
	c.Session, c.password, c.established = 0, nil, nil
	clear(c.watches)
	c.Move()
}

// checkExpiry is called when the txn that expires one of the client's sessions commits. It
// checks that the client was disconnected first, and that the session did not expire too soon.
// Both guarantees depend on serving leases, which stop a server from answering clients soon
// after it loses touch with a quorum. Apache has no leases, so nothing is checked if the
// ensemble has an Apache server.
func (c *Client) checkExpiry(session int64) {
	switch w := c.world; {
	case session != c.Session || len(w.opts.AsApache) > 0:
	case c.Connected():
		w.violate("c%d's session %#x expires while it is connected to s%d", c.id, session, c.Server().ID)
	case w.now-c.lastAnsweredSent < c.timeout*2/3:
		w.violate("c%d's session %#x expires only %v after a call that was answered", c.id, session, w.now-c.lastAnsweredSent)
	}
}

// findWrite returns the write or CloseSession request that c sent with this session and xid,
// or nil if there is none. c may be nil.
func (c *Client) findWrite(session int64, xid int32) *Call {
	if c == nil {
		return nil
	}
	return c.writes[callKey{session, xid}]
}
