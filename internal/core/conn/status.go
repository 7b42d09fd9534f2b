package conn

import (
	"net/netip"
	"time"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Traffic counts frames and their bytes.
type Traffic struct {
	Received, Sent           int64
	BytesReceived, BytesSent int64
	// Queued is how many requests are waiting for their answers right now.
	Queued int
}

// add adds other's counters to t if sign is 1, and subtracts them if it is -1.
func (t *Traffic) add(other Traffic, sign int64) {
	t.Received += sign * other.Received
	t.Sent += sign * other.Sent
	t.BytesReceived += sign * other.BytesReceived
	t.BytesSent += sign * other.BytesSent
}

// An Answer describes a connection's latest reply.
type Answer struct {
	Op wire.Op
	// Xid is the latest xid that the client chose. The fixed xids of pings do not count.
	Xid      int32
	Zxid     txn.Zxid
	At, Took time.Duration
}

// Client describes one connection. Its times are readings of the server's monotonic clock.
type Client struct {
	Addr   netip.AddrPort
	Secure bool
	// User is empty if the client has not logged in.
	User string
	Traffic
	// Session is 0 until the handshake has been answered.
	Session   int64
	TimeoutMs int32
	Opened    time.Duration
	// Deadline is when the connection times out, unless the server hears from the client first.
	Deadline time.Duration
	Last     Answer
	Latency  metrics.Summary
}

// Status describes all of a Hub's connections at one moment.
type Status struct {
	Traffic
	// Sessions counts the connections that have a session.
	Connections, Sessions, Watches int
	// Memory is the bytes of requests, replies and events that all connections hold.
	Memory     int64
	Handshakes int64
	// Slow counts the requests that took at least Options.Slow.
	Slow int64
	// AuthFailures counts the clients that failed to authenticate, or lacked a required identity.
	AuthFailures int64
	// Reads and Updates are the latencies of requests that this server answered by itself,
	// and of those that needed the leader.
	Reads, Updates metrics.Distribution
	// Refusals counts refused requests by reason. RefusalReasons has the label of each element.
	Refusals [len(refusalCodes)]int64
}

// Status returns the Hub's totals.
func (h *Hub) Status() Status {
	totals := &h.stats
	s := Status{
		Traffic: totals.closed, Connections: len(h.conns), Sessions: len(h.sessions), Watches: h.watches.Len(), Slow: h.slow.Total(),
		Memory: int64(h.budget.size()), Handshakes: totals.handshakes, AuthFailures: totals.authFailures.Load(),
	}
	for _, c := range h.conns {
		c.mu.Lock()
		totals.collectReads(&c.stats)
		s.add(c.stats.traffic, 1)
		s.Queued += len(c.requests.list)
		c.unlock()
	}
	s.Reads, s.Updates = totals.reads, totals.updates
	for i := range s.Refusals {
		s.Refusals[i] = totals.refusals[i].Load()
	}
	return s
}

// Describe returns a description of the connection. It is safe to call from any goroutine.
func (c *Conn) Describe() Client {
	c.mu.Lock()
	defer c.unlock()
	s := &c.stats
	client := Client{
		Addr: c.addr, Secure: s.secure, User: c.auth.user, Traffic: s.traffic, Opened: s.opened, Deadline: c.lastHeard + helloTimeout,
		Last: s.last, Latency: s.latency,
	}
	client.Queued = len(c.requests.list)
	client.add(s.trafficAtReset, -1)
	if c.state == open || c.state == finishing {
		client.Session, client.TimeoutMs = c.hello.Session, c.hello.Timeout
		client.Deadline = c.lastHeard + c.timeout()
	}
	return client
}

// ResetTotals sets the Hub's traffic and latencies back to zero, for the command srst.
func (h *Hub) ResetTotals() {
	total := h.Status().Traffic
	h.stats.closed.add(total, -1)
	h.stats.reads, h.stats.updates = metrics.Distribution{}, metrics.Distribution{}
}

// ResetClients sets each connection's own stats back to zero, for the command crst.
func (h *Hub) ResetClients() {
	for _, c := range h.conns {
		c.mu.Lock()
		c.stats.trafficAtReset, c.stats.last, c.stats.latency = c.stats.traffic, Answer{}, metrics.Summary{}
		c.unlock()
	}
}

// EachWatch calls visit with each watched path and the connections that watch it, until
// visit returns false. Watches on child lists are left out, as in Apache's reports.
//
// It is safe to call from any goroutine. The callback `visit` runs with the watch table
// locked. So it must not call a Conn's methods, because a Conn's lock comes first in
// the lock order. The callback may keep the connections, and call them afterwards.
func (h *Hub) EachWatch(visit func(path string, conns []*Conn) bool) {
	h.watches.Each(watch.Any&^watch.Child, visit)
}

// MarkSecure records that the connection uses TLS.
func (c *Conn) MarkSecure() {
	c.mu.Lock()
	defer c.unlock()
	c.stats.secure = true
}
