package zab

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Port is one of the two ports of a server line.
type Port int

// The ports.
const (
	ElectionPort Port = iota
	QuorumPort
)

// A Network makes connections to other servers.
type Network interface {
	// Dial returns at once, with a Socket that queues until it is connected. The
	// shell reports its input, and its failure or end, with link. Any of addrs will
	// do. greeting goes first, even before the two sides authenticate.
	Dial(port Port, addrs []string, greeting []byte, link *Link) Socket
}

// A Socket is a connection to another server. Its methods neither block nor call back.
type Socket interface {
	// Send queues p, which it takes over, and returns an empty buffer to reuse, or nil.
	Send(p []byte) []byte
	// Stream queues all that source will give. An error of it ends the connection.
	Stream(source Source)
	// WhileBusy gives a message to send again and again during a long turn of the loop.
	WhileBusy(message []byte)
	// Backlog returns how many bytes given to Send are still queued.
	Backlog() int
	// Hold stops or restarts reading.
	Hold(held bool)
	// Remote returns the host at the other end of a connection that a peer made.
	Remote() string
	// Close ends the connection, after a brief try to send what is queued.
	Close()
}

// A Source makes output outside the loop, as fast as the socket takes it.
type Source interface {
	// Next appends the next part to b. With the last it returns io.EOF.
	Next(b []byte) ([]byte, error)
	// Close is called once, whether or not the end was reached.
	Close()
}

const (
	// maxLinks limits the connections on both ports together.
	maxLinks = 1024
	// maxGreeting limits a message from a peer that has not said who it is.
	maxGreeting = 4 << 10
	// maxIdle is the largest buffer that a link keeps while it is empty.
	maxIdle = 1 << 20
)

// A Link is the protocol's side of a Socket.
type Link struct {
	node   *Node
	socket Socket
	// read consumes one message, or returns wire.ErrShort.
	read func(p []byte) (int, error)
	// lost is told when the link ends, unless by close.
	lost    func(error)
	limit   int // of one message
	in, out []byte
	heard   time.Duration
	// deadline, unless 0, is when a link that nothing has claimed is closed.
	deadline              time.Duration
	held, closed, parsing bool
}

func (n *Node) newLink() *Link {
	l := &Link{node: n, limit: maxGreeting, heard: n.clock.Awake, lost: func(error) {}}
	n.links = append(n.links, l)
	return l
}

func (n *Node) dial(port Port, addrs []string, greeting []byte) *Link {
	l := n.newLink()
	l.socket = n.opts.Network.Dial(port, addrs, greeting, l)
	return l
}

// Accept adds a connection that a peer made.
func (n *Node) Accept(port Port, socket Socket) *Link {
	l := n.newLink()
	l.socket, l.deadline = socket, n.clock.Awake+n.opts.SyncLimit
	switch {
	case len(n.links) > maxLinks || n.stopping != nil:
		l.close()
	case port == ElectionPort:
		l.read = func(p []byte) (int, error) { return n.readHello(l, p) }
	default:
		n.acceptLearner(l)
	}
	return l
}

// Receive takes input, and keeps no reference to p.
func (l *Link) Receive(p []byte) {
	if l.closed {
		return
	}
	l.heard = l.node.clock.Awake
	if len(l.in) > 0 {
		l.in = append(l.in, p...)
		p = l.in
	}
	l.parse(p)
}

func (l *Link) parse(p []byte) {
	whole := len(p)
	l.parsing = true
	for len(p) > 0 && !l.held && !l.closed {
		n, err := l.read(p)
		if errors.Is(err, wire.ErrShort) {
			if len(p) <= l.limit {
				break
			}
			err = fmt.Errorf("a message is longer than %d bytes", l.limit)
		}
		if err != nil {
			l.Fail(err)
			break
		}
		p = p[n:]
	}
	l.parsing = false
	switch {
	case l.closed, len(p) == 0 && cap(l.in) > maxIdle:
		l.in = nil
	case len(p) < whole || len(l.in) == 0:
		l.in = append(l.in[:0], p...)
	}
}

// packets makes the link's messages quorum packets.
func (l *Link) packets(handle func(*packet) error) {
	var pk packet
	l.read = func(p []byte) (n int, err error) {
		if pk, n, err = readPacket(p); err != nil {
			return 0, err
		}
		if pk.kind == busy {
			return n, nil
		}
		// No more input can complete data that is short within a whole packet.
		if err = handle(&pk); errors.Is(err, wire.ErrShort) {
			err = fmt.Errorf("packet of type %d: %w", pk.kind, wire.ErrMalformed)
		}
		return n, err
	}
}

// excuseLongTurns keeps a zooid peer from taking a long turn for a failure. The
// work that makes it long would take as long after an election.
func (l *Link) signalWhileBusy() { l.socket.WhileBusy(appendPacket(nil, busy, 0, nil)) }

// hold stops reading until release, so that a step that waits for the disk can
// finish before the next message is looked at.
func (l *Link) hold() {
	l.held = true
	l.socket.Hold(true)
}

func (l *Link) release() {
	if l.closed {
		return
	}
	l.held, l.heard = false, l.node.clock.Awake
	l.socket.Hold(false)
	if !l.parsing {
		l.parse(l.in)
	}
}

// Fail ends the link for a reason. The shell calls it when the socket has ended.
func (l *Link) Fail(reason error) {
	if !l.closed {
		l.close()
		l.lost(reason)
	}
}

func (l *Link) close() {
	if l.closed {
		return
	}
	l.flush()
	l.closed = true
	l.socket.Close()
	// A copy, since a caller may be ranging over the list.
	l.node.links = slices.DeleteFunc(slices.Clone(l.node.links), func(other *Link) bool { return other == l })
}

func (l *Link) silence() time.Duration { return l.node.clock.Awake - l.heard }

func (l *Link) send(kind packetType, zxid txn.Zxid, data []byte) {
	l.out = appendPacket(l.out, kind, zxid, data)
}

func (l *Link) flush() {
	if len(l.out) > 0 && !l.closed {
		l.out = l.socket.Send(l.out)
		if cap(l.out) > maxIdle {
			l.out = nil
		}
	}
}
