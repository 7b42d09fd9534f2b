package server

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/server/readbuf"
	"github.com/zooid/zooid/internal/server/tcp"
)

const (
	maxRead  = 64 << 10
	maxWrite = 256 << 10
	// After a Feed that took more than lightWork, a connection has to wait for its turn. It need
	// not if its next input is new, and has at most lightInput bytes.
	lightWork, lightInput = 200 * time.Microsecond, 512
	// A writer waits for its turn each time that it has sent lightOutput bytes and has more.
	lightOutput = 96 << 10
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
// mutex has been released. A temporary goroutine finishes a write that would hold up other work.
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
	// burst is the bytes that have been written since the output was last empty, or the writer last
	// waited for its turn. Only the goroutine that is writing uses the field.
	burst  int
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
	if opened := c.open(first); opened && s.monitor.IsWord(first) {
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
		if heavy {
			s.heavyWork.enter()
		}
		fed := c.conn.Feed(p, s.now())
		c.writeReplies(!heavy && !fed.Full && !fed.More && !fed.Forward)
		if fed.Forward {
			s.turn(forward)
		}
		if heavy {
			s.heavyWork.leave()
		}
		p, heavy = p[fed.Used:], fed.Work > lightWork
		switch {
		case fed.Listen:
			// One read may not return all that has arrived, so wait only after a Feed that had no input.
			if fed.Used == 0 {
				<-c.room
			}
			p, err = c.poll(in)
		case fed.Full:
			<-c.room
		case !fed.More:
			p, err = in.Next()
			heavy = heavy && len(p) > lightInput
		}
	}
}

// poll returns the input that has already arrived, if there is any.
func (c *client) poll(in *readbuf.Reader) ([]byte, error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(time.Millisecond))
	p, err := in.Next()
	// This may undo the deadline with which Close interrupts a read, but the caller checks c.closed next.
	_ = c.socket.SetReadDeadline(time.Time{})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	}
	return p, err
}

// writeReplies is how the reader goroutine writes. It writes only once, and leaves any further
// output to another goroutine. Otherwise a steady stream of watch events could keep it from reading
// the client's pings. It must not wait for the socket while it has work to finish, because other
// clients may be waiting for that.
func (c *client) writeReplies(mayWait bool) {
	if c.claimWriter() {
		c.writeFirst(mayWait)
	}
}

// claimWriter reports whether the caller has become the client's writer. If another goroutine is
// already writing, claimWriter returns false and makes that goroutine check for output again.
func (c *client) claimWriter() bool { return c.writer.Swap(writingAndWoken) == idle }

// writeFirst sends the next output, and starts a goroutine for anything that is left. The caller
// must have become the client's only writer, through claimWriter.
func (c *client) writeFirst(mayWait bool) {
	out, sent := c.tryWrite()
	if sent < len(out) && !mayWait {
		go c.writeRest(out, sent)
		return
	}
	if c.finish(out, sent) {
		go c.writeRest(nil, 0)
	}
}

// writeRest sends out[sent:], and then all further output. A connection with a backlog takes
// turns with the others, because copying a large reply is work too.
func (c *client) writeRest(out []byte, sent int) {
	for more := out == nil || c.finish(out, sent); more; more = c.finish(out, sent) {
		heavy := c.burst >= lightOutput
		if heavy {
			c.burst = 0
			c.server.heavyWork.enter()
		}
		out, sent = c.tryWrite()
		if heavy {
			c.server.heavyWork.leave()
		}
	}
}

// tryWrite takes the next output, and sends as much of it as the socket accepts at once.
func (c *client) tryWrite() (out []byte, sent int) {
	c.writer.Store(writing)
	if out = c.conn.Take(c.server.now()); out != nil {
		sent = tcp.TryWrite(c.stream, out)
	}
	return out, sent
}

// finish sends out[sent:], and gives the buffer back to c.conn. It reports whether there may be
// more to send. If not, the caller is no longer the client's writer.
func (c *client) finish(out []byte, sent int) (more bool) {
	if sent < len(out) {
		c.send(out[sent:])
	}
	if out != nil {
		more = c.conn.Written(out)
		c.Resume()
	}
	if c.burst += len(out); !more {
		c.burst = 0
	}
	return more || !c.writer.CompareAndSwap(writing, idle)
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
				c.writeFirst(false)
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
