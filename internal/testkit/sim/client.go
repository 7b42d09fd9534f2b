package sim

import (
	"encoding/binary"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Client behaves as ZooKeeper's clients do, and checks all that it is told.
type Client struct {
	// Session is 0 until it has one, and again after an expiry.
	Session int64
	// Home, unless nil, is the only server that it connects to.
	Home *Server
	// Disconnects counts the connections that ended after their handshake, and
	// Expiries the sessions that it was told were gone.
	Disconnects, Expiries int

	world      *World
	id         int
	timeout    time.Duration
	password   []byte
	seen       txn.Zxid
	xid        int32
	connection *connection
	gone       bool
	// idle means that a random run lets it only ping, as the holder of a lock may.
	idle bool
	// writes has each call that may become a txn.
	writes map[callKey]*Call
	// watches has, for each watched node, the zxid at which the watch was set.
	// On the root it is a watch on the children.
	watches map[string]txn.Zxid
	// vouched is when it sent the last call that was answered.
	vouched time.Duration
	// welcomed is the newest connection of the session that got past its handshake.
	welcomed *connection
}

type callKey struct {
	session int64
	xid     int32
}

type connection struct {
	*end
	open bool
	// superseded means that its session has resumed on another.
	superseded  bool
	in          []byte
	pending     []*Call
	lastWrite   *Call
	lastEvent   txn.Zxid
	heard, sent time.Duration
}

// NewClient starts a client that connects to home, or to any server if that is nil.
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
	k := &connection{end: w.connect(nil, route{0, s.ID}), heard: w.now}
	c.connection = k
	k.receive = func(p []byte) { c.receive(k, p) }
	k.failed = func(error) { c.Move() }
	k.reach(w.now+c.timeout/3, acceptClient)
	hello := wire.Hello{LastZxid: int64(c.seen), Timeout: int32(c.timeout.Milliseconds()), Session: c.Session, Password: c.password}
	k.Send(hello.AppendClient(nil))
	c.watchOver(k)
}

// watchOver pings an idle connection, and gives up on a silent one.
func (c *Client) watchOver(k *connection) {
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
	w.after(min(giveUp, ping)-w.now, func() { c.watchOver(k) })
}

// Move closes the connection, and makes another.
func (c *Client) Move() {
	k := c.connection
	if k == nil {
		return
	}
	if c.connection = nil; k.open {
		c.world.trace("c%d leaves s%d", c.id, k.out.to)
		c.Disconnects++
	}
	for _, call := range k.pending {
		call.Lost = true
	}
	k.Close()
	c.world.after(c.world.about(0, 60*time.Millisecond), c.connect)
}

// Abandon moves with no word to the server, which keeps a half-open connection.
// What was on its way there arrives after the given time.
func (c *Client) Abandon(late time.Duration) {
	if k := c.connection; k != nil {
		k.out.frozen, k.vanished = true, true
		k.other.out.frozen = true
		c.world.after(late, func() {
			k.out.frozen = false
			k.out.kick()
		})
		c.Move()
	}
}

// Vanish ends the client without ending its session.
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
		if k.in = k.in[size:]; k.open {
			c.reply(k, &r)
		} else {
			c.greeted(k, r.ServerHello())
		}
	}
}

func (c *Client) greeted(k *connection, hello wire.Hello) {
	w := c.world
	if hello.Timeout == 0 {
		if w.Alive(c.Session) {
			w.violate("c%d was told that its live session %#x has expired", c.id, c.Session)
		}
		c.Expiries++
		c.forget()
		return
	}
	if _, known := w.sessions[hello.Session]; !known || c.Session == 0 && w.owners[hello.Session] != nil {
		w.violate("c%d was given the session %#x, which is not committed or is another's", c.id, hello.Session)
	}
	if c.welcomed != nil {
		c.welcomed.superseded = true
	}
	w.trace("c%d is on s%d with session %#x", c.id, k.out.to, hello.Session)
	c.Session, c.password, c.welcomed, w.owners[hello.Session] = hello.Session, hello.Password, k, c
	k.open, k.sent = true, w.now
	c.restoreWatches()
}

// forget drops a session that has ended, and goes for a new one.
func (c *Client) forget() {
	c.Session, c.password, c.welcomed = 0, nil, nil
	clear(c.watches)
	c.Move()
}

// expiring checks the commit of a close that the client did not ask for. Apache
// servers keep no lease, so with any of them it cannot hold.
func (c *Client) expiring(session int64) {
	switch w := c.world; {
	case session != c.Session || len(w.opts.Plain) > 0:
	case c.Connected():
		w.violate("c%d's session %#x expires while it is connected to s%d", c.id, session, c.Server().ID)
	case w.now-c.vouched < c.timeout*2/3:
		w.violate("c%d's session %#x expires only %v after a call that was answered", c.id, session, w.now-c.vouched)
	}
}

func (c *Client) write(session int64, xid int32) *Call {
	if c == nil {
		return nil
	}
	return c.writes[callKey{session, xid}]
}
