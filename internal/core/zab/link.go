package zab

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Port is one of the two ports on which servers talk to each other.
type Port int

const (
	// ElectionPort carries votes, between every pair of servers.
	ElectionPort Port = iota
	// QuorumPort carries everything else, between a leader and each of its learners.
	QuorumPort
)

// A Network makes connections to other servers.
type Network interface {
	// Dial connects to any one of addrs. It returns at once, with a Socket that queues its
	// output until it is connected. The Network's implementation passes input to link.Receive,
	// and a failure or the end of the connection to link.Fail. The greeting is sent first, even
	// before the two sides authenticate.
	Dial(port Port, addrs []string, greeting []byte, link *Link) Socket
}

// A Socket is a connection to another server. Its methods neither block nor call back.
type Socket interface {
	// Send queues p, and takes ownership of it. It returns an empty buffer for the caller to
	// reuse, or nil.
	Send(p []byte) []byte
	// Stream queues all of the source's output, in order with Send. An error from the source
	// ends the connection.
	Stream(source Source)
	// WhileBusy sets a message that the Socket sends repeatedly while a turn of the event loop
	// is taking long, to show that the server is alive.
	WhileBusy(message []byte)
	// Backlog returns how many bytes given to Send are still queued.
	Backlog() int
	// Hold pauses reading from the connection if its argument is true, and resumes it otherwise.
	Hold(held bool)
	// Remote returns the host at the other end of a connection that a peer made.
	Remote() string
	// Close ends the connection, after a brief try to send what is queued.
	Close()
}

// A Source produces output outside the event loop, as fast as the socket accepts it.
type Source interface {
	// Next appends the next part of the output to b. It returns io.EOF together with the last
	// part.
	Next(b []byte) ([]byte, error)
	// Close is called once, whether or not the end was reached.
	Close()
}

const (
	// maxLinks limits the connections on both ports together.
	maxLinks = 1024
	// maxGreeting is the longest message, in bytes, from a peer that has not yet said who it is.
	maxGreeting = 4 << 10
	// maxIdle is the largest empty buffer that a link keeps for reuse, in bytes.
	maxIdle = 1 << 20
)

// A Link is Zab's side of a connection to another server. It cuts the input into messages,
// and collects the output of one turn of the event loop for a single send.
type Link struct {
	node   *Node
	socket Socket
	// read handles the message at the start of p, and returns its size. It returns
	// wire.ErrShort if p does not hold all of it yet.
	read func(p []byte) (int, error)
	// lost is called when the link fails. It is not called when this server closes the link.
	lost func(error)
	// limit is the longest message that is accepted, in bytes.
	limit   int
	in, out []byte
	// heard is when input last arrived.
	heard time.Duration
	// deadline is when the link is closed if the peer has still not identified itself, or 0.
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

// Receive handles bytes that have been read from the socket. It keeps no reference to p.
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

// packets makes the link decode its input as packets of the quorum port, and pass each
// packet to the callback `handle`.
func (l *Link) packets(handle func(*packet) error) {
	var pk packet
	l.read = func(p []byte) (n int, err error) {
		if pk, n, err = readPacket(p); err != nil {
			return 0, err
		}
		if pk.kind == busy {
			return n, nil
		}
		// The packet is complete, so if its data is too short, it is malformed. Do not return
		// wire.ErrShort, which would make the link wait for more input.
		if err = handle(&pk); errors.Is(err, wire.ErrShort) {
			err = fmt.Errorf("packet of type %d: %w", pk.kind, wire.ErrMalformed)
		}
		return n, err
	}
}

// signalWhileBusy keeps a zooid peer from giving up on this server during a long turn of its
// event loop, such as the close of a huge session. An election would not help, because the
// next leader would have the same work to do.
func (l *Link) signalWhileBusy() { l.socket.WhileBusy(appendPacket(nil, busy, 0, nil)) }

// hold pauses the link's input until the method release is called. So a step that waits for
// the disk can finish before the next message is handled.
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

// Fail closes the link, and tells its owner why. The code that runs the socket calls it when
// the socket has ended.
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
	// Delete from a copy of the list, because a caller may be ranging over it.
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
