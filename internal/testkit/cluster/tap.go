package cluster

import (
	"bytes"
	"io"
	"sync"
)

// maxTapped limits what a Tap keeps of one connection.
const maxTapped = 16 << 20

// A Tap keeps what a server is sent on quorum connections, whoever dialled.
type Tap struct {
	mu      sync.Mutex
	streams [][]byte
}

// Tap begins to record the quorum connections that s makes or takes from now on.
func (n *Network) Tap(s *Server) *Tap {
	tap := &Tap{}
	for p, r := range n.routes {
		if p.to == s {
			r.tap.Store(tap)
		}
	}
	return tap
}

// Streams returns the bytes so far, for each connection.
func (t *Tap) Streams() [][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	var streams [][]byte
	for _, s := range t.streams {
		streams = append(streams, bytes.Clone(s))
	}
	return streams
}

// watch returns a reader of sender that fills a new stream, unless t is nil.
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
