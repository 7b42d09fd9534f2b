package cluster

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// A Ledger keeps creating znodes through every server while a test injects failures. It
// remembers each create that was acknowledged, so that Audit can check that none was
// lost.
type Ledger struct {
	t       testing.TB
	writers []*ledgerWriter
	stopped atomic.Bool
	wg      sync.WaitGroup
}

type ledgerWriter struct {
	server *Server
	// The channel `pace` limits the rate of writes: the writer waits for one tick before each
	// batch. If the channel is nil, there is no limit.
	pace  <-chan time.Time
	sent  int
	acked map[string]int64 // the zxid of each acknowledged create, by path
	count atomic.Int64     // equals len(acked), and is safe to read from any goroutine
}

// StartLedger starts one writer for each server. Each writer sends a batch of creates
// once in every interval, or as fast as it can if the interval is zero.
func StartLedger(t testing.TB, c *Cluster, interval time.Duration) *Ledger {
	l := &Ledger{t: t}
	for _, s := range c.Servers {
		w := &ledgerWriter{server: s, pace: time.Tick(interval), acked: map[string]int64{}}
		l.writers = append(l.writers, w)
		l.wg.Go(func() {
			if err := w.run(&l.stopped); err != nil {
				t.Errorf("the writer on server %d: %v", s.ID, err)
			}
		})
	}
	t.Cleanup(l.Stop)
	return l
}

// Stop stops the writers, and waits until they have ended.
func (l *Ledger) Stop() {
	l.stopped.Store(true)
	l.wg.Wait()
}

// run writes until the flag `stopped` is set. It resumes the same session after every
// disconnection, and returns an error if that session has expired.
func (w *ledgerWriter) run(stopped *atomic.Bool) error {
	hello := rawclient.NewSession(2 * time.Minute)
	for ; !stopped.Load(); time.Sleep(10 * time.Millisecond) {
		conn, err := rawclient.Dial(w.server.Addr(), hello)
		if errors.Is(err, rawclient.ErrExpired) {
			return err
		}
		if err != nil {
			continue
		}
		for err == nil && !stopped.Load() {
			err = w.writeBatch(conn)
		}
		conn.Close()
		if err != nil && !rawclient.IsClosed(err) {
			return err
		}
		hello = conn.Resumption()
	}
	return nil
}

func (w *ledgerWriter) writeBatch(conn *rawclient.Conn) error {
	if w.pace != nil {
		<-w.pace
	}
	var batch []rawclient.Request
	for range 20 {
		w.sent++
		path := fmt.Sprintf("/w%d-%d", w.server.ID, w.sent)
		batch = append(batch, rawclient.Create(path, []byte(path), wire.Persistent))
	}
	replies, err := conn.Do(batch...)
	for _, f := range replies {
		if f.Code != wire.OK {
			return fmt.Errorf("a create got %v", f)
		}
		w.acked[f.Path()] = f.Zxid
		w.count.Add(1)
	}
	return err
}

// AwaitProgress waits until each of the servers has acknowledged more writes.
func (l *Ledger) AwaitProgress(servers ...*Server) {
	l.t.Helper()
	for _, s := range servers {
		w := l.writers[s.ID-1]
		goal := w.count.Load() + 60
		if err := Await(fmt.Sprintf("%v acknowledges writes", s), func() bool { return w.count.Load() >= goal }); err != nil {
			l.t.Fatal(err)
		}
	}
}

// Audit fails the test unless the tree has every acknowledged znode, with its data and
// its zxid. The tree must have been read after Stop.
func (l *Ledger) Audit(nodes Tree) {
	l.t.Helper()
	for _, w := range l.writers {
		for path, zxid := range w.acked {
			if n := nodes[path]; n.Data != path || n.Stat.Czxid != zxid {
				l.t.Fatalf("%s was acknowledged at %#x, and now has %v", path, zxid, n)
			}
		}
	}
}
