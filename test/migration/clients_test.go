//go:build interop

package migration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// sessionTimeout is long enough for a client that knows only one server to keep its
// session while that server restarts.
const sessionTimeout = 30 * time.Second

var open = zk.WorldACL(zk.PermAll)

// A client is a session of the go-zookeeper client. It owns the ephemeral znode whose path is
// in the field `mine`.
type client struct {
	*zk.Conn
	e       ensemble
	session int64
	mine    string
}

func (e ensemble) newClient(addrs []string) *client {
	e.T.Helper()
	conn, _, err := zk.Connect(addrs, sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	harness.Check(e.T, err)
	e.T.Cleanup(conn.Close)
	e.Eventually("a client connects", func() bool { return conn.State() == zk.StateHasSession })
	c := &client{conn, e, conn.SessionID(), fmt.Sprintf("/session-%x", conn.SessionID())}
	_, err = c.Create(c.mine, nil, zk.FlagEphemeral, open)
	harness.Check(e.T, err)
	return c
}

func disconnected(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer)
}

// retryWhileDisconnected repeats a call for as long as the client has no connection.
func (c *client) retryWhileDisconnected(call func() error) {
	c.e.T.Helper()
	var err error
	c.e.Eventually("a client is answered", func() bool {
		err = call()
		return !disconnected(err)
	})
	harness.Check(c.e.T, err)
}

// wantSession checks that the client still has its original session, that it can write,
// and that the session still owns its ephemeral znode.
func (c *client) wantSession() {
	c.e.T.Helper()
	c.retryWhileDisconnected(func() error {
		stat, err := c.Set(c.mine, nil, -1)
		if err == nil && (stat.EphemeralOwner != c.session || c.SessionID() != c.session) {
			err = fmt.Errorf("session %#x is now %#x, and its node belongs to %#x", c.session, c.SessionID(), stat.EphemeralOwner)
		}
		return err
	})
}

// A value of the type watched is a znode with three watches: a data watch, a child watch, and
// an exists watch on a future child. The map `watches` holds their channels, by the type of
// event that each waits for.
type watched struct {
	path    string
	watches map[zk.EventType]<-chan zk.Event
}

// watchNewNodes has each client make a node and watch it.
func watchNewNodes(clients []*client) (nodes []watched) {
	for _, c := range clients {
		var path string
		var data, children, exists <-chan zk.Event
		c.retryWhileDisconnected(func() (err error) { path, err = c.Create("/watched", nil, zk.FlagSequence, open); return err })
		c.retryWhileDisconnected(func() (err error) { _, _, data, err = c.GetW(path); return err })
		c.retryWhileDisconnected(func() (err error) { _, _, children, err = c.ChildrenW(path); return err })
		c.retryWhileDisconnected(func() (err error) { _, _, exists, err = c.ExistsW(path + "/new"); return err })
		nodes = append(nodes, watched{path, map[zk.EventType]<-chan zk.Event{
			zk.EventNodeDataChanged: data, zk.EventNodeChildrenChanged: children, zk.EventNodeCreated: exists,
		}})
	}
	return nodes
}

// change checks that none of the watches on the znodes has fired yet, and then makes the
// changes that fire all of them.
func (e ensemble) change(nodes []watched) {
	e.T.Helper()
	conn := harness.AwaitSession(e.T, e.Leader(), harness.LongSession)
	defer conn.Close()
	for _, n := range nodes {
		for _, events := range n.watches {
			if len(events) > 0 {
				e.T.Fatalf("%s has not changed, and its watch gave %+v", n.path, <-events)
			}
		}
		conn.OK(rawclient.SetData(n.path, nil, rawclient.AnyVersion), create(n.path+"/new", wire.Persistent))
	}
}

func (e ensemble) wantFired(nodes []watched) {
	e.T.Helper()
	for _, n := range nodes {
		for want, events := range n.watches {
			e.Eventually(fmt.Sprintf("%s gives %v", n.path, want), func() bool { return len(events) > 0 })
			if got := <-events; got.Type != want {
				e.T.Fatalf("%s gave %+v, want %v", n.path, got, want)
			}
		}
	}
}

// A writer keeps creating nodes, and remembers those that were acknowledged.
type writer struct {
	*client
	acked []string
	count atomic.Int64 // equals len(acked), and is safe to read from any goroutine
}

func (w *writer) run(ctx context.Context) error {
	for n := 0; ctx.Err() == nil; n++ {
		path := fmt.Sprintf("/written-%x-%d", w.session, n)
		if _, err := w.Create(path, []byte(path), 0, open); err == nil {
			w.acked = append(w.acked, path)
			w.count.Add(1)
		} else if !disconnected(err) {
			return err
		}
		time.Sleep(2 * time.Millisecond) // The pause keeps the tree small.
	}
	return nil
}

type load struct {
	writers []*writer
	stop    func()
}

func (e ensemble) startLoad(clients []*client) *load {
	ctx, cancel := context.WithCancel(e.T.Context())
	var running sync.WaitGroup
	l := &load{stop: func() {
		cancel()
		running.Wait()
	}}
	e.T.Cleanup(l.stop)
	for _, c := range clients {
		w := &writer{client: c}
		l.writers = append(l.writers, w)
		running.Go(func() {
			if err := w.run(ctx); err != nil {
				e.T.Errorf("session %#x: %v", c.session, err)
			}
		})
	}
	return l
}

func (l *load) awaitProgress() {
	for _, w := range l.writers {
		goal := w.count.Load() + 20
		w.e.Eventually(fmt.Sprintf("session %#x writes", w.session), func() bool { return w.count.Load() >= goal })
	}
}

// finish ends the load, and returns the nodes that were acknowledged.
func (l *load) finish() (written []string) {
	l.stop()
	for _, w := range l.writers {
		written = append(written, w.acked...)
	}
	return written
}

// newClients returns one client that may connect to any server, and for each server one
// client that knows only that server. Such a client has to resume its session on the
// same server after the server has been restarted as another kind.
func (e ensemble) newClients() []*client {
	clients := []*client{e.newClient(e.Addrs())}
	for _, addr := range e.Addrs() {
		clients = append(clients, e.newClient([]string{addr}))
	}
	return clients
}
