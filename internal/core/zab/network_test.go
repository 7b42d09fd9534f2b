package zab_test

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/core/zab"
)

// A network carries bytes as TCP does: each connection is reliable and ordered, and bytes
// between two servers that are cut off from each other wait until the cut heals.
type network struct {
	sockets []*socket
	// inFlight is all that has been sent and has not arrived, oldest first.
	inFlight []segment
	// cuts holds the pairs of servers that cannot reach each other, in both orders.
	cuts map[[2]*server]bool
}

// A segment is some bytes on their way to a socket, or else the end of the connection.
type segment struct {
	to   *socket
	data []byte
	end  error
}

// A socket is one end of a connection. It implements zab.Socket.
type socket struct {
	owner *server
	peer  *socket
	port  zab.Port
	// link is nil at the end that was dialled, until the first segment arrives there.
	link         *zab.Link
	held, closed bool
}

func (n *network) cut(a, b *server) {
	n.cuts[[2]*server{a, b}], n.cuts[[2]*server{b, a}] = true, true
}

// Dial implements zab.Network.
func (p *process) Dial(port zab.Port, addrs []string, greeting []byte, link *zab.Link) zab.Socket {
	c := p.cluster
	host, _, _ := strings.Cut(addrs[0], ":")
	near := &socket{owner: p.server, port: port, link: link}
	far := &socket{owner: c.server(host), port: port, peer: near}
	near.peer = far
	c.sockets = append(c.sockets, near, far)
	if far.owner.process == nil {
		near.print("connect to " + portNames[port] + " (refused)")
		far.closed = true
		c.inFlight = append(c.inFlight, segment{to: near, end: errors.New("connection refused")})
		return near
	}
	if port == zab.ElectionPort {
		near.print(describeHello(greeting))
	} else {
		near.print("connect to " + portNames[port])
	}
	c.inFlight = append(c.inFlight, segment{to: far, data: greeting})
	return near
}

// print shows a message that is sent from this socket, unless the other end has closed already.
func (s *socket) print(message string) {
	c := s.owner.cluster
	if s.peer.closed {
		return
	}
	if c.cuts[[2]*server{s.owner, s.peer.owner}] {
		message += " (cut off)"
	}
	c.printf("%d -> %d  %s", s.owner.id, s.peer.owner.id, message)
}

func (s *socket) Send(p []byte) []byte {
	for _, message := range describeMessages(s.port, p) {
		s.print(message)
	}
	c := s.owner.cluster
	c.inFlight = append(c.inFlight, segment{to: s.peer, data: p})
	return nil
}

// Stream reads all of source at once, as a very fast connection would.
func (s *socket) Stream(source zab.Source) {
	defer source.Close()
	var all []byte
	for {
		part, err := source.Next(nil)
		all = append(all, part...)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			failf("server %d: %v", s.owner.id, err)
		}
	}
	s.Send(all)
}

func (s *socket) Close() {
	s.print("close " + portNames[s.port])
	s.end()
}

func (s *socket) end() {
	s.closed = true
	c := s.owner.cluster
	c.inFlight = append(c.inFlight, segment{to: s.peer, end: io.EOF})
}

func (s *socket) Hold(held bool) { s.held = held }
func (*socket) WhileBusy([]byte) {}
func (*socket) Backlog() int     { return 0 }
func (*socket) Remote() string   { return "" }

// disconnect drops the bytes that a crashed server has sent and that have not arrived yet, and
// ends that server's connections.
func (n *network) disconnect(crashed *server) {
	n.inFlight = slices.DeleteFunc(n.inFlight, func(g segment) bool { return g.to.peer.owner == crashed && g.end == nil })
	for _, s := range n.sockets {
		if s.owner == crashed && !s.closed {
			s.end()
		}
	}
}

// deliverOldest makes one delivery, to the socket whose deliverable input has waited longest.
// It reports whether there was anything to deliver.
func (n *network) deliverOldest() bool { return n.deliverOne(func(*socket) bool { return true }) }

// deliverBetween delivers all that one server has sent to another.
func (n *network) deliverBetween(from, to *server) {
	repeat(func() bool {
		return n.deliverOne(func(s *socket) bool { return s.peer.owner == from && s.owner == to })
	})
}

// deliverOne finds the oldest segment that can arrive at a socket for which the callback
// `wanted` returns true. All the bytes that wait for that socket then arrive together, as they
// would in one read.
func (n *network) deliverOne(wanted func(*socket) bool) bool {
	n.inFlight = slices.DeleteFunc(n.inFlight, func(g segment) bool { return g.to.closed })
	i := slices.IndexFunc(n.inFlight, func(g segment) bool {
		return wanted(g.to) && !g.to.held && !n.cuts[[2]*server{g.to.owner, g.to.peer.owner}]
	})
	if i < 0 {
		return false
	}
	s, end := n.inFlight[i].to, n.inFlight[i].end
	switch {
	case s.owner.process == nil:
		s.end()
	case s.link == nil:
		s.owner.turn(func() { s.link = s.owner.process.node.Accept(s.port, s) })
	case end != nil:
		s.owner.turn(func() { s.link.Fail(end) })
	default:
		var data []byte
		n.inFlight = slices.DeleteFunc(n.inFlight, func(g segment) bool {
			if g.to == s {
				data = append(data, g.data...)
			}
			return g.to == s && g.end == nil
		})
		s.owner.turn(func() { s.link.Receive(data) })
	}
	return true
}
