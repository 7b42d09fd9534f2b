package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	clientsPerServer = 2
	// keysPerRound is the number of znodes that a round uses. Each round has its own
	// znodes, because the checker's work grows quickly with the number of calls on one
	// znode, and even more quickly with the number of unanswered calls.
	keysPerRound = 4
	// thinkTime is a client's pause between calls. It keeps the history small enough to
	// check.
	thinkTime = time.Millisecond
)

func keyName(round, n int) string { return fmt.Sprintf("/round%d-key%d", round, n) }

// A load is a set of clients, some on every server, and the history of their calls.
type load struct {
	t      *testing.T
	began  time.Time
	round  atomic.Int64
	writes map[*cluster.Server]*atomic.Int64 // the number of writes that each server has acknowledged
	stop   func()

	mu      sync.Mutex
	history []porcupine.Operation
}

func startLoad(t *testing.T, c *cluster.Cluster, seed uint64) *load {
	l := &load{t: t, began: time.Now(), writes: map[*cluster.Server]*atomic.Int64{}}
	for _, s := range c.Servers {
		l.writes[s] = new(atomic.Int64)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for id := range clientsPerServer * len(c.Servers) {
		s, random := c.Servers[id/clientsPerServer], rand.New(rand.NewPCG(seed, uint64(id)))
		verbs := []verb{write, swap}
		if readsAreLinearizable(s) {
			verbs = append(verbs, syncRead, syncRead)
		}
		clients.Go(func() { l.run(ctx, id, s, verbs, random) })
	}
	l.stop = func() {
		cancel()
		clients.Wait()
	}
	t.Cleanup(l.stop)
	return l
}

// readsAreLinearizable reports whether a sync request followed by a read is linearizable on s.
// That is not so on Apache, which answers a sync request without consulting a quorum.
func readsAreLinearizable(s *cluster.Server) bool { return s.Kind() == cluster.Zooid }

// run acts as one client until ctx ends. After any failure it reconnects to the same
// server, and resumes the same session.
func (l *load) run(ctx context.Context, id int, s *cluster.Server, verbs []verb, random *rand.Rand) {
	hello, versions, calls := rawclient.NewSession(harness.LongSession), map[string]int32{}, 0
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		conn, err := rawclient.Dial(s.Addr(), hello)
		if err != nil {
			continue
		}
		for ; ctx.Err() == nil; time.Sleep(thinkTime) {
			calls++
			key := keyName(int(l.round.Load()), random.IntN(keysPerRound))
			c := call{verbs[random.IntN(len(verbs))], key, register{fmt.Sprintf("%d.%d", id, calls), versions[key]}}
			r := l.perform(id, conn, c)
			if r.outcome == unknown {
				break
			}
			if r.outcome == done {
				versions[key] = r.version
			}
			if r.outcome == done && c.verb != syncRead {
				l.writes[s].Add(1)
			}
		}
		conn.Close()
		hello = conn.Resumption()
	}
}

// perform makes one call and records it.
func (l *load) perform(id int, conn *rawclient.Conn, c call) result {
	op := porcupine.Operation{ClientId: id, Input: c, Call: int64(time.Since(l.began))}
	r, err := send(conn, c)
	op.Output, op.Return = r, int64(time.Since(l.began))
	if err != nil {
		l.t.Errorf("client %d, %v: %v", id, c, err)
	}
	if r.outcome == unknown {
		op.Return = never
	}
	if r.outcome != unknown || c.verb != syncRead {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.history = append(l.history, op)
	}
	return r
}

// send makes one call. A closed connection or a timeout gives the outcome `unknown`, and no
// error. An error means that the server's answer is wrong, whatever faults were injected.
func send(conn *rawclient.Conn, c call) (result, error) {
	requests := map[verb][]rawclient.Request{
		write:    {rawclient.SetData(c.key, []byte(c.value), rawclient.AnyVersion)},
		swap:     {rawclient.SetData(c.key, []byte(c.value), c.version)},
		syncRead: {rawclient.Sync(), rawclient.GetData(c.key, false)},
	}[c.verb]
	replies, err := conn.Do(requests...)
	if rawclient.IsClosed(err) || errors.Is(err, os.ErrDeadlineExceeded) {
		return result{outcome: unknown}, nil
	} else if err != nil {
		return result{outcome: unknown}, err
	}
	for _, f := range replies {
		if f.Code == wire.BadVersion && c.verb == swap {
			return result{outcome: refused}, nil
		} else if f.Code != wire.OK {
			return result{outcome: unknown}, fmt.Errorf("got the %v", f)
		}
	}
	last := replies[len(replies)-1]
	if c.verb == syncRead {
		c.value = string(last.Data())
	}
	return result{done, register{c.value, last.Stat().Version}}, nil
}

// awaitProgress waits until each of the servers has acknowledged more writes.
func (l *load) awaitProgress(servers []*cluster.Server) {
	l.t.Helper()
	goals := map[*cluster.Server]int64{}
	for _, s := range servers {
		goals[s] = l.writes[s].Load() + 20
	}
	for s, goal := range goals {
		harness.Eventually(l.t, fmt.Sprintf("%v acknowledges writes", s), func() bool { return l.writes[s].Load() >= goal })
	}
}

// finish stops the clients, and then makes a call on every key through every server, so
// that a write that was lost near the end shows in the history too.
func (l *load) finish(servers []*cluster.Server, keys []string) {
	l.t.Helper()
	l.stop()
	for _, s := range servers {
		c := call{verb: write}
		if readsAreLinearizable(s) {
			c.verb = syncRead
		}
		for todo := keys; len(todo) > 0; {
			harness.Eventually(l.t, fmt.Sprintf("%v answers for %s", s, todo[0]), func() bool {
				conn, before := harness.AwaitSession(l.t, s, harness.LongSession), len(todo)
				defer conn.Close()
				for ; len(todo) > 0; todo = todo[1:] {
					c.key = todo[0]
					if l.perform(clientsPerServer*len(servers), conn.Conn, c).outcome != done {
						break
					}
				}
				return len(todo) < before
			})
		}
	}
}
