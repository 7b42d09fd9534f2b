package conn

import "time"

// Take returns the next output to write, or nil. The caller writes it to the socket, and calls
// Written before it takes more.
//
// Nothing is ready while the server has no serving lease, the right to answer clients that it
// gets from a quorum's recent heartbeat replies. A client takes any byte as proof that its
// session is alive, so a server that may be cut off from its quorum has to fall silent.
func (c *Conn) Take(now time.Duration) []byte {
	c.mu.Lock()
	defer c.unlock()
	if !c.out.ready() || !c.hub.Leased(now) {
		return nil
	}
	out := c.out.take()
	c.writing = cap(out)
	c.unwritten = len(out)
	c.noteBatchIfSlow(now)
	c.stats.outputTaken(len(out), now)
	c.noteProgress(now)
	return out
}

// Progress tells the Conn that the socket has accepted part of the output from Take.
func (c *Conn) Progress(now time.Duration) {
	c.mu.Lock()
	defer c.unlock()
	c.noteProgress(now)
}

func (c *Conn) noteProgress(now time.Duration) {
	c.lastWritten = now
	// While input is paused, the client's pings are not read. So a client that accepts output
	// counts as alive, even without pings.
	if c.inputPaused {
		c.presumeAlive(now)
	}
}

// Written gives back the buffer from Take, once all of it has been written. It reports whether
// more output is ready, which the caller must then take without waiting for Transport.Wake.
func (c *Conn) Written(out []byte) (more bool) {
	c.mu.Lock()
	defer c.unlock()
	c.writing, c.unwritten = 0, 0
	c.hub.budget.recycle(out)
	if c.state == draining && c.out.empty() {
		c.abort()
	}
	return c.out.ready()
}

// beginFrame returns the buffer to append one reply or event to, and counts that
// frame as sent. The caller stores the result in c.out.tail.
func (c *Conn) beginFrame() []byte {
	c.stats.traffic.Sent++
	return c.out.buffer()
}
