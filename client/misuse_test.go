package client_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/zooidtest"
)

func withinAMinute(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// A forgetfulConn hides the session's id in the handshake, so the server opens a new session.
type forgetfulConn struct {
	net.Conn
	handshake sync.Once
}

func (c *forgetfulConn) Write(b []byte) (int, error) {
	const session = 20 // after the length, the version, the last zxid and the timeout
	c.handshake.Do(func() { clear(b[session : session+8]) })
	return c.Conn.Write(b)
}

func TestSessionEndsIfAServerGrantsAnotherInItsPlace(t *testing.T) {
	p, ctx := zooidtest.NewServer(t).NewProxy(), withinAMinute(t)
	c := harness.Must(client.Connect(ctx, p.Addr(), client.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &forgetfulConn{Conn: conn}, err
	}}))
	defer c.Close()
	session := harness.Must(c.Session(ctx))
	p.Isolate()
	harness.Eventually(t, "the client is cut off", func() bool { return c.Status().State == client.Disconnected })
	queued := make(chan error, 1)
	session.CreateAsync(ctx, "/late", nil, func(_ string, _ client.Stat, err error) { queued <- err })
	p.Rejoin()
	if err := <-queued; !errors.Is(err, client.ErrSessionExpired) {
		t.Errorf("the queued call gave %v", err)
	}
	if exists, _, err := c.Exists(ctx, "/late"); exists || err != nil {
		t.Errorf("the node exists: %v, %v", exists, err)
	}
}

func TestClosingASessionLeavesTheClientOpen(t *testing.T) {
	c, ctx := zooidtest.NewServer(t).Client(t), withinAMinute(t)
	if err := harness.Must(c.Session(ctx)).Close(); !errors.Is(err, client.ErrBadArguments) {
		t.Errorf("Close gave %v", err)
	}
	harness.Check(t, c.Sync(ctx))
}

func TestDeleteTreeReportsALostReplyBeforeARefusal(t *testing.T) {
	e, ctx := zooidtest.NewServer(t), withinAMinute(t)
	p := e.NewProxy()
	c := p.Client(t)
	unlisted := client.WithACL(client.ACL{Scheme: "world", ID: "anyone", Perms: client.PermCreate})
	harness.Must(c.Multi(ctx, client.CreateOp("/tree", nil), client.CreateOp("/tree/a", nil, unlisted), client.CreateOp("/tree/b", nil, unlisted)))
	names, _, err := c.Children(ctx, "/tree")
	harness.Check(t, err)
	// The first child gets a child that cannot be listed, so its delete is refused.
	harness.Must(c.CreateWithParents(ctx, "/tree/"+names[0]+"/child", nil))
	p.DropReply("/tree/" + names[1])
	if _, err := c.DeleteTree(ctx, "/tree"); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestDeleteTreeFuncTakesANilCallback(t *testing.T) {
	c, ctx := zooidtest.NewServer(t).Client(t), withinAMinute(t)
	harness.Must(c.CreateWithParents(ctx, "/a/b", nil))
	harness.Check(t, c.DeleteTreeFunc(ctx, "/a", nil))
}

func TestTwoSASLLoginsAreRefusedBeforeADial(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := client.Connect(ctx, "unused", client.Options{
		SASL:          &client.Credentials{},
		SASLMechanism: func(context.Context, string, func([]byte) ([]byte, error)) error { return nil },
		Dial: func(context.Context, string, string) (net.Conn, error) {
			cancel()
			return nil, net.ErrClosed
		},
	})
	if !errors.Is(err, client.ErrBadArguments) {
		t.Errorf("got %v", err)
	}
}
