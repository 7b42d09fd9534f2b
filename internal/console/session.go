package console

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/zooid/zooid/client"
)

// A session is the console's ZooKeeper session. It is opened only when an API request first
// needs it, so that the console can start even while the ensemble has no quorum.
type session struct {
	mu     sync.Mutex
	client *client.Client
	closed bool
}

func (c *console) withClient(answer func(context.Context, *client.Client, *http.Request) (any, error)) route {
	return func(ctx context.Context, r *http.Request) (any, error) {
		zk, err := c.connect(ctx)
		if err != nil {
			return nil, err
		}
		return answer(ctx, zk, r)
	}
}

// connect returns the console's client, and opens a session if there is none. It does not
// hold the mutex while it connects, so that each request waits only until its own deadline.
func (c *console) connect(ctx context.Context) (*client.Client, error) {
	if zk, err := c.session.adopt(nil); zk != nil || err != nil {
		return zk, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	fresh, err := client.Connect(ctx, strings.Join(c.Addrs, ",")+c.Chroot, c.Client)
	if err != nil {
		return nil, err
	}
	zk, err := c.session.adopt(fresh)
	if zk != fresh {
		fresh.Close()
	}
	return zk, err
}

// adopt returns the session's client. If it has none that is open, it takes fresh, which may be nil.
func (s *session) adopt(fresh *client.Client) (*client.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, client.ErrClosed
	}
	if s.client == nil || s.client.Status().State == client.Closed {
		s.client = fresh
	}
	return s.client, nil
}

// id returns the session's id, or 0 if there is no session.
func (s *session) id() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		return 0
	}
	return s.client.Status().Session
}

func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.client != nil {
		s.client.Close()
	}
}
