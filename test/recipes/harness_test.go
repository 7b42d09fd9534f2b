package recipes

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
)

const (
	patience = 3 * time.Minute
	// brief is the session timeout of a process that is meant to expire.
	brief = 2 * time.Second
	long  = time.Minute
)

func TestOnZooid(t *testing.T) { runAll(t, cluster.Zooid) }

func runAll(t *testing.T, kind cluster.Kind) {
	servers := cluster.ForTest(t, cluster.Options{Voters: kind.Times(3)})
	_, err := servers.AwaitLeader()
	check(t, err)
	t.Run("calm", func(t *testing.T) { runEach(t, servers, nil, promises) })
	t.Run("storm", func(t *testing.T) { runStorm(t, servers) })
}

// A scene is one test's part of the tree.
type scene struct {
	*testing.T
	ctx     context.Context
	servers *cluster.Cluster
	root    string
	path    string // two levels below root, neither of which exists at first
	// observer is a client that the test does no harm.
	observer *process
	storm    *storm
}

// runEach runs all at once, since they mostly wait for sessions to expire.
func runEach(t *testing.T, servers *cluster.Cluster, storm *storm, tests map[string]func(*scene)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				s := &scene{T: t, ctx: ctx, servers: servers, root: "/" + name, path: "/" + name + "/of/recipe", storm: storm}
				s.observer = s.process(long)
				test(s)
			})
		})
	}
	running.Wait()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *scene) want(err, target error) {
	s.Helper()
	if !errors.Is(err, target) {
		s.Fatalf("got %v, want %v", err, target)
	}
}

func (s *scene) until(what string, holds func() bool) {
	s.Helper()
	check(s, cluster.Await(what, holds))
}

func (s *scene) untilChildren(path string, n int) {
	s.Helper()
	s.until("the number of children", func() bool {
		names, _, err := s.observer.Children(s.ctx, path)
		return len(names) == n && (err == nil || errors.Is(err, client.ErrNoNode))
	})
}

// wantNothingLeft has less patience than the servers, which reap each minute.
func (s *scene) wantNothingLeft() {
	s.Helper()
	s.until("the removal of "+s.root, func() bool {
		exists, _, err := s.observer.Exists(s.ctx, s.root)
		return err == nil && !exists
	})
}

// background runs work, and returns a function that waits for its results.
func background[T any](work func() (T, error)) func() (T, error) {
	result := sync.OnceValues(work)
	go func() { _, _ = result() }()
	return result
}

// A process is a client whose network the test controls.
type process struct {
	*client.Client
	mu      sync.Mutex
	conn    net.Conn
	down    bool
	trigger []byte
	stayOff bool
	sent    int // requests that name a path
}

func (s *scene) process(timeout time.Duration) *process {
	p := &process{}
	var err error
	p.Client, err = client.Connect(s.ctx, s.servers.ConnectString(), client.Options{SessionTimeout: timeout, Dial: p.dial})
	check(s, err)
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

// cut is, for the servers, the death of the process.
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

// loseReply ends the connection in place of the reply to the next request that
// holds text. With stayOff, there is no other until restore.
func (p *process) loseReply(text string, stayOff bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trigger, p.stayOff = []byte(text), stayOff
}

func (p *process) requests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sent
}

type link struct {
	net.Conn
	p    *process
	deaf bool
}

func (l *link) Write(b []byte) (int, error) {
	l.p.mu.Lock()
	l.p.sent += bytes.Count(b, []byte("/of/recipe"))
	if l.p.trigger != nil && bytes.Contains(b, l.p.trigger) {
		l.deaf, l.p.trigger, l.p.down = true, nil, l.p.down || l.p.stayOff
	}
	l.p.mu.Unlock()
	return l.Conn.Write(b)
}

func (l *link) Read(b []byte) (int, error) {
	n, err := l.Conn.Read(b)
	l.p.mu.Lock()
	defer l.p.mu.Unlock()
	if l.deaf {
		return 0, errors.New("the reply was lost")
	}
	return n, err
}

// expire keeps p off the network until its session has ended.
func (s *scene) expire(p *process) {
	s.Helper()
	canary, _, err := p.Create(s.ctx, "/canary-", nil, client.Ephemeral(), client.Sequential())
	check(s, err)
	p.cut()
	check(s, s.observer.Sync(s.ctx))
	s.until("an expiry", func() bool {
		exists, _, err := s.observer.Exists(s.ctx, canary)
		return err == nil && !exists
	})
}
