package test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	// longSession outlasts any test, so a client need not ping.
	longSession = 2 * time.Minute
	// shortSession is the least that the servers grant.
	shortSession = 2 * time.Second

	anyVersion = rawclient.AnyVersion
)

// size is n, or less under -short.
func size(n int) int {
	if testing.Short() {
		return max(1, n/5)
	}
	return n
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls until holds does.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	check(t, cluster.Await(what, holds))
}

// start returns a cluster that serves, and its leader.
func start(t *testing.T, opts cluster.Options) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	c := cluster.ForTest(t, opts)
	leader := awaitLeader(t, c)
	check(t, c.Nudge(t.Context()))
	return c, leader
}

// ensemble starts n zooid voters. One runs standalone.
func ensemble(t *testing.T, n int) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	return start(t, cluster.Options{Voters: cluster.Zooid.Times(n)})
}

// standalone starts one zooid with the given -D switches.
func standalone(t *testing.T, switches ...string) *cluster.Server {
	t.Helper()
	_, s := start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Switches: switches})
	return s
}

// inBothModes runs test on a standalone server and on an ensemble. The server
// that it passes is, in the ensemble, a follower.
func inBothModes(t *testing.T, test func(*testing.T, *cluster.Cluster, *cluster.Server), switches ...string) {
	for name, n := range map[string]int{"standalone": 1, "ensemble": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, s := start(t, cluster.Options{Voters: cluster.Zooid.Times(n), Switches: switches})
			if n > 1 {
				s = c.VotersBut(s)[0]
			}
			test(t, c, s)
		})
	}
}

func awaitLeader(t *testing.T, c *cluster.Cluster) *cluster.Server {
	t.Helper()
	leader, err := c.AwaitLeader()
	check(t, err)
	return leader
}

// A client is a connection whose failures end the test.
type client struct {
	*rawclient.Conn
	t *testing.T
	// events holds those that came in among replies.
	events []rawclient.Event
}

func connect(t *testing.T, s *cluster.Server) *client {
	t.Helper()
	return dial(t, s, rawclient.NewSession(longSession))
}

// dial tries again, as any client does, when the server hangs up on the
// handshake: it may be electing, or behind what the client has seen.
func dial(t *testing.T, s *cluster.Server, hello wire.Hello) *client {
	t.Helper()
	var conn *rawclient.Conn
	var err error
	eventually(t, "a handshake is answered", func() bool {
		conn, err = rawclient.Dial(s.Addr(), hello)
		return !rawclient.IsClosed(err)
	})
	check(t, err)
	t.Cleanup(conn.Close)
	return &client{Conn: conn, t: t}
}

// moveTo drops the connection and resumes the session on s.
func (c *client) moveTo(s *cluster.Server) *client {
	c.t.Helper()
	c.Close()
	return dial(c.t, s, c.Resumption())
}

// do pipelines the requests and returns the replies.
func (c *client) do(requests ...rawclient.Request) []rawclient.Frame {
	c.t.Helper()
	frames, err := c.Do(requests...)
	check(c.t, err)
	replies, events := rawclient.Split(frames)
	c.events = append(c.events, events...)
	return replies
}

// want demands the same code of every request, and returns the last reply.
func (c *client) want(code wire.Code, requests ...rawclient.Request) rawclient.Frame {
	c.t.Helper()
	replies := c.do(requests...)
	for i, f := range replies {
		if f.Code != code {
			c.t.Fatalf("request %d, op %d %.60q: code %d, want %d", i, requests[i].Op, requests[i].Body, f.Code, code)
		}
	}
	return replies[len(replies)-1]
}

func (c *client) ok(requests ...rawclient.Request) rawclient.Frame {
	c.t.Helper()
	return c.want(wire.OK, requests...)
}

// has reports whether the node exists, as of all that the leader has committed.
func (c *client) has(path string) bool {
	c.t.Helper()
	return c.do(rawclient.Sync(), rawclient.Exists(path, false))[1].Code == wire.OK
}

// wantEvents demands exactly these events since it was last called.
func (c *client) wantEvents(want ...rawclient.Event) {
	c.t.Helper()
	c.ok(rawclient.Sync())
	if !slices.Equal(c.events, want) {
		c.t.Fatalf("events %v, want %v", c.events, want)
	}
	c.events = nil
}

// wantClosed demands that the server hangs up with nothing more to say.
func (c *client) wantClosed() {
	c.t.Helper()
	if f, err := c.Next(); !rawclient.IsClosed(err) {
		c.t.Fatalf("the connection is still open: %v, %v", f, err)
	}
}

func create(path, data string) rawclient.Request {
	return rawclient.Create(path, []byte(data), wire.Persistent)
}

func createEphemeral(path string) rawclient.Request {
	return rawclient.Create(path, nil, wire.Ephemeral)
}

func set(path, data string) rawclient.Request {
	return rawclient.SetData(path, []byte(data), anyVersion)
}

func get(path string) rawclient.Request { return rawclient.GetData(path, false) }

func remove(path string) rawclient.Request { return rawclient.Delete(path, anyVersion) }

func event(kind wire.EventType, path string) rawclient.Event {
	return rawclient.Event{Type: kind, Path: path}
}

// userDigest is the digest of the secret userSecret.
const userSecret, userDigest = "u:p", "u:Jq7wMyA/w2Vd5WIDAKdu4OIIFEQ="

func aclOf(perms wire.Perm, scheme, id string) wire.ACL {
	return wire.NewACL(wire.ACLEntry{Perms: perms, Scheme: []byte(scheme), ID: []byte(id)})
}

// adminAddr returns the admin port that the system chose for the server's latest run.
func adminAddr(t *testing.T, s *cluster.Server) string {
	t.Helper()
	awaitLog(t, s, " admin=")
	log := s.Log()
	return strings.Fields(log[strings.LastIndex(log, " admin=")+len(" admin="):])[0]
}
