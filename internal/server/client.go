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
	// linger bounds the wait for a client to close its end. Closing ours over
	// unread input would reset the connection, and could destroy the last reply.
	linger = time.Second
	// wordLimit bounds the sending of a four-letter word's answer.
	wordLimit = 10 * time.Second
)

// The states of a client's writer.
const (
	idle int32 = iota
	writing
	writingAndWoken
)

// A client is the conn.Transport of one socket. Its one lasting goroutine reads,
// and writes what it could answer itself. Another runs while the loop's replies
// are being written.
type client struct {
	server *server
	socket net.Conn
	stream net.Conn // socket, or TLS over it; set before the first Feed
	addr   netip.AddrPort
	secure bool // it came in by secureClientPort
	conn   *conn.Conn
	writer atomic.Int32
	closed atomic.Bool
	room   chan struct{} // tells the reader to try a full Feed again
}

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

	// Without TLS's own notice of the end, a client would take its last reply for cut short.
	if encrypted, ok := c.stream.(*tls.Conn); ok {
		_ = encrypted.CloseWrite()
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(linger))
		_, _ = io.CopyN(io.Discard, c.socket, 4*maxRead)
	}
	c.socket.Close()
}

func (c *client) read(p []byte) {
	s := c.server
	in := readbuf.New(c.stream, maxRead)
	forward := func() { s.replica.Forward(c.conn) }
	for err := error(nil); err == nil && !c.closed.Load(); {
		fed := c.conn.Feed(p, s.now())
		if fed.Forward {
			s.turn(forward)
		}
		// The reader writes only once, or a stream of events could keep it from the pings.
		if c.claimWriter() {
			if c.writeOnce(); !c.writer.CompareAndSwap(writing, idle) {
				go c.write()
			}
		}
		if p = p[fed.Used:]; fed.Full {
			<-c.room
		} else {
			p, err = in.Next()
		}
	}
}

// claimWriter reports whether the caller is to write. If not, the one who does
// will look for output again.
func (c *client) claimWriter() bool { return c.writer.Swap(writingAndWoken) == idle }

func (c *client) write() {
	for c.writeOnce(); !c.writer.CompareAndSwap(writing, idle); {
		c.writeOnce()
	}
}

// writeOnce takes all the output there is. Whoever adds more wakes the writer.
func (c *client) writeOnce() {
	c.writer.Store(writing)
	if out := c.conn.Take(c.server.now()); out != nil {
		c.finish(out, 0)
	}
}

// finish sends what remains of out.
func (c *client) finish(out []byte, sent int) {
	if sent < len(out) {
		c.send(out[sent:])
	}
	c.conn.Written(out)
	c.signalRoom()
}

// writeWithoutWaiting is write, but leaves to a new goroutine what the socket does not take at once.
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

// writeAll shares the clients out among the cores. One goroutine for each would cost more than its write.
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
		if out = out[n:]; err != nil || len(out) == 0 {
			return
		}
		c.conn.Progress(c.server.now())
	}
}

func (c *client) signalRoom() {
	select {
	case c.room <- struct{}{}:
	default:
	}
}

// Wake implements conn.Transport. The writing follows the turn.
func (c *client) Wake() {
	if c.claimWriter() {
		c.server.woken = append(c.server.woken, c)
	}
	c.signalRoom()
}

// Close implements conn.Transport. It interrupts the reader, which does the rest.
func (c *client) Close() {
	if !c.closed.Swap(true) {
		_ = c.socket.SetDeadline(time.Unix(1, 0))
		c.signalRoom()
	}
}
