package peer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/server/readbuf"
	"github.com/zooid/zooid/internal/server/tcp"
)

const (
	maxRead = 256 << 10
	// maxJoined is the size up to which consecutive sends are joined into one write.
	maxJoined = 1 << 20
	// Send writes directly to the socket if the message has at most maxDirectWrite bytes and
	// nothing was sent during the last quietTime. That saves waking the writer goroutine. On a busy
	// link it is cheaper to let the writer join many messages into one write.
	maxDirectWrite, quietTime = 8 << 10, 150 * time.Microsecond
	// closeLimit is how long a closed socket may keep sending its queued output.
	closeLimit = 200 * time.Millisecond
)

// An outputItem is one entry of a socket's queue: either bytes to send, or a source to stream from.
type outputItem struct {
	bytes  []byte
	source zab.Source
}

// A socket is one connection to a peer, with one goroutine to read and one to write. It
// implements zab.Socket.
type socket struct {
	mu       sync.Mutex
	writable sync.Cond // signalled when there is output, or the socket is closed
	readable sync.Cond // signalled when s.held changes, or the socket is closed
	conn     net.Conn  // nil while dialling
	stopDial func()
	queue    []outputItem
	// spare is a buffer whose content has already been sent. Send hands it to its caller for
	// reuse.
	spare []byte
	// busyMessage is what sayBusy sends to show the peer that this server is alive while the event
	// loop is taking long over one input. It may be nil.
	busyMessage []byte
	// backlog counts the bytes that have been queued and not yet written, apart from streamed sources.
	backlog int
	// held is true while reading from the peer is paused.
	held   bool
	closed bool
	// idle means that the writer goroutine is waiting for output.
	idle     bool
	lastSend time.Time
}

func newSocket() *socket {
	s := &socket{stopDial: func() {}}
	s.writable.L, s.readable.L = &s.mu, &s.mu
	return s
}

func (s *socket) Send(p []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.idle && len(s.queue) == 0 && len(p) <= maxDirectWrite && now.Sub(s.lastSend) > quietTime {
		p = p[:copy(p, p[tcp.TryWrite(s.conn, p):])]
	}
	s.lastSend = now
	if len(p) == 0 {
		return p
	}
	s.backlog += len(p)
	if n := len(s.queue) - 1; n >= 0 && s.queue[n].source == nil && len(s.queue[n].bytes)+len(p) <= maxJoined {
		s.queue[n].bytes = append(s.queue[n].bytes, p...)
		return p[:0]
	}
	s.queue = append(s.queue, outputItem{bytes: p})
	s.writable.Signal()
	p, s.spare = s.spare, nil
	return p
}

func (s *socket) Stream(source zab.Source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, outputItem{source: source})
	s.writable.Signal()
}

func (s *socket) WhileBusy(message []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busyMessage = message
}

func (s *socket) sayBusy() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busyMessage != nil && len(s.queue) == 0 && !s.closed {
		s.queue, s.backlog = append(s.queue, outputItem{bytes: bytes.Clone(s.busyMessage)}), s.backlog+len(s.busyMessage)
		s.writable.Signal()
	}
}

func (s *socket) Remote() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil {
		return ""
	}
	host, _, _ := net.SplitHostPort(s.conn.RemoteAddr().String())
	return host
}

func (s *socket) Backlog() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog
}

func (s *socket) Hold(held bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = held
	s.readable.Signal()
}

func (s *socket) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.stopDial()
	if s.conn != nil {
		_ = s.conn.SetWriteDeadline(time.Now().Add(closeLimit))
	}
	s.writable.Signal()
	s.readable.Signal()
}

// connected gives the socket its connection. It returns false if the socket has already been closed.
func (s *socket) connected(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = conn
	return !s.closed
}

// read passes each piece of input to the callback `receive`, until the connection ends.
func (s *socket) read(receive func([]byte)) error {
	in := readbuf.New(s.conn, maxRead)
	for {
		s.mu.Lock()
		for s.held && !s.closed {
			s.readable.Wait()
		}
		s.mu.Unlock()
		p, err := in.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("it closed the connection: %w", err)
		} else if err != nil {
			return err
		}
		receive(p)
	}
}

// next waits for the next item to write. The parameter `written` is the buffer of the previous
// item. Its length is subtracted from the backlog, and the buffer is kept for reuse. The method
// returns false once the socket is closed and the queue is empty.
func (s *socket) next(written []byte) (outputItem, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog -= len(written)
	if written != nil && cap(written) <= maxJoined {
		s.spare = written[:0]
	}
	for len(s.queue) == 0 {
		if s.closed {
			return outputItem{}, false
		}
		s.idle = true
		s.writable.Wait()
		s.idle = false
	}
	it := s.queue[0]
	s.queue[0] = (outputItem{})
	if len(s.queue) == 1 {
		s.queue = s.queue[:0]
	} else {
		s.queue = s.queue[1:]
	}
	return it, true
}

func (s *socket) write() error {
	for it, ok := s.next(nil); ok; it, ok = s.next(it.bytes) {
		var err error
		if it.source != nil {
			err = s.writeSource(it.source)
		} else {
			_, err = s.conn.Write(it.bytes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeSource writes everything that the source yields, and then closes the source.
func (s *socket) writeSource(source zab.Source) error {
	defer source.Close()
	var part []byte
	for {
		var err error
		if part, err = source.Next(part[:0]); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if _, failed := s.conn.Write(part); failed != nil || err != nil {
			return failed
		}
	}
}

// discard empties the queue, and closes the sources in it that were never written. The socket
// must already be closed.
func (s *socket) discard() {
	for it, ok := s.next(nil); ok; it, ok = s.next(nil) {
		if it.source != nil {
			it.source.Close()
		}
	}
}
