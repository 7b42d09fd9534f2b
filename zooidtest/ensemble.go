// Package zooidtest runs real ZooKeeper servers inside a test's own process, on
// the loopback interface. It needs no Java, container or other program.
//
// The servers do not fsync and have no admin port. They allow TTL nodes and session timeouts
// from 300 ms to 10 minutes, and they delete empty containers every 50 ms. Each constructor
// accepts extra lines of zoo.cfg, such as "enforceQuota=true", and switches, such as
// "-Djute.maxbuffer=4096". These override the defaults. A lone server also takes its port and
// its directory from them. For several servers, to set those is an error.
//
// A [Proxy] cuts one client off, or drops the reply to one of its writes.
//
// A method that cannot do its work within 30 s fails the test, or panics if the Ensemble
// came from [Start]. All methods are safe for concurrent use.
package zooidtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/core/replica"
)

const (
	waitTimeout = 30 * time.Second
	// maxServers is the highest server id that ZooKeeper allows when TTL nodes are enabled.
	maxServers = 254
)

var errClosed = errors.New("the ensemble is closed")

// An Ensemble is one standalone server, or several that replicate.
type Ensemble struct {
	// Servers are in the order of their ids, which start at 1.
	Servers []*Server

	dir   string
	links links
	fail  func(error)

	mu      sync.Mutex
	closed  bool
	proxies []*Proxy
}

// NewServer starts a standalone server that ends with the test.
func NewServer(t testing.TB, config ...string) *Ensemble {
	t.Helper()
	return NewEnsemble(t, 1, config...)
}

// NewEnsemble starts n servers, and returns when all of them serve clients. They are stopped
// when the test ends. Their warnings go to the test's log.
func NewEnsemble(t testing.TB, n int, config ...string) *Ensemble {
	t.Helper()
	e, err := start(n, config, slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	if err != nil {
		t.Fatal(err)
	}
	e.fail = func(err error) { t.Fatal(err) }
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// Start starts n servers where there is no testing.TB, as in an example or a TestMain. It
// returns when all of them serve clients. The caller must call Close.
func Start(n int, config ...string) (*Ensemble, error) { return start(n, config, slog.DiscardHandler) }

func start(n int, config []string, log slog.Handler) (*Ensemble, error) {
	if n < 1 || n > maxServers {
		return nil, fmt.Errorf("zooidtest: an ensemble has from 1 to %d servers, not %d", maxServers, n)
	}
	dir, err := os.MkdirTemp("", "zooidtest-")
	if err != nil {
		return nil, fmt.Errorf("zooidtest: %w", err)
	}
	e := &Ensemble{dir: dir, fail: func(err error) { panic(err) }}
	e.links.cut, e.links.open = map[*Server]bool{}, map[*link]struct{}{}
	if err := e.launch(n, config, slog.New(log)); err != nil {
		return nil, errors.Join(fmt.Errorf("zooidtest: %w", err), e.Close())
	}
	return e, nil
}

func (e *Ensemble) launch(n int, config []string, log *slog.Logger) error {
	for id := 1; id <= n; id++ {
		s := &Server{ensemble: e, id: id, disk: newDisk(), log: log.With("server", id)}
		e.Servers = append(e.Servers, s)
		if err := s.openPorts(n > 1); err != nil {
			return err
		}
	}
	for _, s := range e.Servers {
		if err := s.configure(config); err != nil {
			return err
		}
		if err := s.start(); err != nil {
			return err
		}
	}
	return await("not every server serves", func() bool {
		return !slices.ContainsFunc(e.Servers, func(s *Server) bool { return !s.ask(serves) })
	})
}

func serves(r *replica.Replica) bool {
	_, serving := r.Tree()
	return serving
}

// Close stops the servers and the proxies for good, frees their ports and deletes their data.
func (e *Ensemble) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	for _, p := range e.proxies {
		p.close()
	}
	var errs []error
	for _, s := range e.Servers {
		errs = append(errs, s.close())
	}
	return errors.Join(append(errs, os.RemoveAll(e.dir))...)
}

// Addr returns a connect string that lists every server.
func (e *Ensemble) Addr() string {
	var addrs []string
	for _, s := range e.Servers {
		addrs = append(addrs, s.Addr())
	}
	return strings.Join(addrs, ",")
}

// Client returns a client with a session of its own, which ends with the test.
func (e *Ensemble) Client(t testing.TB) *client.Client {
	t.Helper()
	return connectForTest(t, e.Addr())
}

func connectForTest(t testing.TB, addr string) *client.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	c, err := client.Connect(ctx, addr, client.Options{})
	if err != nil {
		t.Fatalf("zooidtest: %v", err)
	}
	// Close fails if the test has stopped the servers, and that should not fail the test.
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Leader waits until a server leads a quorum, and returns that server. It ignores servers
// that Isolate has cut off. A standalone server counts as the leader.
func (e *Ensemble) Leader() *Server {
	var leader *Server
	e.must(await("there is no leader; is a majority running and joined?", func() bool {
		leader = e.leader()
		return leader != nil
	}))
	return leader
}

func (e *Ensemble) leader() *Server {
	for _, s := range e.Servers {
		if !e.links.isolated(s) && s.ask((*replica.Replica).Leads) {
			return s
		}
	}
	return nil
}

// Expire ends a session as if it had timed out. When Expire returns, the session's ephemeral
// nodes are gone from every server that follows the leader. The session's client learns of
// the expiry when it reconnects. Expiring a session that has already ended is not an error.
func (e *Ensemble) Expire(session int64) {
	expire := func(r *replica.Replica) bool { return r.Expire(session) }
	e.must(await(fmt.Sprintf("session %#x has not expired; is a majority running and joined?", session), func() bool {
		if leader := e.leader(); leader == nil || !leader.ask(expire) {
			return false
		}
		return !slices.ContainsFunc(e.Servers, func(s *Server) bool {
			return !e.links.isolated(s) && s.ask(func(r *replica.Replica) bool { return serves(r) && !expire(r) })
		})
	}))
}

func (e *Ensemble) must(err error) {
	if err != nil {
		e.fail(fmt.Errorf("zooidtest: %w", err))
	}
}

func await(complaint string, done func() bool) error {
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v, %s", waitTimeout, complaint)
		}
	}
	return nil
}
