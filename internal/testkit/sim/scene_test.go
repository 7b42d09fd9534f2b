package sim

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/wire"
)

var plays = flag.Uint64("plays", 5, "under how many seeds to run each scenario")

// patience is how long a scenario waits for something before it fails. It is far longer than a
// simulated server's timeouts for its peers.
const patience = 30 * time.Second

// A scene is a World in which a test runs one scenario. The simulator's checks of every served
// tree and every reply stay active throughout.
type scene struct {
	*World
	t *testing.T
}

// play runs a scenario as one subtest for each of several seeds, since the seed decides the
// timing. A subtest that fails logs its trace.
func play(t *testing.T, opts Options, story func(s *scene)) {
	t.Parallel()
	for seed := range *plays {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			var trace bytes.Buffer
			defer func() {
				if r := recover(); r != nil {
					v, ok := r.(Violation)
					if !ok {
						panic(r)
					}
					t.Error(v)
				}
				if t.Failed() {
					t.Log("\n" + trace.String())
				}
			}()
			opts.Seed, opts.Trace = seed, &trace
			s := &scene{New(opts), t}
			story(s)
			s.Close()
		})
	}
}

func (s *scene) await(what string, holds func() bool) {
	s.t.Helper()
	if !s.Until(patience, holds) {
		s.t.Fatalf("at %v, still waiting until %s", s.Now(), what)
	}
}

// settle waits until there is a leader and every running server serves all committed txns. It
// returns the leader.
func (s *scene) settle() *Server {
	s.t.Helper()
	s.await("the servers converge", func() bool { return s.Converged() && s.Leader() != nil })
	return s.Leader()
}

func (s *scene) others(but ...*Server) []*Server {
	return slices.DeleteFunc(slices.Clone(s.Servers), func(v *Server) bool { return slices.Contains(but, v) })
}

// connect returns a client that is connected to the given server, with a session timeout
// longer than any scenario.
func (s *scene) connect(home *Server) *Client { return s.connectFor(home, 10*patience) }

func (s *scene) connectFor(home *Server, timeout time.Duration) *Client {
	s.t.Helper()
	c := s.NewClient(home, timeout)
	s.await("a client connects", c.Connected)
	return c
}

// awaitAnswer waits for the reply to call, and returns call. The test fails if the call is
// lost.
func (s *scene) awaitAnswer(call *Call) *Call {
	s.t.Helper()
	s.await("a call ends", call.Done)
	if !call.Answered {
		s.t.Fatalf("at %v, a call was lost", s.Now())
	}
	return call
}

// create has c create a persistent node whose data is its own path, and waits until that has
// succeeded.
func (s *scene) create(c *Client, path string) {
	s.t.Helper()
	if code := s.awaitAnswer(c.Write(Create(path, []byte(path), wire.Persistent))).Code; code != wire.OK {
		s.t.Fatalf("creating %s gave %d", path, code)
	}
}

func (s *Server) has(path string) bool { return s.Tree().Lookup([]byte(path)) != 0 }

// wantOnAll waits for the servers to converge. It then checks that the node exists on every
// running server if the argument `present` is true, and on none otherwise.
func (s *scene) wantOnAll(path string, present bool) {
	s.t.Helper()
	s.settle()
	for _, v := range s.Servers {
		if v.Running() && v.has(path) != present {
			s.t.Errorf("s%d has %s: %v", v.ID, path, !present)
		}
	}
}

// elections returns the total number of elections that the running servers have entered.
func (s *scene) elections() (n int64) {
	for _, v := range s.Servers {
		n += v.Status().Zab.Elections
	}
	return n
}

// require fails the test at once unless the condition `holds` is true.
func (s *scene) require(holds bool, format string, args ...any) {
	s.t.Helper()
	if !holds {
		s.t.Fatalf("at %v: "+format, append([]any{s.Now()}, args...)...)
	}
}

// settleThree waits for an ensemble of three to converge. It returns the leader, and then the
// two followers in order of id.
func (s *scene) settleThree() (leader, a, b *Server) {
	s.t.Helper()
	leader = s.settle()
	rest := s.others(leader)
	return leader, rest[0], rest[1]
}

// makeLeader restarts the current leader again and again, until v is elected. v must have one
// of the two highest ids, because the highest id wins among servers with equal histories.
func (s *scene) makeLeader(v *Server) {
	s.t.Helper()
	for leader := s.settle(); leader != v; leader = s.settle() {
		leader.Kill()
		s.settle()
		leader.Start()
	}
}

// awaitSuccessor waits until a server other than the given one leads, and returns that server.
func (s *scene) awaitSuccessor(old *Server) *Server {
	s.t.Helper()
	s.await("another server leads", func() bool { return s.Leader() != nil && s.Leader() != old })
	return s.Leader()
}

func (s *Server) epoch() int64 { return s.Status().Zxid.Epoch() }

// every calls f at once and then after each interval, until the returned function is called.
func (s *scene) every(interval time.Duration, f func()) (stop func()) {
	var again func()
	stopped := false
	again = func() {
		if !stopped {
			f()
			s.after(interval, again)
		}
	}
	again()
	return func() { stopped = true }
}

// keepCalling makes a client call at each interval, by running the function `next`. The
// returned function stops the calls, waits until each has been answered or lost, and returns
// them.
func (s *scene) keepCalling(interval time.Duration, next func() *Call) (stop func() []*Call) {
	var calls []*Call
	end := s.every(interval, func() { calls = append(calls, next()) })
	return func() []*Call {
		end()
		s.await("the calls end", func() bool { return !slices.ContainsFunc(calls, func(c *Call) bool { return !c.Done() }) })
		return calls
	}
}

// keepWriting sends a write at each interval, from each of the clients in turn. The returned
// function stops the writes, checks that all succeeded, and returns the latency of the
// slowest.
func (s *scene) keepWriting(interval time.Duration, clients ...*Client) (stop func() time.Duration) {
	s.create(clients[0], "/busy")
	turn := 0
	end := s.keepCalling(interval, func() *Call {
		turn++
		return clients[turn%len(clients)].Write(Set("/busy", fmt.Append(nil, turn), -1))
	})
	return func() (longest time.Duration) {
		s.t.Helper()
		for i, call := range end() {
			s.require(call.Answered && call.Code == wire.OK, "write %d was lost, or gave %d", i, call.Code)
			longest = max(longest, call.ended-call.sent)
		}
		return longest
	}
}

func persistent(path string) wire.Write { return Create(path, nil, wire.Persistent) }

func snapshotEvery(txns int) func(*config.Config, *replica.Limits) {
	return func(cfg *config.Config, _ *replica.Limits) { cfg.SnapCount = txns }
}
