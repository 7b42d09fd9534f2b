package harness

import (
	"crypto/sha1"
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// LongSession is a session timeout that outlasts any test, so the client does not
// need to ping. It is the longest timeout that cluster.ForTest lets a server grant.
const LongSession = 2 * time.Minute

// A Client is a raw connection whose own methods end the test when a request fails.
// The methods of the embedded Conn return errors, for tests that expect a failure.
type Client struct {
	*rawclient.Conn
	T testing.TB
	// The list `events` holds the watch events that arrived since the last call of WantEvents.
	events []rawclient.Event
}

// Connect opens a session on s with the timeout LongSession.
func Connect(t testing.TB, s *cluster.Server) *Client {
	t.Helper()
	return Dial(t, s, rawclient.NewSession(LongSession))
}

// Dial opens or resumes a session on s with the given handshake. Like any ZooKeeper
// client, it tries again if the server closes the connection during the handshake:
// the server may be in an election, or behind the last zxid that the client has seen.
func Dial(t testing.TB, s *cluster.Server, hello wire.Hello) *Client {
	t.Helper()
	conn, err := s.Connect(hello)
	Check(t, err)
	t.Cleanup(conn.Close)
	return &Client{Conn: conn, T: t}
}

// AwaitSession opens a session on s, and tries again after any error. Unlike Dial,
// it therefore also waits for a server that is not listening yet.
func AwaitSession(t testing.TB, s *cluster.Server, timeout time.Duration) *Client {
	t.Helper()
	var conn *rawclient.Conn
	Eventually(t, s.String()+" grants a session", func() bool {
		// Apache neither answers nor closes a connection that it accepts while it is starting. A
		// four-letter word gives up on such a connection soon enough to try again.
		if s.Kind() == cluster.Apache {
			if _, err := s.Status(); err != nil {
				return false
			}
		}
		conn, _ = rawclient.Dial(s.Addr(), rawclient.NewSession(timeout))
		return conn != nil
	})
	t.Cleanup(conn.Close)
	return &Client{Conn: conn, T: t}
}

// MoveTo closes the connection, and returns a new client that has resumed the session on s.
func (c *Client) MoveTo(s *cluster.Server) *Client {
	c.T.Helper()
	c.Close()
	return Dial(c.T, s, c.Resumption())
}

// Pipeline sends all the requests without waiting, and returns their replies, whatever their
// codes. It saves any watch events that arrive, so that WantEvents can check them.
func (c *Client) Pipeline(requests ...rawclient.Request) []rawclient.Frame {
	c.T.Helper()
	frames, err := c.Do(requests...)
	Check(c.T, err)
	replies, events := rawclient.Split(frames)
	c.events = append(c.events, events...)
	return replies
}

// Want pipelines the requests, checks that every reply has the given code, and
// returns the last reply.
func (c *Client) Want(code wire.Code, requests ...rawclient.Request) rawclient.Frame {
	c.T.Helper()
	replies := c.Pipeline(requests...)
	for i, f := range replies {
		if f.Code != code {
			c.T.Fatalf("request %d, op %d %.60q: code %d, want %d", i, requests[i].Op, requests[i].Body, f.Code, code)
		}
	}
	return replies[len(replies)-1]
}

// OK pipelines requests that must all succeed, and returns the last reply.
func (c *Client) OK(requests ...rawclient.Request) rawclient.Frame {
	c.T.Helper()
	return c.Want(wire.OK, requests...)
}

// Has reports whether the znode exists. It sends a sync request first, so the answer reflects
// every write that the leader has committed.
func (c *Client) Has(path string) bool {
	c.T.Helper()
	return c.Pipeline(rawclient.Sync(), rawclient.Exists(path, false))[1].Code == wire.OK
}

// WantEvents sends a sync request, and checks that the client has received exactly these watch
// events, in this order, since the previous call.
func (c *Client) WantEvents(want ...rawclient.Event) {
	c.T.Helper()
	c.OK(rawclient.Sync())
	if !slices.Equal(c.events, want) {
		c.T.Fatalf("events %v, want %v", c.events, want)
	}
	c.events = nil
}

// WantClosed checks that the server closes the connection without sending another frame.
func (c *Client) WantClosed() {
	c.T.Helper()
	if f, err := c.Next(); !rawclient.IsClosed(err) {
		c.T.Fatalf("the connection is still open: %v, %v", f, err)
	}
}

// ACL returns an ACL with a single entry.
func ACL(perms wire.Perm, scheme, id string) wire.ACL {
	return wire.NewACL(wire.ACLEntry{Perms: perms, Scheme: []byte(scheme), ID: []byte(id)})
}

// Digest returns the id that the ACL scheme "digest" gives to credentials of the
// form "user:password".
func Digest(credentials string) string {
	user, _, _ := strings.Cut(credentials, ":")
	sum := sha1.Sum([]byte(credentials))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}
