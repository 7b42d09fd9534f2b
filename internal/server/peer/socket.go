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
	// maxJoined is the size up to which queued output is joined into one write.
	maxJoined = 1 << 20
	// A little output on a link that was quiet is written at once, which saves waking
	// the writer. On a busy link, the writer joins many turns' output.
	little, quiet = 8 << 10, 150 * time.Microsecond
	// lastWords is how long a closed socket may take to send what is queued.
	lastWords = 200 * time.Millisecond
)

// An item is bytes to send, or a source of them.
type item struct {
	bytes  []byte
	source zab.Source
}

// A socket is a zab.Socket, with one goroutine to read and one to write.
type socket struct {
	mu           sync.Mutex
	writable     sync.Cond // there is output, or the socket is closed
	readable     sync.Cond // it is not held, or it is closed
	conn         net.Conn  // nil while dialling
	stopDial     func()
	queue        []item
	spare, busy  []byte
	backlog      int
	held, closed bool
	// idle means that the writer waits for output.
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
	if s.idle && len(s.queue) == 0 && len(p) <= little && now.Sub(s.lastSend) > quiet {
		p = p[:copy(p, p[tcp.TryWrite(s.conn, p):])]
	}
	if s.lastSend = now; len(p) == 0 {
		return p
	}
	s.backlog += len(p)
	if n := len(s.queue) - 1; n >= 0 && s.queue[n].source == nil && len(s.queue[n].bytes)+len(p) <= maxJoined {
		s.queue[n].bytes = append(s.queue[n].bytes, p...)
		return p[:0]
	}
	s.queue = append(s.queue, item{bytes: p})
	s.writable.Signal()
	p, s.spare = s.spare, nil
	return p
}

func (s *socket) Stream(source zab.Source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, item{source: source})
	s.writable.Signal()
}

func (s *socket) WhileBusy(message []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy = message
}

func (s *socket) sayBusy() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy != nil && len(s.queue) == 0 && !s.closed {
		s.queue, s.backlog = append(s.queue, item{bytes: bytes.Clone(s.busy)}), s.backlog+len(s.busy)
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
		_ = s.conn.SetWriteDeadline(time.Now().Add(lastWords))
	}
	s.writable.Signal()
	s.readable.Signal()
}

// connected reports whether the socket is still wanted.
func (s *socket) connected(conn net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = conn
	return !s.closed
}

// read gives input to receive until the connection ends.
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

// next waits for output. It fails once the socket is closed and has none.
func (s *socket) next(written []byte) (item, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backlog -= len(written); written != nil && cap(written) <= maxJoined {
		s.spare = written[:0]
	}
	for len(s.queue) == 0 {
		if s.closed {
			return item{}, false
		}
		s.idle = true
		s.writable.Wait()
		s.idle = false
	}
	it := s.queue[0]
	if s.queue[0] = (item{}); len(s.queue) == 1 {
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
			err = s.pour(it.source)
		} else {
			_, err = s.conn.Write(it.bytes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *socket) pour(source zab.Source) error {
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

// discard closes the sources that were never reached. The socket is closed.
func (s *socket) discard() {
	for it, ok := s.next(nil); ok; it, ok = s.next(nil) {
		if it.source != nil {
			it.source.Close()
		}
	}
}
