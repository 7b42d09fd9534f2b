package client_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/zooidtest"
)

func createAll(t *testing.T, c *client.Client, paths ...string) {
	for _, path := range paths {
		_, _, err := c.Create(t.Context(), path, []byte{0xff, 0xff})
		check(t, err)
	}
}

func TestKeeperFlagsAreReadOnceAndOnlyWhenNeeded(t *testing.T) {
	var reads atomic.Int32
	c := connect(t, zooidtest.NewServer(t, "zooid.keeper=true").Addr(), tapped(func(p []byte) {
		reads.Add(int32(bytes.Count(p, []byte(wire.FeatureFlagsPath))))
	}))
	createAll(t, c, "/a", "/a/b")
	if reads.Load() != 0 {
		t.Error("ordinary calls read the flags")
	}
	_, want, err := c.Exists(t.Context(), "/a/b")
	check(t, err)
	children, _, err := c.ChildStats(t.Context(), "/a")
	if err != nil || len(children) != 1 || children[0] != (client.Child{Name: "b", Stat: want}) {
		t.Errorf("children: %v, %v", children, err)
	}
	// The server now reports the errors of a multiRead in Keeper's form.
	results, err := c.MultiRead(t.Context(), client.GetOp("/x"), client.ChildrenOp("/x"), client.GetOp("/a/b"))
	if err != nil || len(results) != 3 || !errors.Is(results[0].Err, client.ErrNoNode) || !errors.Is(results[1].Err, client.ErrNoNode) || results[2].Stat != want {
		t.Errorf("multiRead: %v, %v", results, err)
	}
	if n, err := client.DeleteAtOnce(c, t.Context(), "/a"); n != 2 || err != nil || reads.Load() != 1 {
		t.Errorf("deleted %d after %d reads of the flags: %v", n, reads.Load(), err)
	}
}

func TestKeeperFlagsThatAUserMadeAreIgnored(t *testing.T) {
	c := zooidtest.NewServer(t).Client(t)
	createAll(t, c, "/keeper", wire.FeatureFlagsPath)
	_, _, listErr := c.ChildStats(t.Context(), "/keeper")
	_, deleteErr := client.DeleteAtOnce(c, t.Context(), "/keeper")
	for _, err := range []error{listErr, deleteErr} {
		if !errors.Is(err, client.ErrUnsupported) {
			t.Error(err)
		}
	}
	// The server hangs up on an operation that it does not know, and says so with ErrUnsupported too.
	var sent atomic.Int32
	spy := connect(t, c.Status().Server, tapped(func(p []byte) { sent.Add(int32(bytes.Count(p, []byte("/zookeeper")))) }))
	if _, _, err := spy.ChildStats(t.Context(), "/zookeeper"); err == nil || sent.Load() != 0 {
		t.Errorf("%d lists were sent: %v", sent.Load(), err)
	}
}

// The test hides the flags from the client's second connection, by renaming their node in its requests.
func TestKeeperCallQueuedAcrossAReconnectIsNotSentUnannounced(t *testing.T) {
	e := zooidtest.NewServer(t, "zooid.keeper=true")
	var dials, lists atomic.Int32
	redial := make(chan struct{})
	c := connect(t, e.Addr(), client.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		later := dials.Add(1) > 1
		if later {
			<-redial
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return tap{conn, func(p []byte) {
			lists.Add(int32(bytes.Count(p, []byte("/zookeeper"))))
			if later {
				copy(p, bytes.ReplaceAll(p, []byte("_flags"), []byte("_flagz")))
			}
		}}, err
	}})
	_, _, err := c.ChildStats(t.Context(), "/zookeeper")
	check(t, err)
	e.Servers[0].Stop()
	check(t, cluster.Await("the client redials", func() bool { return dials.Load() > 1 }))
	queued := make(chan error, 1)
	c.ChildStatsAsync(t.Context(), "/zookeeper", func(_ []client.Child, _ client.Stat, err error) { queued <- err })
	e.Servers[0].Start()
	close(redial)
	if err := <-queued; !errors.Is(err, client.ErrUnsupported) || lists.Load() != 1 {
		t.Errorf("%d lists were sent: %v", lists.Load(), err)
	}
}

func TestKeeperDeleteTreeThroughAFollower(t *testing.T) {
	e := zooidtest.NewEnsemble(t, 3, "zooid.keeper=true")
	follower := e.Servers[(slices.Index(e.Servers, e.Leader())+1)%3]
	check(t, cluster.Await("the follower announces the features", func() bool {
		c := connect(t, follower.Addr(), client.Options{})
		defer c.Close()
		_, _, err := c.ChildStats(t.Context(), "/")
		return err == nil
	}))
	c := connect(t, follower.Addr(), client.Options{})
	createAll(t, c, "/a", "/a/b", "/a/b/c")
	if n, err := client.DeleteAtOnce(c, t.Context(), "/a"); n != 3 || err != nil {
		t.Errorf("deleted %d: %v", n, err)
	}
	if _, err := client.DeleteAtOnce(c, t.Context(), "/a"); !errors.Is(err, client.ErrNoNode) {
		t.Errorf("a second time: %v", err)
	}
}

func TestKeeperCountByListing(t *testing.T) {
	c := zooidtest.NewServer(t).Client(t)
	createAll(t, c, "/a", "/a/b", "/a/b/c", "/a/d", "/other")
	if n, err := client.CountByListing(c, t.Context(), "/a"); n != 4 || err != nil {
		t.Errorf("counted %d: %v", n, err)
	}
}
