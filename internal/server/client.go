package server

import (
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/server/admin"
	"github.com/zooid/zooid/internal/server/readbuf"
	"github.com/zooid/zooid/internal/server/tcp"
)

const (
	maxRead  = 64 << 10
	maxWrite = 256 << 10
	// A connection counts as heavy after a Feed that took more than lightWork, unless its next
	// input has at most lightInput bytes.
	lightWork, lightInput = 200 * time.Microsecond, 512
	// linger is how long the server, when it ends a connection, waits for the client to close
	// its side. Closing a socket that has unread input resets the connection, and the client
	// could then lose its last reply.
	linger = time.Second
	// wordLimit is the time allowed for answering a four-letter word.
	wordLimit = 10 * time.Second
)

// These are the values of client.writer. They ensure that only one goroutine at a time
// writes to a client, and that no output is overlooked.
const (
	idle            int32 = iota // no goroutine is writing
	writing                      // one goroutine is writing
	writingAndWoken              // one goroutine is writing, and must check for more output before it stops
)

// A client is the socket of one client connection. It implements conn.Transport.
//
// Each client has one permanent goroutine, the reader, which also writes the replies that it can
// produce without the event loop. Output that the event loop produces is written once the loop's
// mutex has been released. If that write has to wait, a temporary goroutine finishes it.
type client struct {
	server *server
	socket net.Conn
	// stream is the same as the field `socket`, or else the TLS connection over that socket. The
	// field is set before any request is read.
	stream net.Conn
	addr   netip.AddrPort
	// secure is true if the client connected to secureClientPort.
	secure bool
	conn   *conn.Conn
	writer atomic.Int32 // idle, writing or writingAndWoken
	closed atomic.Bool
	// room is the channel on which the reader goroutine waits while c.conn is too full to accept
	// input. A signal makes the reader offer its input again.
	room chan struct{}
}

// run is the reader goroutine. It serves the connection until it ends, and then closes the socket.
func (c *client) run() {
	s := c.server
	defer s.exit(c)
	s.turn(func() { c.conn = s.replica.Connect(c.addr, c) })
	first := make([]byte, 4)
	if opened := c.open(first); opened && admin.IsWord(first) {
		s.answerWord(string(first), c.stream)
	} else if opened {
		c.read(first)
	}
	s.turn(func() { s.replica.Disconnect(c.conn) })

	// Send TLS's close_notify alert. Without it, the client would treat its last reply as truncated.
	if encrypted, ok := c.stream.(*tls.Conn); ok {
		_ = encrypted.CloseWrite()
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(linger))
		_, _ = io.CopyN(io.Discard, c.socket, 4*maxRead)
	}
	c.socket.Close()
}

// read passes the client's input to c.conn until the connection ends, starting with the bytes in p.
func (c *client) read(p []byte) {
	s := c.server
	in := readbuf.New(c.stream, maxRead)
	forward := func() { s.replica.Forward(c.conn) }
	for err, heavy := error(nil), false; err == nil && !c.closed.Load(); {
		fed := c.feed(p, heavy)
		if fed.Forward {
			s.turn(forward)
		}
		c.writeReplies(fed.Full || fed.More)
		p, heavy = p[fed.Used:], fed.Work > lightWork
		switch {
		case fed.Full:
			<-c.room
		case !fed.More:
			p, err = in.Next()
			heavy = heavy && len(p) > lightInput
		}
	}
}

// feed calls Conn.Feed. A connection that has been giving the server much work first waits for its turn.
func (c *client) feed(p []byte, heavy bool) conn.Fed {
	if heavy {
		c.server.heavyWork.enter()
		defer c.server.heavyWork.leave()
	}
	return c.conn.Feed(p, c.server.now())
}

// writeReplies is how the reader goroutine writes. It writes only once, and leaves any further
// output to another goroutine. Otherwise a steady stream of watch events could keep it from reading
// the client's pings. If it has work pending, it does not wait for the socket at all, because other
// clients may be waiting for that work to end.
func (c *client) writeReplies(workPending bool) {
	switch {
	case !c.claimWriter():
	case workPending:
		c.writeWithoutWaiting()
	default:
		c.writeOnce()
		if !c.writer.CompareAndSwap(writing, idle) {
			go c.write()
		}
	}
}

// claimWriter reports whether the caller has become the client's writer. If another goroutine is
// already writing, claimWriter returns false and makes that goroutine check for output again.
func (c *client) claimWriter() bool { return c.writer.Swap(writingAndWoken) == idle }

// write sends output until there is none left. The caller must have become the client's only
// writer, through claimWriter.
func (c *client) write() {
	c.writeOnce()
	for !c.writer.CompareAndSwap(writing, idle) {
		c.writeOnce()
	}
}

// writeOnce sends the next output, if any is ready. If there is more afterwards, c.writer becomes
// writingAndWoken, which tells the caller to write again.
func (c *client) writeOnce() {
	c.writer.Store(writing)
	if out := c.conn.Take(c.server.now()); out != nil {
		c.finish(out, 0)
	}
}

// finish sends out[sent:], and then tells c.conn that the whole buffer has been written.
func (c *client) finish(out []byte, sent int) {
	if sent < len(out) {
		c.send(out[sent:])
	}
	if c.conn.Written(out) {
		c.writer.Store(writingAndWoken)
	}
	c.Resume()
}

// writeWithoutWaiting sends as much output as the socket accepts at once, and starts a goroutine
// for any remainder. The caller must have become the client's only writer, through claimWriter.
func (c *client) writeWithoutWaiting() {
	c.writer.Store(writing)
	if out := c.conn.Take(c.server.now()); out != nil {
		sent := tcp.TryWrite(c.stream, out)
		if sent < len(out) {
			go func() {
				c.finish(out, sent)
				c.write()
			}()
			return
		}
		c.finish(out, sent)
	}
	if !c.writer.CompareAndSwap(writing, idle) {
		go c.write()
	}
}

// writeAll sends the output of many clients, using at most one goroutine for each core. Starting
// a goroutine for each client would cost more than the write itself.
func writeAll(clients []*client) {
	if len(clients) == 0 {
		return
	}
	for share := range slices.Chunk(clients, 1+(len(clients)-1)/runtime.GOMAXPROCS(0)) {
		go func() {
			for _, c := range share {
				c.writeWithoutWaiting()
			}
		}()
	}
}

func (c *client) send(out []byte) {
	for {
		n, err := c.stream.Write(out[:min(len(out), maxWrite)])
		if err != nil {
			c.conn.Close()
		}
		out = out[n:]
		if err != nil || len(out) == 0 {
			return
		}
		c.conn.Progress(c.server.now())
	}
}

// Resume implements conn.Transport.
func (c *client) Resume() {
	select {
	case c.room <- struct{}{}:
	default:
	}
}

// Wake implements conn.Transport. It is called in the event loop, so it only records the client in
// server.woken. The output is written once the loop's mutex has been released.
func (c *client) Wake() {
	if c.claimWriter() {
		c.server.woken = append(c.server.woken, c)
	}
	c.Resume()
}

// Close implements conn.Transport. It only interrupts the reader goroutine, which then tells the
// replica and closes the socket.
func (c *client) Close() {
	if !c.closed.Swap(true) {
		_ = c.socket.SetDeadline(time.Unix(1, 0))
		c.Resume()
	}
}
