//go:build interop

package migration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestRollingMoveToZooidAndBackUnderLoad(t *testing.T) {
	t.Parallel()
	e := start(t, cluster.Options{Voters: apache.Times(3), Settings: map[string]string{"snapCount": "2000"}})
	// Use separate clients for writing and for watching. go-zookeeper restores its watches as of
	// the zxid of its newest reply. If a write were answered before the watches were restored,
	// that zxid would be too high, and the watches would miss a change.
	writers, watchers := e.newClients(), e.newClients()
	locks := e.contend(writers, watchers)
	lasting := watchNewNodes(watchers)
	load := e.startLoad(writers)
	clients := slices.Concat(writers, watchers)

	for _, kind := range []cluster.Kind{zooid, apache} {
		leader := e.Leader()
		for _, s := range append(e.VotersBut(leader), leader) {
			t.Logf("%v becomes %s, under %v", s, kind, e.Leader())
			missed, kept := watchNewNodes(watchers), watchNewNodes(watchers)
			load.awaitProgress()
			harness.Check(t, s.Stop())
			e.Eventually("the others serve", func() bool { return slices.ContainsFunc(e.VotersBut(s), (*cluster.Server).Leads) })
			e.change(missed)
			e.startAs(s, kind)
			e.wantFired(missed)
			e.change(kept)
			e.wantFired(kept)

			clients = append(clients, e.newClient([]string{s.Addr()}))
			for _, c := range clients {
				c.wantSession()
			}
			for _, l := range locks {
				if len(l.passed) > 0 {
					t.Fatalf("a waiter stopped waiting for a lock that is held: %v", <-l.passed)
				}
			}
		}
	}

	load.awaitProgress()
	e.change(lasting)
	e.wantFired(lasting)
	for _, l := range locks {
		harness.Check(t, l.Unlock())
		e.Eventually("the lock passes to its waiter", func() bool { return len(l.passed) > 0 })
		harness.Check(t, <-l.passed)
	}
	written := load.finish()
	t.Logf("%d writes were acknowledged", len(written))
	e.wantOneTree(e.Servers, written...)
}

// A contendedLock is a lock that one client holds while another client waits for it. The
// channel `passed` receives the result of the waiting client's Lock call.
type contendedLock struct {
	*zk.Lock
	passed chan error
}

// contend has each client in `holders` acquire its own lock, and has a client from `waiters`
// wait for that lock. It counts the servers' watches to learn when all those clients are
// waiting, so no other watch may be set yet.
func (e ensemble) contend(holders, waiters []*client) (locks []contendedLock) {
	e.T.Helper()
	for i, holder := range holders {
		path, waiter := fmt.Sprint("/lock", i), waiters[(i+1)%len(waiters)]
		l := contendedLock{zk.NewLock(holder.Conn, path, open), make(chan error, 1)}
		harness.Check(e.T, l.Lock.Lock())
		go func() { l.passed <- zk.NewLock(waiter.Conn, path, open).Lock() }()
		locks = append(locks, l)
	}
	e.Eventually("every waiter watches its lock", func() bool {
		var watches int64
		for _, s := range e.Servers {
			watches += e.metric(s, "zk_watch_count")
		}
		return watches == int64(len(locks))
	})
	return locks
}
