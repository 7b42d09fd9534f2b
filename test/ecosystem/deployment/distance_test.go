//go:build ecosystem && linux

package deployment

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
	"github.com/zooid/zooid/internal/tools/probe"
)

// A site is a server with default timeouts, on a host of its own.
type site struct {
	*host
	serve   []string
	process *daemon
}

// A distantEnsemble is three servers with a delay between them. The field `created` counts the
// znodes /n0, /n1 and so on that the ensemble has acknowledged.
type distantEnsemble struct {
	t       *testing.T
	sites   []*site
	created int
}

// This test only logs the latencies that it measures. Its assertions are limited to what
// is true on a machine of any speed.
func TestEnsembleWithDelayBetweenItsServers(t *testing.T) {
	requireRootAndTime(t)
	for _, delay := range []time.Duration{time.Millisecond, 30 * time.Millisecond} {
		t.Run(delay.String(), func(t *testing.T) {
			e := startDistant(t, delay)
			leader, follower := e.roles()
			onLeader, onFollower := leader.connect(), follower.connect()
			read := func() { e.succeed(onFollower, rawclient.GetData("/", false)) }
			leaders, followers := median(100, timed(func() { e.create(onLeader) })), median(100, timed(func() { e.create(onFollower) }))
			t.Logf("median of 100: read %v, write on the leader %v, write on a follower %v", median(100, timed(read)), leaders, followers)
			if leaders < 2*delay || followers < 4*delay {
				t.Error("a write was acknowledged before a quorum could have had it")
			}

			for _, fault := range []struct {
				name  string
				cause func(*site) (repair func())
			}{{"stopped", signalled(syscall.SIGTERM)}, {"killed", signalled(syscall.SIGKILL)}, {"cut off", cutOff}} {
				t.Logf("median of 5: the leader is %s, and the longest write takes %v", fault.name, median(5, func() time.Duration { return e.failOver(fault.cause) }))
			}
			e.roles()
			for _, s := range e.sites {
				conn := s.connect()
				e.succeed(conn, rawclient.Sync())
				for n := range e.created {
					e.succeed(conn, rawclient.GetData(fmt.Sprint("/n", n), false))
				}
			}
		})
	}
}

func startDistant(t *testing.T, delay time.Duration) *distantEnsemble {
	e := &distantEnsemble{t: t}
	for i, h := range newNetwork(t, 3, delay) {
		dir := t.TempDir()
		harness.WriteFile(t, dir+"/myid", fmt.Sprint(i+1))
		cfg := harness.WriteFile(t, dir+"/zoo.cfg", "dataDir="+dir+"\ntickTime=2000\ninitLimit=10\nsyncLimit=5\nclientPort=2181\n"+
			"server.1=10.0.0.1:2888:3888\nserver.2=10.0.0.2:2888:3888\nserver.3=10.0.0.3:2888:3888\n")
		s := &site{host: h, serve: []string{cluster.WorkingTree(t), "serve", cfg}}
		s.process, e.sites = h.start(s.serve...), append(e.sites, s)
	}
	return e
}

// roles waits until all three serve, and returns the leader and a follower.
func (e *distantEnsemble) roles() (leader, follower *site) {
	e.t.Helper()
	harness.Eventually(e.t, "all servers serve", func() bool {
		var leaders, followers []*site
		for _, s := range e.sites {
			var answer string
			_ = s.do(func() (err error) { // On an error the answer is empty, so the server counts as not serving.
				answer, err = probe.Word(e.t.Context(), "127.0.0.1:2181", "srvr", nil)
				return err
			})
			if strings.Contains(answer, "Mode: leader") {
				leaders = append(leaders, s)
			} else if strings.Contains(answer, "Mode: follower") {
				followers = append(followers, s)
			}
		}
		if len(leaders) != 1 || len(followers) != 2 {
			return false
		}
		leader, follower = leaders[0], followers[0]
		return true
	})
	return leader, follower
}

// connect opens a session from the server's own host, so that no network delay lies
// between the client and the server.
func (s *site) connect() (conn *rawclient.Conn) {
	s.t.Helper()
	harness.Check(s.t, s.do(func() (err error) {
		conn, err = rawclient.Dial("127.0.0.1:2181", rawclient.NewSession(40*time.Second))
		return err
	}))
	s.t.Cleanup(conn.Close)
	return conn
}

func (e *distantEnsemble) succeed(conn *rawclient.Conn, request rawclient.Request) {
	e.t.Helper()
	_, err := cluster.Succeed(conn, request)
	harness.Check(e.t, err)
}

func (e *distantEnsemble) create(conn *rawclient.Conn) {
	e.t.Helper()
	e.succeed(conn, rawclient.Create(fmt.Sprint("/n", e.created), make([]byte, 1024), wire.Persistent))
	e.created++
}

// failOver applies a fault to the leader, and writes through a follower until a write
// commits in a new epoch. The connection to the follower must stay open throughout. It
// returns the time that the slowest write took.
func (e *distantEnsemble) failOver(cause func(*site) (repair func())) (longest time.Duration) {
	leader, follower := e.roles()
	conn := follower.connect()
	e.create(conn)
	epoch := conn.LastZxid >> 32
	defer cause(leader)()
	for conn.LastZxid>>32 == epoch {
		longest = max(longest, timed(func() { e.create(conn) })())
	}
	return longest
}

func signalled(signal syscall.Signal) func(*site) func() {
	return func(s *site) func() {
		harness.Check(s.t, s.process.Process.Signal(signal))
		return func() {
			<-s.process.ended
			s.process = s.start(s.serve...)
		}
	}
}

func cutOff(s *site) func() {
	s.cutOff.Store(true)
	return func() { s.cutOff.Store(false) }
}

func timed(f func()) func() time.Duration {
	return func() time.Duration {
		began := time.Now()
		f()
		return time.Since(began)
	}
}

func median(runs int, measure func() time.Duration) time.Duration {
	times := make([]time.Duration, runs)
	for i := range times {
		times[i] = measure()
	}
	slices.Sort(times)
	return times[runs/2].Round(10 * time.Microsecond)
}
