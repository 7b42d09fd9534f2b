package zooidtest_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/zooidtest"
)

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestDropReplyOnEachMember(t *testing.T) {
	e := zooidtest.NewEnsemble(t, 3)
	for i, s := range e.Servers {
		p, ctx, path := e.NewProxy(s), t.Context(), fmt.Sprint("/n", i)
		c := p.Client(t)
		session := c.Status().Session
		for j, write := range []func() error{
			func() error { _, _, err := c.Create(ctx, path, nil); return err },
			func() error { _, err := c.Set(ctx, path, nil, 0); return err },
			func() error { _, _, err := c.Create(ctx, path+"/a", nil); return err },
			func() error { return c.Delete(ctx, path+"/a", 0) },
			func() error { _, err := c.Multi(ctx, client.CheckOp("/", -1), client.SetOp(path, nil, 1)); return err },
			func() error {
				_, err := c.SetACL(ctx, path, []client.ACL{{Scheme: "world", ID: "anyone", Perms: client.PermRead}}, 0)
				return err
			},
		} {
			dropped := p.DropReply(path)
			if err := write(); !errors.Is(err, client.ErrOutcomeUnknown) || !isClosed(dropped) {
				t.Fatalf("write %d on server %d: %v", j, i+1, err)
			}
		}
		_, stat, err := c.Get(ctx, path)
		check(t, err)
		if stat.Version != 2 || stat.Cversion != 2 || stat.Aversion != 1 || c.Status().Session != session {
			t.Errorf("server %d: the node has %+v, and the client %+v", i+1, stat, c.Status())
		}
	}
}

func TestDropReplyWaitsForAWriteThatTakesEffect(t *testing.T) {
	e, ctx := zooidtest.NewServer(t), t.Context()
	p := e.NewProxy()
	c := p.Client(t)
	create(t, c, "/a")
	dropped := p.DropReply("/a")
	create(t, c, "/ab")
	create(t, e.Client(t), "/a/other")
	if _, err := c.Set(ctx, "/a", nil, 7); !errors.Is(err, client.ErrBadVersion) {
		t.Errorf("a refused write: %v", err)
	}
	if _, err := c.Multi(ctx, client.SetOp("/a", nil, 0), client.CheckOp("/none", 0)); !errors.Is(err, client.ErrNoNode) {
		t.Errorf("a refused multi: %v", err)
	}
	if !exists(t, c, "/a") || isClosed(dropped) {
		t.Fatal("the wrong reply was dropped")
	}
	// The calls that were made before the chosen write still get their replies.
	earlier := make(chan error, 100)
	for range cap(earlier) {
		c.SetAsync(ctx, "/ab", nil, -1, func(_ client.Stat, err error) { earlier <- err })
	}
	if _, err := c.Set(ctx, "/a", nil, 0); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("the chosen write: %v", err)
	}
	for range cap(earlier) {
		check(t, <-earlier)
	}
}

func TestDropReplySparesPingsAndLeases(t *testing.T) {
	e, ctx := zooidtest.NewServer(t, "maxSessionTimeout=6000"), t.Context()
	p := e.NewProxy()
	c, witness := p.Client(t), e.Client(t)
	dropped := p.DropReply("/")
	_, release, err := c.Lease(ctx, c.Status().Session)
	check(t, err)
	defer release()
	// Each renewal of the lease takes a zxid, and pings are as frequent as renewals.
	var first, writes int64
	harness.Eventually(t, "the lease is renewed twice", func() bool {
		stat, err := witness.Set(ctx, "/", nil, -1)
		check(t, err)
		if writes++; first == 0 {
			first = stat.Mzxid
		}
		return stat.Mzxid-first-(writes-1) >= 2
	})
	if isClosed(dropped) {
		t.Fatal("the reply to a ping or to a renewal was dropped")
	}
	if _, _, err := c.Create(ctx, "/a", nil); !errors.Is(err, client.ErrOutcomeUnknown) || !exists(t, witness, "/a") {
		t.Errorf("the write: %v", err)
	}
}

func TestIsolateOneClient(t *testing.T) {
	e := zooidtest.NewServer(t)
	p := e.NewProxy()
	c, other := p.Client(t), e.Client(t)
	create(t, c, "/mine", client.Ephemeral())
	session := c.Status().Session
	isolate := func() {
		p.Isolate()
		harness.Eventually(t, "the client is cut off", func() bool { return c.Status().State == client.Disconnected })
	}

	isolate()
	created := make(chan error, 1)
	c.CreateAsync(t.Context(), "/late", nil, func(_ string, _ client.Stat, err error) { created <- err })
	create(t, other, "/meanwhile")
	if exists(t, other, "/late") {
		t.Error("a write got through")
	}
	p.Rejoin()
	check(t, <-created)
	if c.Status().Session != session {
		t.Error("the session was lost")
	}

	isolate()
	e.Expire(session)
	p.Rejoin()
	harness.Eventually(t, "the client has a new session", func() bool {
		status := c.Status()
		return status.State == client.Connected && status.Session != session
	})
}

func TestProxyPassesAFourLetterWord(t *testing.T) {
	conn, err := net.Dial("tcp", zooidtest.NewServer(t).NewProxy().Addr())
	check(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "ruok")
	check(t, err)
	if answer, err := io.ReadAll(conn); string(answer) != "imok" {
		t.Errorf("got %q, %v", answer, err)
	}
}
