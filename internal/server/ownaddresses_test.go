package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/tools/probe"
)

// A lab runs servers in this process, and maps their configured addresses to free loopback ports.
type lab struct {
	t *testing.T
	// bound maps each configured address to the real address of its listener.
	bound sync.Map
}

// A labServer is one server of a lab. Server N has the configured client address 127.0.0.1:N00.
type labServer struct {
	// absent holds an address prefix, as a string. Binding fails for every address that starts
	// with it. With an empty prefix, no bind fails.
	absent atomic.Value
	// refused counts the binds that have failed because their address starts with the prefix in
	// the field `absent`.
	refused atomic.Int64
	// turn holds the function that the server passed to Host.Started. That function runs its
	// argument in the server's event loop.
	turn atomic.Value
}

func (l *lab) start(id int, absent, settings string) *labServer {
	dir := l.t.TempDir()
	file := filepath.Join(dir, "zoo.cfg")
	text := fmt.Sprintf("dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d00\ninitLimit=10\nsyncLimit=5\nadmin.enableServer=false\n%s", dir, id, settings)
	l.must(errors.Join(os.WriteFile(file, []byte(text), 0o600), os.WriteFile(filepath.Join(dir, "myid"), fmt.Appendln(nil, id), 0o600)))
	report, err := config.Load(config.Sources{File: file})
	l.must(err)
	s := new(labServer)
	s.absent.Store(absent)
	host := Host{
		FS: vfs.OS(),
		Listen: func(network, address string) (net.Listener, error) {
			if absent := s.absent.Load().(string); absent != "" && strings.HasPrefix(address, absent) {
				s.refused.Add(1)
				return nil, fmt.Errorf("listen tcp %s: %w", address, syscall.EADDRNOTAVAIL)
			}
			listener, err := net.Listen(network, "127.0.0.1:0")
			if err == nil {
				l.bound.Store(address, listener.Addr().String())
			}
			return listener, err
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if actual, ok := l.bound.Load(address); ok {
				return new(net.Dialer).DialContext(ctx, network, actual.(string))
			}
			return nil, syscall.ECONNREFUSED
		},
	}
	ended := make(chan error, 1)
	go func() {
		srv := host.newServer(report.Config)
		ended <- srv.run(l.t.Context(), slog.New(slog.NewTextHandler(l.t.Output(), nil)), func() {
			s.turn.Store((&Running{server: srv}).Turn)
		})
	}()
	l.t.Cleanup(func() { l.must(<-ended) })
	return s
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (s *labServer) serves() (serving bool) {
	if turn, started := s.turn.Load().(func(func(*replica.Replica))); started {
		turn(func(r *replica.Replica) { _, serving = r.Tree() })
	}
	return serving
}

// awaitRetries waits until s has failed to bind n times, which is long enough for an election.
// It returns early if s starts serving.
func (l *lab) awaitRetries(s *labServer, n int64) {
	l.t.Helper()
	l.must(cluster.Await("it tries to bind again", func() bool { return s.refused.Load() >= n || s.serves() }))
}

const twoVoters = "server.1=one:101:102\nserver.2=two:201:202\n"

func TestServerThatCannotBindItsLineDoesNotVote(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		id      int
		absent  string
		retries int64
	}{{1, "one:", 6}, {2, "two:", 6}, {1, "one:101", 4}, {2, "two:201", 4}, {2, "two:202", 4}} {
		t.Run(tc.absent, func(t *testing.T) {
			t.Parallel()
			l := &lab{t: t}
			other, s := l.start(3-tc.id, "", twoVoters), l.start(tc.id, tc.absent, twoVoters)
			l.awaitRetries(s, tc.retries)
			if s.serves() || other.serves() {
				t.Fatal("its vote made a quorum")
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			addr, _ := l.bound.Load(fmt.Sprintf("127.0.0.1:%d00", tc.id))
			answer, err := probe.Word(ctx, addr.(string), "zrdy", nil)
			l.must(err)
			if !strings.HasPrefix(answer, "not ready: ") || !strings.Contains(answer, tc.absent) {
				t.Errorf("it says %q", answer)
			}
			s.absent.Store("")
			l.must(cluster.Await("both serve", func() bool { return s.serves() && other.serves() }))
		})
	}
}

func TestOnlyVoterThatCannotBindItsLineDoesNotLead(t *testing.T) {
	t.Parallel()
	l := &lab{t: t}
	s := l.start(1, "one:", "standaloneEnabled=false\nserver.1=one:101:102\n")
	l.awaitRetries(s, 6)
	if s.serves() {
		t.Fatal("it leads")
	}
	s.absent.Store("")
	l.must(cluster.Await("it serves", s.serves))
}

func TestOneOfSeveralAddressesIsEnoughToVote(t *testing.T) {
	t.Parallel()
	const lines = "multiAddress.enabled=true\nserver.1=one:101:102\nserver.2=down:201:202|two:201:202\n"
	l := &lab{t: t}
	l.start(1, "", lines)
	l.must(cluster.Await("it serves", l.start(2, "down:", lines).serves))
}
