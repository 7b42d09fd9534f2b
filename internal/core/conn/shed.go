package conn

// Shed begins to close connections until at most `keep` are still being served. Call it at every
// tick for as long as the server is to lose clients.
//
// A connection is closed between requests: the server reads no more, and answers what it has read.
// Idle connections go first, because their clients lose nothing.
func (h *Hub) Shed(keep int) {
	var idle, busy []*Conn
	for _, c := range h.conns {
		c.mu.Lock()
		switch {
		case c.state == open && c.requests.empty() && !c.inputPaused:
			idle = append(idle, c)
		case c.state == open:
			busy = append(busy, c)
		case c.state == finishing && c.requests.empty():
			c.drain()
		}
		c.unlock()
	}
	served := append(idle, busy...)
	for _, c := range served[:max(0, len(served)-keep)] {
		c.mu.Lock()
		if c.state == open {
			c.state = finishing
		}
		if c.requests.empty() {
			c.drain()
		}
		c.unlock()
	}
}
