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

// patience is far longer than any timeout of a simulated server.
const patience = 30 * time.Second

// A scene is a World in which a test tells one story. The checker watches it throughout.
type scene struct {
	*World
	t *testing.T
}

// play tells a story under several seeds, since a seed picks the timing.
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

// settle waits until every running server serves the whole history, and returns the leader.
func (s *scene) settle() *Server {
	s.t.Helper()
	s.await("the servers converge", func() bool { return s.Converged() && s.Leader() != nil })
	return s.Leader()
}

func (s *scene) others(but ...*Server) []*Server {
	return slices.DeleteFunc(slices.Clone(s.Servers), func(v *Server) bool { return slices.Contains(but, v) })
}

// connect returns a client of home whose session outlasts any story.
func (s *scene) connect(home *Server) *Client { return s.connectFor(home, 10*patience) }

func (s *scene) connectFor(home *Server, timeout time.Duration) *Client {
	s.t.Helper()
	c := s.NewClient(home, timeout)
	s.await("a client connects", c.Connected)
	return c
}

func (s *scene) answer(call *Call) *Call {
	s.t.Helper()
	if s.await("a call ends", call.Done); !call.Answered {
		s.t.Fatalf("at %v, a call was lost", s.Now())
	}
	return call
}

// create makes a persistent node that holds its own path.
func (s *scene) create(c *Client, path string) {
	s.t.Helper()
	if code := s.answer(c.Write(Create(path, []byte(path), wire.Persistent))).Code; code != wire.OK {
		s.t.Fatalf("creating %s gave %d", path, code)
	}
}

func (s *Server) has(path string) bool { return s.Tree().Lookup([]byte(path)) != 0 }

// wantOnAll settles, and checks that every running server has the node or that none does.
func (s *scene) wantOnAll(path string, present bool) {
	s.t.Helper()
	s.settle()
	for _, v := range s.Servers {
		if v.Running() && v.has(path) != present {
			s.t.Errorf("s%d has %s: %v", v.ID, path, !present)
		}
	}
}

// elections counts those that the running servers have entered.
func (s *scene) elections() (n int64) {
	for _, v := range s.Servers {
		n += v.Status().Zab.Elections
	}
	return n
}

// require ends the story unless something holds.
func (s *scene) require(holds bool, format string, args ...any) {
	s.t.Helper()
	if !holds {
		s.t.Fatalf("at %v: "+format, append([]any{s.Now()}, args...)...)
	}
}

// trio settles three servers, and returns the leader and the followers in order of id.
func (s *scene) trio() (leader, a, b *Server) {
	s.t.Helper()
	leader = s.settle()
	rest := s.others(leader)
	return leader, rest[0], rest[1]
}

// crown makes v the leader. It must have one of the two highest ids.
func (s *scene) crown(v *Server) {
	s.t.Helper()
	for leader := s.settle(); leader != v; leader = s.settle() {
		leader.Kill()
		s.settle()
		leader.Start()
	}
}

// succeed waits until a server other than old leads, and returns it.
func (s *scene) succeed(old *Server) *Server {
	s.t.Helper()
	s.await("another server leads", func() bool { return s.Leader() != nil && s.Leader() != old })
	return s.Leader()
}

func (s *Server) epoch() int64 { return s.Status().Zxid.Epoch() }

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

// keepCalling makes a call at each interval, until the function that it returns
// is called. That waits for the calls to end, and returns them.
func (s *scene) keepCalling(interval time.Duration, next func() *Call) (stop func() []*Call) {
	var calls []*Call
	end := s.every(interval, func() { calls = append(calls, next()) })
	return func() []*Call {
		end()
		s.await("the calls end", func() bool { return !slices.ContainsFunc(calls, func(c *Call) bool { return !c.Done() }) })
		return calls
	}
}

// keepWriting has each client write until the function that it returns is called.
// That checks that every write succeeded, and returns the longest that one took.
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
