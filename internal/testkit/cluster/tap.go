package cluster

import (
	"bytes"
	"io"
	"sync"
)

// maxTapped is the number of bytes after which a Tap stops recording a connection.
const maxTapped = 16 << 20

// A Tap records the bytes that one server receives on its quorum connections, whichever
// side opened them.
type Tap struct {
	mu      sync.Mutex
	streams [][]byte
}

// Tap starts to record what s receives on quorum connections. Connections that are
// already open are not recorded.
func (n *Network) Tap(s *Server) *Tap {
	tap := &Tap{}
	for p, r := range n.routes {
		if p.to == s {
			r.tap.Store(tap)
		}
	}
	return tap
}

// Streams returns a copy of the bytes recorded so far, with one slice for each
// connection.
func (t *Tap) Streams() [][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	var streams [][]byte
	for _, s := range t.streams {
		streams = append(streams, bytes.Clone(s))
	}
	return streams
}

// watch wraps the reader `sender` in a reader that records the bytes as a new stream. If t is
// nil, it returns `sender` unwrapped.
func (t *Tap) watch(sender io.Reader) io.Reader {
	if t == nil {
		return sender
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams = append(t.streams, nil)
	return io.TeeReader(sender, tapStream{t, len(t.streams) - 1})
}

type tapStream struct {
	*Tap
	index int
}

func (s tapStream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.streams[s.index]) < maxTapped {
		s.streams[s.index] = append(s.streams[s.index], p...)
	}
	return len(p), nil
}
