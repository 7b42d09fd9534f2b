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
		zk, err := c.session.open(ctx, strings.Join(c.Addrs, ",")+c.Chroot, c.Client)
		if err != nil {
			return nil, err
		}
		return answer(ctx, zk, r)
	}
}

func (s *session) open(ctx context.Context, servers string, opts client.Options) (_ *client.Client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, client.ErrClosed
	}
	if s.client == nil || s.client.Status().State == client.Closed {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		s.client, err = client.Connect(ctx, servers, opts)
	}
	return s.client, err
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
