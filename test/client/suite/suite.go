// Package suite holds the tests of what the Go client promises with any server. The
// client's own tests run the suite against zooid, and test/client runs it against Apache
// ZooKeeper. The caller supplies the function that starts the servers.
package suite

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// An Ensemble gives the suite control over running servers. Each server is identified by
// its index in Addrs.
type Ensemble struct {
	Addrs  []string
	Leader func() int
	// Stop stops a server. Isolate cuts a server off from its peers, if possible without
	// closing any connection. Sever cuts it off in a way that it notices at once. Rejoin
	// undoes Isolate and Sever.
	Stop, Isolate, Sever, Rejoin func(server int)
}

// A Start function starts n servers. Each string in config is either an extra line of
// zoo.cfg or a -D switch.
type Start func(t *testing.T, n int, config ...string) Ensemble

const (
	patience = 2 * time.Minute
	// The constant `brief` is the timeout of a session that is meant to expire.
	brief = 3 * time.Second
	jaas  = `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_bob="s3cret"; };`
)

// Run runs the suite.
func Run(t *testing.T, start Start) {
	t.Run("plain", func(t *testing.T) {
		e := start(t, 3, "extendedTypesEnabled=true", "reconfigEnabled=false",
			"authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
			"-Djava.security.auth.login.config="+harness.TempFile(t, "jaas.conf", jaas))
		follower := e.Addrs[(e.Leader()+1)%3]
		together(t, "each", follower, map[string]func(*scene){
			"blocking": blocking, "asynchronous": asynchronous, "refusals": refusals, "chroot": chroot, "order": order,
			"digest": digest, "SASL": sasl, "close": closing, "outcomes": outcomes,
			"one-shot watches": oneShots, "lasting watches": lastingWatches, "kinds on one path": kindsOnOnePath,
			"pipelined kinds": pipelinedKinds, "slow consumer": slowConsumer, "restored watches": restoredWatches,
			"watchers": watchers, "trees": trees, "settle": settle,
		})
		// These tests have short session timeouts, so they run after the first group, when
		// the servers are warmed up and otherwise idle.
		together(t, "timed", follower, map[string]func(*scene){"expiry": expiry, "one session": oneSession, "lease without rights": leaseWithoutRights})
		t.Run("spread", func(t *testing.T) { spread(newScene(t, e.Addrs...), e) })
		t.Run("lease on a cut-off server", func(t *testing.T) { leaseOnCutOffServer(newScene(t, e.Addrs[e.Leader()]), e) })
		t.Run("failover", func(t *testing.T) { failover(newScene(t, e.Addrs...), e) })
	})
	t.Run("special", func(t *testing.T) {
		store, trusting := certificate(t)
		e := start(t, 2, "client.portUnification=true", "ssl.keyStore.location="+store, "ssl.trustStore.location="+store,
			"localSessionsEnabled=true", "-Dreadonlymode.enabled=true", "-Djute.maxbuffer=8192")
		t.Run("TLS", func(t *testing.T) { encrypted(newScene(t, e.Addrs[0]), trusting) })
		t.Run("many watches", func(t *testing.T) { manyWatches(newScene(t, e.Addrs[0])) })
		t.Run("read-only", func(t *testing.T) { readOnly(newScene(t, e.Addrs[0]), e) })
	})
}

func together(t *testing.T, group, addr string, tests map[string]func(*scene)) {
	t.Run(group, func(t *testing.T) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newScene(t, addr))
			})
		}
	})
}

// A scene is the state of one test. Each test has its own chroot, and c is a client
// inside that chroot.
type scene struct {
	*testing.T
	ctx           context.Context
	servers, root string
	c             *client.Client
}

func newScene(t *testing.T, addrs ...string) *scene {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &scene{T: t, ctx: ctx, servers: strings.Join(addrs, ","), root: "/" + filepath.Base(t.Name())}
	s.c = s.connect(client.Options{})
	s.create("/")
	return s
}

func (s *scene) connect(opts client.Options) *client.Client {
	return s.connectTo(s.servers+s.root, opts)
}

func (s *scene) connectTo(servers string, opts client.Options) *client.Client {
	s.Helper()
	c, err := client.Connect(s.ctx, servers, opts)
	s.ok(err)
	s.Cleanup(func() { c.Close() })
	return c
}

func (s *scene) ok(err error) { s.Helper(); s.is(err, nil) }

func (s *scene) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got error %v, want %v", err, want)
	}
}

func (s *scene) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("got %#v, want %#v", got, want)
	}
}

func (s *scene) create(paths ...string) {
	s.Helper()
	for _, path := range paths {
		s.ok(third(s.c.Create(s.ctx, path, nil)))
	}
}

func (s *scene) set(path string) {
	s.Helper()
	s.ok(second(s.c.Set(s.ctx, path, nil, client.AnyVersion)))
}

func (s *scene) exists(path string) bool {
	s.Helper()
	found, _, err := s.c.Exists(s.ctx, path)
	s.ok(err)
	return found
}

func (s *scene) await(what string, condition func() bool) {
	s.Helper()
	harness.Eventually(s, what, condition)
}

func (s *scene) awaitState(c *client.Client, state client.State) {
	s.Helper()
	s.await("the client is "+state.String(), func() bool { return c.Status().State == state })
}

func next[T any](s *scene, ch <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-ch:
	case <-s.ctx.Done():
		s.Fatal("nothing came")
	}
	return value
}

func second[A any](_ A, err error) error                 { return err }
func third[A, B any](_ A, _ B, err error) error          { return err }
func fourth[A, B, C any](_ A, _ B, _ C, err error) error { return err }
