package conn

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// Hello returns the client's handshake if one is waiting, with its session timeout
// clamped to the range from `least` to `most`. It returns each handshake only once. The
// replica must then answer it with Create, Resume, JoinLocal, Expire or Close.
func (c *Conn) Hello(least, most time.Duration) (wire.Hello, bool) {
	c.mu.Lock()
	defer c.unlock()
	if c.state != helloReceived {
		return wire.Hello{}, false
	}
	c.state = joining
	c.hub.stats.handshakes++
	c.hello.Timeout = int32(min(max(int64(c.hello.Timeout), least.Milliseconds()), most.Milliseconds()))
	asked := c.hello
	// From here on c.hello is the reply, in which ReadOnly describes the server.
	c.hello.ReadOnly = false
	return asked, true
}

// Create queues the request that creates a new session. The handshake is answered when
// that request commits.
func (c *Conn) Create(session int64, password []byte) {
	c.mu.Lock()
	defer c.unlock()
	if c.state != joining {
		return
	}
	c.hello.Session, c.hello.Password = session, password
	c.hub.sessions[session] = c
	c.queueCreateSession(c.lastHeard)
}

// queueCreateSession queues the request that makes the session known to every server.
// That creates a new session, or upgrades a local one.
func (c *Conn) queueCreateSession(now time.Duration) {
	c.local = false
	c.requests.push(request{op: wire.OpCreateSession, route: byTxn, work: txnWork, body: wire.AppendInt(nil, c.hello.Timeout), arrived: now})
}

// Resume answers the handshake by attaching the connection to the session that it named.
func (c *Conn) Resume(password []byte, now time.Duration) { c.attach(c.hello.Session, password, now) }

// attach makes this the session's only connection on this server, and answers the handshake.
func (c *Conn) attach(session int64, password []byte, now time.Duration) {
	c.hub.CloseSession(session)
	c.mu.Lock()
	defer c.unlock()
	if c.state == joining {
		c.hello.Session, c.hello.Password = session, password
		c.hub.sessions[session] = c
		c.answerHello()
		c.touch(now)
	}
}

// Resuming reports whether the handshake is still waiting for Resume or Expire.
func (c *Conn) Resuming() bool {
	c.mu.Lock()
	defer c.unlock()
	return c.state == joining && c.requests.empty()
}

// Expire answers the handshake by telling the client that its session has expired, and
// then closes the connection.
func (c *Conn) Expire() {
	c.mu.Lock()
	defer c.unlock()
	if c.state == joining {
		expired := wire.Hello{Password: make([]byte, 16), HasReadOnly: c.hello.HasReadOnly}
		c.out.tail = expired.AppendServer(c.beginFrame())
		c.hub.wake(c)
		c.drain()
	}
}

func (c *Conn) answerHello() {
	c.state = open
	c.out.tail = c.hello.AppendServer(c.beginFrame())
	c.hub.wake(c)
}
