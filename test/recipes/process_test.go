package recipes

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// A process stands for one process of an application. It is a client whose network
// connection the test controls.
type process struct {
	*client.Client
	mu       sync.Mutex
	conn     net.Conn
	down     bool
	trigger  []byte
	stayDown bool
	sent     int // the number of paths under the recipe's znode that the client has sent
}

func (s *scene) process(timeout time.Duration) *process {
	p := &process{}
	var err error
	p.Client, err = client.Connect(s.ctx, s.servers.ConnectString(), client.Options{SessionTimeout: timeout, Dial: p.dial})
	harness.Check(s, err)
	s.Cleanup(func() {
		p.restore()
		p.Close()
	})
	return p
}

func (p *process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down {
		return nil, errors.New("the network is down")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	p.conn = conn
	return &link{Conn: conn, p: p}, nil
}

// cut closes the connection, and makes every dial fail until the method restore is called. To
// the servers, this looks like the death of the process.
func (p *process) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = true
	p.conn.Close()
}

func (p *process) restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = false
}

// loseReply lets the next request that contains the given text reach the server, but breaks
// the connection before the client gets the reply. If stayDown is true, the client cannot
// reconnect until the method restore is called.
func (p *process) loseReply(text string, stayDown bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trigger, p.stayDown = []byte(text), stayDown
}

func (p *process) requests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sent
}

type link struct {
	net.Conn
	p            *process
	losesReplies bool
}

func (l *link) Write(b []byte) (int, error) {
	l.p.mu.Lock()
	l.p.sent += bytes.Count(b, []byte("/of/recipe"))
	if l.p.trigger != nil && bytes.Contains(b, l.p.trigger) {
		l.losesReplies, l.p.trigger, l.p.down = true, nil, l.p.down || l.p.stayDown
	}
	l.p.mu.Unlock()
	return l.Conn.Write(b)
}

func (l *link) Read(b []byte) (int, error) {
	n, err := l.Conn.Read(b)
	l.p.mu.Lock()
	defer l.p.mu.Unlock()
	if l.losesReplies {
		return 0, errors.New("the reply was lost")
	}
	return n, err
}

// expire keeps p off the network until its session has ended.
func (s *scene) expire(p *process) {
	s.Helper()
	canary, _, err := p.Create(s.ctx, "/canary-", nil, client.Ephemeral(), client.Sequential())
	harness.Check(s, err)
	p.cut()
	harness.Check(s, s.observer.Sync(s.ctx))
	harness.Eventually(s, "an expiry", func() bool {
		exists, _, err := s.observer.Exists(s.ctx, canary)
		return err == nil && !exists
	})
}
