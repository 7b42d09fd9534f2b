package sim

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/zab"
)

// A route is one direction between two machines, named by their server ids. All clients count
// as machine 0.
type route struct{ from, to int64 }

var (
	errReset   = errors.New("connection reset")
	errRefused = errors.New("connection refused")
)

// An endpoint is one side of a simulated TCP connection. It implements zab.Socket.
type endpoint struct {
	world *World
	// The field `process` is the server process that owns this side. It is nil if a client owns
	// the side, or a test that plays the part of a server. It is also nil until the connection
	// has been accepted.
	process *process
	out     *pipe
	other   *endpoint
	// The callback `receive` is called with the bytes that arrive.
	receive func([]byte)
	// The callback `failed` is called when the connection is refused, reset, or closed by the
	// other side.
	failed func(error)
	// The field `busy` is the message that tells the peer that this server is alive but busy. It
	// is sent repeatedly while the server's event loop is stuck in one long piece of work. If it
	// is nil, nothing is sent.
	busy []byte
	// leadership says which leader and which epoch this connection belongs to. It is nil until
	// the monitor has seen LEADERINFO on the connection.
	leadership *leadership
	// held means that this side is not reading, so input waits in the other side's pipe.
	held   bool
	closed bool
	// vanished means that this side closed without telling the other side, as in a power cut.
	vanished bool
}

// A pipe is one direction of a connection. Like TCP, it never drops bytes from the middle of
// the stream: while the network is cut in that direction, the bytes wait in the queue.
type pipe struct {
	route
	from *endpoint
	// port says whether the connection goes to a quorum port or to an election port. It is nil
	// unless one server dialled another.
	port  *zab.Port
	queue []chunk
	// scheduled means that a call of the method deliver is pending.
	scheduled bool
	// While `frozen` is true, this pipe delivers nothing. Other pipes between the same two
	// machines are not affected.
	frozen bool
	// ended means that the pipe will never deliver again.
	ended bool
}

// A chunk is an entry in the queue of a pipe: it holds either bytes to deliver, or a
// zab.Source that will produce the bytes later.
type chunk struct {
	bytes  []byte
	source zab.Source
	// streamed means that the bytes came from a zab.Source. The method Backlog does not count
	// such bytes.
	streamed bool
}

// connect makes a connection from the machine r.from to the machine r.to, and returns the
// dialling side. The other side reads nothing until it has been accepted. The argument `from`
// is the dialling process. It is nil for a client, or for a test that plays the part of a
// server.
func (w *World) connect(from *process, r route) *endpoint {
	a, b := &endpoint{world: w, process: from}, &endpoint{world: w, held: true}
	a.other, b.other = b, a
	a.out, b.out = &pipe{route: r, from: a}, &pipe{route: route{r.to, r.from}, from: b}
	w.pipes = append(slices.DeleteFunc(w.pipes, func(p *pipe) bool { return p.ended }), a.out, b.out)
	from.own(a)
	return a
}

// own makes p the owner of e, so that e is closed when p ends. p may be nil.
func (p *process) own(e *endpoint) {
	e.process = p
	if p != nil {
		p.ends = append(slices.DeleteFunc(p.ends, func(e *endpoint) bool { return e.out.ended }), e)
	}
}

// Dial implements zab.Network.
func (p *process) Dial(port zab.Port, addrs []string, greeting []byte, link *zab.Link) zab.Socket {
	addr := addrs[0]
	var id int64
	if _, err := fmt.Sscanf(addr, "s%d:", &id); err != nil {
		p.world.violate("s%d dialled %q", p.ID, addr)
	}
	e := p.world.connect(p, route{p.ID, id})
	e.out.port, e.other.out.port = &port, &port
	if !p.alive() {
		e.vanish(true)
	}
	e.attach(link)
	if greeting != nil {
		e.Send(greeting)
	}
	if take := p.world.Servers[id-1].script; take != nil && port == zab.QuorumPort {
		take(e.other)
	} else {
		e.reachPeer(port)
	}
	return e
}

// reachPeer completes the connection that e has dialled: the server at the other end accepts
// it on the given port.
func (e *endpoint) reachPeer(port zab.Port) {
	e.reach(e.world.now+time.Second, func(far *endpoint) {
		far.process.turn(func() {
			far.Hold(false)
			far.attach(far.process.replica.AcceptPeer(port, far))
		})
	})
}

// attach connects e to a zab.Link. The link then gets e's input and e's failure, each in its
// own pass through the server's event loop.
func (e *endpoint) attach(link *zab.Link) {
	e.receive = func(p []byte) {
		e.process.heard = e.world.now
		e.process.turn(func() { link.Receive(p) })
	}
	e.failed = func(err error) { e.process.turn(func() { link.Fail(err) }) }
}

// reach simulates the TCP handshake, and then calls the function `accept` with the server's
// side of the connection. While the server is unreachable, reach retries until the deadline.
// The connection fails if the deadline passes, or if the server has no process.
func (e *endpoint) reach(deadline time.Duration, accept func(far *endpoint)) {
	w, r := e.world, e.out.route
	w.after(w.latency(r), func() {
		s := w.Servers[r.to-1]
		unreachable := s.off || w.cut[r] || w.cut[e.other.out.route]
		switch {
		case unreachable && w.now < deadline && !e.closed:
			w.after(100*time.Millisecond, func() { e.reach(deadline, accept) })
		case unreachable, s.process == nil:
			e.other.closed = true
			e.out.discard()
			e.out.ended, e.other.out.ended = true, true
			e.fail(errRefused)
		default:
			s.process.own(e.other)
			accept(e.other)
		}
	})
}

func (w *World) latency(r route) time.Duration {
	return w.between(50*time.Microsecond, time.Millisecond+w.lag[r])
}

func (e *endpoint) fail(err error) {
	if !e.closed {
		e.failed(err)
	}
}

// featureMagic begins the feature flags that a zooid server appends to some peer messages. The
// method Send erases these bytes to make a server look like Apache.
const featureMagic = "zooid\x00\x00\x01"

// Send implements zab.Socket. It also passes each quorum packet to the monitor. If the sender
// is listed in forgedWinners, Send drops the sender's votes and replies with forged votes.
func (e *endpoint) Send(p []byte) []byte {
	if e.closed {
		return nil
	}
	if apache := e.world.opts.AsApache; slices.Contains(apache, e.out.from.machine()) || slices.Contains(apache, e.out.to) {
		p = bytes.ReplaceAll(p, []byte(featureMagic), make([]byte, len(featureMagic)))
	}
	to := e.out
	if w := e.world; w.monitor != nil && !w.unchecked && to.isOn(zab.QuorumPort) && e.process.alive() {
		w.monitor.sent(e, p)
	}
	if winner := e.world.forgedWinners[e.machine()]; winner != 0 && to.isOn(zab.ElectionPort) {
		if answer, ok := forgedAnswer(p, to.route, winner); ok {
			p, to = answer, e.other.out
		}
	}
	to.queue = append(to.queue, chunk{bytes: p})
	to.schedule()
	return nil
}

func (p *pipe) isOn(port zab.Port) bool { return p.port != nil && *p.port == port }

// pipesOf returns the outgoing pipe of each open connection that server s has of the given
// kind, election or quorum. It does not matter which side dialled.
func (w *World) pipesOf(s *Server, port zab.Port) []*pipe {
	return slices.DeleteFunc(slices.Clone(w.pipes), func(p *pipe) bool {
		return p.route.from != s.ID || !p.isOn(port) || p.from.closed || p.from.failed == nil
	})
}

// machine returns the id of the server that e is on, or 0 for a client.
func (e *endpoint) machine() int64 { return e.out.route.from }

func (e *endpoint) Stream(source zab.Source) {
	e.out.queue = append(e.out.queue, chunk{source: source})
	e.out.schedule()
}

func (e *endpoint) WhileBusy(message []byte) { e.busy = message }

func (e *endpoint) Remote() string { return fmt.Sprint("s", e.out.to) }

func (e *endpoint) Backlog() (size int) {
	for _, c := range e.out.queue {
		if !c.streamed {
			size += len(c.bytes)
		}
	}
	return size
}

func (e *endpoint) Hold(held bool) {
	e.held = held
	e.other.out.schedule()
}

func (e *endpoint) Close() {
	if !e.closed {
		e.closed = true
		e.out.schedule()
		e.other.out.schedule()
	}
}

// vanish closes e because its process has died. A random tail of the queued output is lost,
// since it had not left the machine. If the argument `silently` is true, the other side is not
// told.
func (e *endpoint) vanish(silently bool) {
	p := e.out
	keep := e.world.rng.IntN(len(p.queue) + 1)
	if i := slices.IndexFunc(p.queue, func(c chunk) bool { return c.source != nil }); i >= 0 {
		keep = min(keep, i)
	}
	sent := slices.Clone(p.queue[:keep])
	p.discard()
	p.queue = sent
	e.vanished = silently && !e.closed
	e.Close()
}

func (p *pipe) discard() {
	for _, c := range p.queue {
		if c.source != nil {
			c.source.Close()
		}
	}
	p.queue = nil
}

// schedule arranges for the method deliver to run, if the pipe has bytes to deliver or its
// sender has closed. It does nothing if deliver is already scheduled.
func (p *pipe) schedule() {
	if !p.scheduled && !p.ended && (len(p.queue) > 0 || p.from.closed) {
		p.scheduled = true
		p.from.world.after(p.from.world.latency(p.route), p.deliver)
	}
}

// deliver passes the next bytes to the receiving side, or the end of the stream once the queue
// is empty. If the pipe is blocked, deliver does nothing. The code that unblocks the pipe must
// then call the method schedule.
func (p *pipe) deliver() {
	w, to := p.from.world, p.from.other
	if to.process != nil && to.process.paused && !to.closed {
		to.process.whenRunning(p.deliver)
		return
	}
	p.scheduled = false
	switch {
	case w.cut[p.route], p.frozen, p.ended, to.held && !to.closed:
	case to.closed:
		// If the receiver closed silently and its machine has power, that machine answers the data
		// with a reset. So the sender learns at last that the connection has ended.
		if to.vanished && len(p.queue) > 0 && (to.process == nil || !to.process.off) {
			to.vanished = false
			to.out.schedule()
		}
		p.discard()
		p.ended = p.from.closed
	case len(p.queue) > 0:
		if data := p.take(); len(data) > 0 {
			to.receive(data)
		}
		p.schedule()
	case p.from.closed && !p.from.vanished:
		p.ended = true
		to.fail(io.EOF)
	}
}

// beingRead stands in for a queued zab.Source while the method take reads from that source.
// Its Close does nothing, so that a crash during the read cannot close a source that is still
// in use.
type beingRead struct{ zab.Source }

func (beingRead) Close() {}

// take removes the next bytes from the queue and returns them. Like a read from TCP, it may
// return the bytes of several Send calls at once, or only part of the bytes of one.
func (p *pipe) take() []byte {
	w := p.from.world
	if source := p.queue[0].source; source != nil {
		// A source reads files, and a fault injected into that read may kill the process.
		p.queue[0].source = beingRead{}
		part, err := source.Next(nil)
		if !p.from.process.alive() {
			source.Close()
			return nil
		}
		p.queue[0].source = source
		if err != nil {
			source.Close()
			p.queue = p.queue[1:]
		}
		if err != nil && !errors.Is(err, io.EOF) {
			p.discard()
			p.from.fail(err)
			return nil
		}
		p.queue = slices.Insert(p.queue, 0, chunk{bytes: part, streamed: true})
	}
	data := p.queue[0].bytes
	if len(data) > 1 && w.oneIn(8) {
		n := 1 + w.rng.IntN(len(data)-1)
		data, p.queue[0].bytes = data[:n:n], data[n:]
	} else {
		p.queue = p.queue[1:]
		for len(p.queue) > 0 && p.queue[0].source == nil && !w.oneIn(4) {
			data = append(data, p.queue[0].bytes...)
			p.queue = p.queue[1:]
		}
	}
	return data
}

// Cut stops all traffic from one server to another until Heal is called. The opposite
// direction still works.
func (w *World) Cut(from, to *Server) {
	w.trace("cut s%d -> s%d", from.ID, to.ID)
	w.cut[route{from.ID, to.ID}] = true
}

// Isolate cuts a group of servers off from all other servers, in both directions. Clients can
// still reach the group.
func (w *World) Isolate(group ...*Server) {
	for _, inside := range group {
		for _, s := range w.Servers {
			if !slices.Contains(group, s) {
				w.Cut(inside, s)
				w.Cut(s, inside)
			}
		}
	}
}

// Delay slows the traffic from one server to another. Each delivery takes a random extra time,
// for which `lag` is the upper bound.
func (w *World) Delay(from, to *Server, lag time.Duration) {
	w.trace("delay s%d -> s%d by %v", from.ID, to.ID, lag)
	w.lag[route{from.ID, to.ID}] = lag
}

// Heal undoes every Cut and Delay.
func (w *World) Heal() {
	w.trace("heal")
	clear(w.cut)
	clear(w.lag)
	for _, p := range w.pipes {
		p.schedule()
	}
}

// Reset breaks every connection between the servers `a` and `b`. Server `a` notices at once.
// Server `b` may first receive bytes that were already on their way, and notices only when the
// close arrives.
func (w *World) Reset(a, b *Server) {
	w.trace("reset s%d - s%d", a.ID, b.ID)
	for _, p := range slices.Clone(w.pipes) {
		if p.route == (route{a.ID, b.ID}) && p.from.failed != nil {
			p.from.fail(errReset)
		}
	}
}
