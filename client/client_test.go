package client_test

import (
	"context"
	"errors"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/test/client/suite"
	"github.com/zooid/zooid/zooidtest"
)

func TestAgainstZooid(t *testing.T) {
	suite.Run(t, func(t *testing.T, n int, config ...string) suite.Ensemble {
		e := zooidtest.NewEnsemble(t, n, config...)
		isolate := func(i int) { e.Servers[i].Isolate() }
		return suite.Ensemble{
			Addrs: strings.Split(e.Addr(), ","), Leader: func() int { return slices.Index(e.Servers, e.Leader()) },
			Stop: func(i int) { e.Servers[i].Stop() }, Rejoin: func(i int) { e.Servers[i].Rejoin() }, Isolate: isolate, Sever: isolate,
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, servers string, opts client.Options) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), servers, opts)
	check(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func TestConnectStrings(t *testing.T) {
	addr := zooidtest.NewServer(t).Addr()
	for _, good := range []string{addr + "/", " " + addr + " , " + addr + ",\r\n", addr + "/zookeeper/"} {
		_, _, err := connect(t, good, client.Options{}).Children(t.Context(), "/")
		check(t, err)
	}
	for _, bad := range []string{"", "/app", "127.0.0.1:0", "::1", addr + "//", addr + "/a//b", "tcp://" + addr} {
		if _, err := client.Connect(t.Context(), bad, client.Options{}); !errors.Is(err, client.ErrBadArguments) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

// The client creates a node, and then its server restarts. The test redirects the client's
// next two dials to another server, which lacks the node. The client must not accept that
// server, whose history is behind what the client has seen.
func TestNeverAnOlderState(t *testing.T) {
	newer, older := zooidtest.NewServer(t), zooidtest.NewServer(t)
	var dials atomic.Int32
	c := connect(t, newer.Addr(), client.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if n := dials.Add(1); n == 2 || n == 3 {
			address = older.Addr()
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}})
	_, _, err := c.Create(t.Context(), "/seen", nil)
	check(t, err)
	newer.Servers[0].Stop()
	newer.Servers[0].Start()
	_, _, err = c.Get(t.Context(), "/seen")
	check(t, err)
}

func TestReconfig(t *testing.T) {
	e := zooidtest.NewEnsemble(t, 3, "reconfigEnabled=true", "skipACL=yes")
	c := connect(t, e.Leader().Addr(), client.Options{})
	before, stat, err := c.Membership(t.Context())
	check(t, err)
	leaving := (slices.Index(e.Servers, e.Leader()) + 1) % 3
	after, _, err := c.Reconfig(t.Context(), client.MembershipChange{Remove: []int64{int64(leaving + 1)}}, client.AnyVersion)
	check(t, err)
	if strings.Count(after, "server.") != 2 {
		t.Errorf("the members are %q", after)
	}
	back := client.MembershipChange{Add: strings.Split(before, "\n")[leaving : leaving+1]}
	if _, _, err := c.Reconfig(t.Context(), back, stat.Mzxid); !errors.Is(err, client.ErrBadVersion) {
		t.Errorf("with an old version: %v", err)
	}
}

// A callback must not run on the caller's goroutine, even after Close, because the caller
// may hold a lock that the callback takes.
func TestCallbackAfterCloseIsNotRunByTheCaller(t *testing.T) {
	c := zooidtest.NewServer(t).Client(t)
	check(t, c.Close())
	for range 3 {
		returned, done := make(chan struct{}), make(chan error, 1)
		c.SyncAsync(t.Context(), func(err error) {
			select {
			case <-returned:
				done <- err
			case <-time.After(5 * time.Second):
				done <- errors.New("the call waited for its callback")
			}
		})
		close(returned)
		if err := <-done; !errors.Is(err, client.ErrClosed) {
			t.Fatal(err)
		}
	}
}

// A tap is a connection that passes the bytes of each Write to the callback `see`, which may
// modify them.
type tap struct {
	net.Conn
	see func([]byte)
}

func (c tap) Write(p []byte) (int, error) {
	c.see(p)
	return c.Conn.Write(p)
}

func tapped(see func([]byte)) client.Options {
	return client.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return tap{conn, see}, err
	}}
}

func TestRefusedWatchCostsNoOtherItsEvent(t *testing.T) {
	c := connect(t, zooidtest.NewServer(t).Addr(), tapped(func(p []byte) {
		if len(p) > 12 && wire.Op(p[11]) == wire.OpAddWatch {
			p[len(p)-1] = 7 // a mode that the server refuses
		}
	}))
	ctx := t.Context()
	_, _, _, err := c.ChildrenW(ctx, "/")
	check(t, err)
	if _, err = c.Watch(ctx, "/"); err == nil {
		t.Fatal("the watch was not refused")
	}
	_, _, events, err := c.GetW(ctx, "/")
	check(t, err)
	_, err = c.Set(ctx, "/", nil, client.AnyVersion)
	check(t, err)
	if len(events) != 1 {
		t.Error("no event came")
	}
}

func TestRepeatedIdentityIsRestoredOnce(t *testing.T) {
	e := zooidtest.NewServer(t)
	var secrets atomic.Int32
	c := connect(t, e.Addr(), tapped(func(p []byte) { secrets.Add(int32(strings.Count(string(p), "s3cret"))) }))
	for range 3 {
		check(t, c.AddAuth(t.Context(), "digest", []byte("ann:s3cret")))
	}
	e.Servers[0].Stop()
	secrets.Store(0)
	e.Servers[0].Start()
	check(t, c.Sync(t.Context()))
	if secrets.Load() != 1 {
		t.Errorf("it was sent %d times", secrets.Load())
	}
}

// The test calls Close just after a server restart. At that time, callers are blocked on the
// client's full queue, and the client has watches and a lease from Client.Lease. Every call,
// watch, lease and goroutine must end.
func TestCloseUnderLoadEndsEverything(t *testing.T) {
	e := zooidtest.NewServer(t)
	c, ctx := e.Client(t), t.Context()
	var calls sync.WaitGroup
	var answered atomic.Int32
	for range 4 {
		calls.Go(func() {
			for value := make([]byte, 64<<10); c.Status().State != client.Closed; runtime.Gosched() {
				calls.Add(2)
				c.SetAsync(ctx, "/", value, -1, func(client.Stat, error) { answered.Add(1); calls.Done() })
				c.GetWAsync(ctx, "/", func(_ []byte, _ client.Stat, events <-chan client.Event, _ error) {
					calls.Go(func() { <-events })
					calls.Done()
				})
			}
		})
	}
	held, release, err := c.Lease(ctx, c.Status().Session)
	check(t, err)
	defer release()
	check(t, cluster.Await("some are answered", func() bool { return answered.Load() > 50 }))
	e.Servers[0].Stop()
	e.Servers[0].Start()
	// Close may fail, because it can race with the end of the old connection.
	_ = c.Close()
	calls.Wait()
	<-held.Done()
	stacks := make([]byte, 1<<20)
	check(t, cluster.Await("the client's goroutines have ended", func() bool {
		return !strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "zooid/client.(*Client)")
	}))
}
