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
	Queued                   int // requests not yet answered
}

// add adds other's totals, or with a sign of -1 takes them away.
func (t *Traffic) add(other Traffic, sign int64) {
	t.Received += sign * other.Received
	t.Sent += sign * other.Sent
	t.BytesReceived += sign * other.BytesReceived
	t.BytesSent += sign * other.BytesSent
}

// An Answer describes a connection's latest reply.
type Answer struct {
	Op       wire.Op
	Xid      int32 // the last that the client chose
	Zxid     txn.Zxid
	At, Took time.Duration
}

// Client describes one connection. Its times are the shell's.
type Client struct {
	Addr   netip.AddrPort
	Secure bool
	Traffic
	// Session is 0 until the handshake has been answered.
	Session   int64
	TimeoutMs int32
	Opened    time.Duration
	// Deadline is when silence would end the connection.
	Deadline time.Duration
	Last     Answer
	Latency  metrics.Summary
}

// Status describes a Hub.
type Status struct {
	Traffic
	Clients                  []Client
	Watches                  int
	Handshakes, AuthFailures int64
	Reads, Updates           metrics.Distribution
	// Refusals counts requests, in the order of RefusalReasons.
	Refusals [len(refusalCodes)]int64
}

// Status returns the Hub's figures.
func (h *Hub) Status() Status {
	f := &h.figures
	s := Status{
		Traffic: f.gone, Clients: make([]Client, 0, len(h.conns)), Watches: h.watches.Len(),
		Handshakes: f.handshakes, AuthFailures: h.AuthFailures(),
	}
	for _, c := range h.conns {
		c.mu.Lock()
		c.reportReads()
		s.add(c.traffic(), 1)
		s.Queued += len(c.queue)
		s.Clients = append(s.Clients, c.describe())
		c.unlock()
	}
	s.Reads, s.Updates = f.reads, f.updates
	for i := range s.Refusals {
		s.Refusals[i] = f.refusals[i].Load()
	}
	return s
}

func (c *Conn) traffic() Traffic {
	return Traffic{c.received, c.replied, c.figures.bytesIn, c.figures.bytesOut, len(c.queue)}
}

func (c *Conn) describe() Client {
	f := &c.figures
	client := Client{
		Addr: c.addr, Secure: f.secure, Traffic: c.traffic(), Opened: f.opened, Deadline: c.heard + helloLimit,
		Last: f.last, Latency: f.latency,
	}
	client.add(f.forgotten, -1)
	if c.state == open || c.state == finishing {
		client.Session, client.TimeoutMs = c.hello.Session, c.hello.Timeout
		client.Deadline = c.heard + time.Duration(c.hello.Timeout)*time.Millisecond
	}
	return client
}

// ResetTotals starts the Hub's packet counts and latencies afresh.
func (h *Hub) ResetTotals() {
	total := h.Status().Traffic
	h.figures.gone.add(total, -1)
	h.figures.reads, h.figures.updates = metrics.Distribution{}, metrics.Distribution{}
}

// ResetClients starts each connection's own figures afresh.
func (h *Hub) ResetClients() {
	for _, c := range h.conns {
		c.mu.Lock()
		c.figures.forgotten, c.figures.last, c.figures.latency = c.traffic(), Answer{}, metrics.Summary{}
		c.unlock()
	}
}

// EachWatch is watch.Table.Each for all watches but those on child lists, which
// Apache does not list either. It is for any goroutine. visit may only keep the
// connections, and ask for their Session afterwards.
func (h *Hub) EachWatch(visit func(path string, conns []*Conn) bool) {
	h.watches.Each(watch.Any&^watch.Child, visit)
}

// Session returns the id of the connection's session.
func (c *Conn) Session() int64 {
	c.mu.Lock()
	defer c.unlock()
	return c.hello.Session
}

// MarkSecure notes that the connection is encrypted.
func (c *Conn) MarkSecure() {
	c.mu.Lock()
	defer c.unlock()
	c.figures.secure = true
}
