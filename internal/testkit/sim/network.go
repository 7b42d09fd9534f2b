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

// A route is one direction between two machines. Clients are machine 0.
type route struct{ from, to int64 }

var (
	errReset   = errors.New("connection reset")
	errRefused = errors.New("connection refused")
)

// An end is one side of a connection, and a zab.Socket.
type end struct {
	world   *World
	process *process // nil for a client
	out     *pipe
	other   *end
	receive func([]byte)
	failed  func(error)
	busy    []byte
	// reign is that of the LEADERINFO on this connection, if a monitor has seen one.
	reign *reign
	// vanished means that it closed with no word to the other end.
	held, closed, vanished bool
}

// A pipe is one direction of a connection. Like TCP it loses nothing from the
// middle: across a cut, it waits.
type pipe struct {
	route
	from *end
	// port is nil for a client's connection.
	port      *zab.Port
	queue     []chunk
	scheduled bool
	// frozen keeps it from delivering, like a cut of this pipe alone.
	frozen, ended bool
}

type chunk struct {
	bytes  []byte
	source zab.Source
	// streamed bytes have come from a source, and are no part of the backlog.
	streamed bool
}

func (w *World) connect(from *process, r route) *end {
	a, b := &end{world: w, process: from}, &end{world: w, held: true}
	a.other, b.other = b, a
	a.out, b.out = &pipe{route: r, from: a}, &pipe{route: route{r.to, r.from}, from: b}
	w.pipes = append(slices.DeleteFunc(w.pipes, func(p *pipe) bool { return p.ended }), a.out, b.out)
	from.own(a)
	return a
}

func (p *process) own(e *end) {
	if e.process = p; p != nil {
		p.ends = append(slices.DeleteFunc(p.ends, func(e *end) bool { return e.out.ended }), e)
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
	e.carry(link)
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

func (e *end) reachPeer(port zab.Port) {
	e.reach(e.world.now+time.Second, func(far *end) {
		far.process.turn(func() {
			far.Hold(false)
			far.carry(far.process.replica.AcceptPeer(port, far))
		})
	})
}

func (e *end) carry(link *zab.Link) {
	e.receive = func(p []byte) {
		e.process.heard = e.world.now
		e.process.turn(func() { link.Receive(p) })
	}
	e.failed = func(err error) { e.process.turn(func() { link.Fail(err) }) }
}

// reach tries to find a process for the other end until the deadline.
func (e *end) reach(deadline time.Duration, accept func(far *end)) {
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
	return w.about(50*time.Microsecond, time.Millisecond+w.lag[r])
}

func (e *end) fail(err error) {
	if !e.closed {
		e.failed(err)
	}
}

// mark is how zooid servers know each other.
const mark = "zooid\x00\x00\x01"

func (e *end) Send(p []byte) []byte {
	if e.closed {
		return nil
	}
	if plain := e.world.opts.Plain; slices.Contains(plain, e.out.from.machine()) || slices.Contains(plain, e.out.to) {
		p = bytes.ReplaceAll(p, []byte(mark), make([]byte, len(mark)))
	}
	to := e.out
	if w := e.world; w.monitor != nil && !w.unchecked && to.isOn(zab.QuorumPort) && e.process.alive() {
		w.monitor.sent(e, p)
	}
	if favourite := e.world.favourites[e.machine()]; favourite != 0 && to.isOn(zab.ElectionPort) {
		if answer, ok := forgedAnswer(p, to.route, favourite); ok {
			p, to = answer, e.other.out
		}
	}
	to.queue = append(to.queue, chunk{bytes: p})
	to.kick()
	return nil
}

func (p *pipe) isOn(port zab.Port) bool { return p.port != nil && *p.port == port }

// pipesOf returns the pipes on which a running server sends to a port, or from it.
func (w *World) pipesOf(s *Server, port zab.Port) []*pipe {
	return slices.DeleteFunc(slices.Clone(w.pipes), func(p *pipe) bool {
		return p.route.from != s.ID || !p.isOn(port) || p.from.closed || p.from.failed == nil
	})
}

func (e *end) machine() int64 { return e.out.route.from }

func (e *end) Stream(source zab.Source) {
	e.out.queue = append(e.out.queue, chunk{source: source})
	e.out.kick()
}

func (e *end) WhileBusy(message []byte) { e.busy = message }

func (e *end) Remote() string { return fmt.Sprint("s", e.out.to) }

func (e *end) Backlog() (size int) {
	for _, c := range e.out.queue {
		if !c.streamed {
			size += len(c.bytes)
		}
	}
	return size
}

func (e *end) Hold(held bool) {
	e.held = held
	e.other.out.kick()
}

func (e *end) Close() {
	if !e.closed {
		e.closed = true
		e.out.kick()
		e.other.out.kick()
	}
}

// vanish ends a dead process's side. What it had not got out is lost.
func (e *end) vanish(silently bool) {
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

func (p *pipe) kick() {
	if !p.scheduled && !p.ended && (len(p.queue) > 0 || p.from.closed) {
		p.scheduled = true
		p.from.world.after(p.from.world.latency(p.route), p.deliver)
	}
}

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
		// A machine that knows nothing of a connection resets it.
		if to.vanished && len(p.queue) > 0 && (to.process == nil || !to.process.off) {
			to.vanished = false
			to.out.kick()
		}
		p.discard()
		p.ended = p.from.closed
	case len(p.queue) > 0:
		if data := p.take(); len(data) > 0 {
			to.receive(data)
		}
		p.kick()
	case p.from.closed && !p.from.vanished:
		p.ended = true
		to.fail(io.EOF)
	}
}

// unread stands in the queue for a source that is being read.
type unread struct{ zab.Source }

func (unread) Close() {}

// take returns the next bytes, which may be several sends or part of one.
func (p *pipe) take() []byte {
	w := p.from.world
	if source := p.queue[0].source; source != nil {
		// The process may die within a read of its files.
		p.queue[0].source = unread{}
		part, err := source.Next(nil)
		if !p.from.process.alive() {
			source.Close()
			return nil
		}
		if p.queue[0].source = source; err != nil {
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
		for p.queue = p.queue[1:]; len(p.queue) > 0 && p.queue[0].source == nil && !w.oneIn(4); p.queue = p.queue[1:] {
			data = append(data, p.queue[0].bytes...)
		}
	}
	return data
}

// Cut stops all traffic from one server to another, but not back.
func (w *World) Cut(from, to *Server) {
	w.trace("cut s%d -> s%d", from.ID, to.ID)
	w.cut[route{from.ID, to.ID}] = true
}

// Isolate cuts a group of servers off from all others, both ways. Clients still reach them.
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

// Delay adds up to lag to all traffic from one server to another.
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
		p.kick()
	}
}

// Reset breaks every connection between two servers. a notices at once; b may
// still get what a had sent, and notices when its end of that arrives.
func (w *World) Reset(a, b *Server) {
	w.trace("reset s%d - s%d", a.ID, b.ID)
	for _, p := range slices.Clone(w.pipes) {
		if p.route == (route{a.ID, b.ID}) && p.from.failed != nil {
			p.from.fail(errReset)
		}
	}
}
