// Package rawclient is a minimal ZooKeeper client for tests. It hides nothing of the
// protocol: the caller sees every frame, in the order of arrival.
//
// It never pings, reconnects or restores a watch by itself, and it sends whatever it is
// given, valid or not.
package rawclient

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// ErrExpired means that the server answered the handshake with "no such session".
var ErrExpired = errors.New("session expired")

// maxFrame stops a garbled length from exhausting memory.
const maxFrame = 64 << 20

// A Conn is one connection of a session. One goroutine at a time may use it.
type Conn struct {
	// Hello is the server's handshake.
	Hello wire.Hello
	// LastZxid is the highest zxid that a reply has carried.
	LastZxid int64
	// Patience is the time limit for reading each frame, and for each write.
	Patience time.Duration

	sock net.Conn
	in   *bufio.Reader
	xid  int32
}

// NewSession returns the handshake that asks for a new session.
func NewSession(timeout time.Duration) wire.Hello {
	return wire.Hello{Timeout: int32(timeout.Milliseconds()), Password: make([]byte, 16), HasReadOnly: true}
}

// Resumption returns the handshake that resumes c's session on a new connection.
func (c *Conn) Resumption() wire.Hello {
	h := c.Hello
	h.LastZxid = c.LastZxid
	return h
}

// Dial connects and exchanges handshakes.
func Dial(addr string, hello wire.Hello) (*Conn, error) {
	const patience = 30 * time.Second
	sock, err := net.DialTimeout("tcp", addr, patience)
	if err != nil {
		return nil, err
	}
	c := &Conn{LastZxid: hello.LastZxid, Patience: patience, sock: sock, in: bufio.NewReader(sock)}
	if err := c.handshake(hello); err != nil {
		c.Close()
		return nil, fmt.Errorf("handshake with %s: %w", addr, err)
	}
	return c, nil
}

func (c *Conn) handshake(hello wire.Hello) error {
	if err := c.SendBytes(hello.AppendClient(nil)); err != nil {
		return err
	}
	frame, err := c.readFrame()
	if err != nil {
		return err
	}
	r := wire.NewReader(frame)
	c.Hello = r.ServerHello()
	if r.Err() == nil && c.Hello.Timeout <= 0 {
		return ErrExpired
	}
	return r.Err()
}

// Close closes the connection, but not the session. To end the session, send the request
// CloseSession.
func (c *Conn) Close() { c.sock.Close() }

// Socket returns the underlying network connection.
func (c *Conn) Socket() net.Conn { return c.sock }

// SendBytes writes b to the socket unchanged, without adding a frame header.
func (c *Conn) SendBytes(b []byte) error {
	if err := c.sock.SetWriteDeadline(time.Now().Add(c.Patience)); err != nil {
		return err
	}
	_, err := c.sock.Write(b)
	return err
}

// Send writes the requests and does not wait for replies. Call Next to read the replies.
func (c *Conn) Send(requests ...Request) error {
	b, _ := c.encode(requests)
	return c.SendBytes(b)
}

// encode returns the frames of the requests and their xids. The xids count from 1 on
// each connection, except that a ping has the protocol's fixed xid.
func (c *Conn) encode(requests []Request) (b []byte, xids []int32) {
	for _, req := range requests {
		xid := wire.XidPing
		if req.Op != wire.OpPing {
			c.xid++
			xid = c.xid
		}
		b, xids = req.Append(b, xid), append(xids, xid)
	}
	return b, xids
}

// Next reads one reply or event.
func (c *Conn) Next() (Frame, error) {
	b, err := c.readFrame()
	if err != nil {
		return Frame{}, err
	}
	r := wire.NewReader(b)
	f := Frame{Xid: r.Int(), Zxid: r.Long(), Code: wire.Code(r.Int()), Body: r.Rest()}
	if !f.IsEvent() {
		c.LastZxid = max(c.LastZxid, f.Zxid)
	}
	return f, r.Err()
}

func (c *Conn) readFrame() ([]byte, error) {
	if err := c.sock.SetReadDeadline(time.Now().Add(c.Patience)); err != nil {
		return nil, err
	}
	var length [4]byte
	if _, err := io.ReadFull(c.in, length[:]); err != nil {
		return nil, err
	}
	n := binary.BigEndian.Uint32(length[:])
	if n > maxFrame {
		return nil, fmt.Errorf("the server announced a frame of %d bytes", n)
	}
	b := make([]byte, n)
	_, err := io.ReadFull(c.in, b)
	return b, err
}

// Do pipelines the requests and returns every frame up to the last reply, including
// watch events. A reply out of order is an error. After an error, the connection is
// closed, and Do returns the frames that arrived before the error.
func (c *Conn) Do(requests ...Request) ([]Frame, error) {
	b, xids := c.encode(requests)
	// Send and receive concurrently. A server stops reading from a client that does not
	// read its replies, so a long pipeline would otherwise deadlock.
	sent := make(chan error, 1)
	go func() { sent <- c.SendBytes(b) }()
	frames, err := c.collect(xids)
	if err != nil {
		c.Close()
		<-sent
		return frames, err
	}
	return frames, <-sent
}

func (c *Conn) collect(xids []int32) ([]Frame, error) {
	var frames []Frame
	for len(xids) > 0 {
		f, err := c.Next()
		if err != nil {
			return frames, fmt.Errorf("waiting for xid %d: %w", xids[0], err)
		}
		if !f.IsEvent() {
			if f.Xid != xids[0] {
				return frames, fmt.Errorf("got the reply to xid %d before that to xid %d", f.Xid, xids[0])
			}
			xids = xids[1:]
		}
		frames = append(frames, f)
	}
	return frames, nil
}

// IsClosed reports whether err shows that the server ended the connection, as
// opposed to falling silent or answering wrongly.
func IsClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
