package conn

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// Hello returns the client's handshake, once, with its timeout clamped. The
// loop answers with Create, Resume, Expire or Close.
func (c *Conn) Hello(least, most time.Duration) (wire.Hello, bool) {
	c.mu.Lock()
	defer c.unlock()
	if c.state != greeted {
		return wire.Hello{}, false
	}
	c.state = joining
	c.hub.figures.handshakes++
	c.hello.Timeout = int32(min(max(int64(c.hello.Timeout), least.Milliseconds()), most.Milliseconds()))
	asked := c.hello
	c.hello.ReadOnly = false
	return asked, true
}

// Create queues the request for a new session. Its commit answers the handshake.
func (c *Conn) Create(session int64, password []byte) {
	c.mu.Lock()
	defer c.unlock()
	if c.state != joining {
		return
	}
	c.hello.Session, c.hello.Password = session, password
	c.hub.sessions[session] = c
	c.upgrade(c.heard)
}

// upgrade queues the request that makes the session known to every server.
func (c *Conn) upgrade(now time.Duration) {
	c.local = false
	c.enqueue(request{op: wire.OpCreateSession, route: byTxn, body: wire.AppendInt(nil, c.hello.Timeout), arrived: now})
}

// Resume makes this the connection of the session that its handshake named.
func (c *Conn) Resume(password []byte, now time.Duration) { c.join(c.hello.Session, password, now) }

func (c *Conn) join(session int64, password []byte, now time.Duration) {
	c.hub.CloseSession(session)
	c.mu.Lock()
	defer c.unlock()
	if c.state == joining {
		c.hello.Session, c.hello.Password = session, password
		c.hub.sessions[session] = c
		c.welcome()
		c.touch(now)
	}
}

// Resuming reports whether the handshake waits for Resume or Expire.
func (c *Conn) Resuming() bool {
	c.mu.Lock()
	defer c.unlock()
	return c.state == joining && len(c.queue) == 0
}

// Expire tells the client that its session is gone for good.
func (c *Conn) Expire() {
	c.mu.Lock()
	defer c.unlock()
	if c.state == joining {
		expired := wire.Hello{Password: make([]byte, 16), HasReadOnly: c.hello.HasReadOnly}
		c.out = expired.AppendServer(c.output())
		c.hub.wake(c)
		c.drain()
	}
}

func (c *Conn) welcome() {
	c.state = open
	c.out = c.hello.AppendServer(c.output())
	c.hub.wake(c)
}
