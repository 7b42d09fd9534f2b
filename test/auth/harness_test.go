package auth

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/auth/sasl"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	saslProvider = "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"
	// Every password in these tests holds this, so a log can be searched for all.
	secret = "s3cret"

	digestJAAS = `// Clients
Server {
    org.apache.zookeeper.server.auth.DigestLoginModule required
    user_bob="bob-s3cret" user_eve="eve-s3cret" user_root="root-s3cret" user_super="old-s3cret"
    user_zoë="zoë \"s3cret\" ✓";
};
/* Servers */
QuorumServer { org.apache.zookeeper.server.auth.DigestLoginModule required user_peer="peer-s3cret"; };
QuorumLearner { org.apache.zookeeper.server.auth.DigestLoginModule required username="peer" password="peer-s3cret"; };
Impostor { org.apache.zookeeper.server.auth.DigestLoginModule required username="peer" password="wrong-s3cret"; };
Bob { org.apache.zookeeper.server.auth.DigestLoginModule required username="bob" password="bob-s3cret"; };
Zoe { org.apache.zookeeper.server.auth.DigestLoginModule required username="zoë" password="zoë \"s3cret\" ✓"; };
`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func jaasSwitch(t *testing.T, text string) string {
	return "-Djava.security.auth.login.config=" + writeFile(t, "jaas.conf", text)
}

// quorumSASL returns the settings of an ensemble that admits no stranger.
func quorumSASL() map[string]string {
	return map[string]string{
		"authProvider.1":                 saslProvider,
		"quorum.auth.enableSasl":         "true",
		"quorum.auth.learnerRequireSasl": "true",
		"quorum.auth.serverRequireSasl":  "true",
	}
}

// start returns a cluster that serves, and its leader. No password may reach a log.
func start(t *testing.T, opts cluster.Options) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	c := cluster.ForTest(t, opts)
	t.Cleanup(func() {
		for _, s := range c.Servers {
			if s.Kind() == cluster.Zooid && strings.Contains(s.Log(), secret) {
				t.Errorf("%v logged a password", s)
			}
		}
	})
	leader, err := c.AwaitLeader()
	must(t, err)
	return c, leader
}

func awaitLog(t *testing.T, s *cluster.Server, text string) {
	t.Helper()
	must(t, cluster.Await(s.String()+" logs "+text, func() bool { return strings.Contains(s.Log(), text) }))
}

type client struct {
	*rawclient.Conn
	t *testing.T
}

func connect(t *testing.T, s *cluster.Server) client {
	t.Helper()
	c, err := rawclient.Dial(s.Addr(), rawclient.NewSession(30*time.Second))
	must(t, err)
	t.Cleanup(c.Close)
	return client{c, t}
}

func (c client) want(code wire.Code, req rawclient.Request) rawclient.Frame {
	c.t.Helper()
	frames, err := c.Do(req)
	must(c.t, err)
	if frames[0].Code != code {
		c.t.Fatalf("op %v got %v, want %v", req.Op, frames[0].Code, code)
	}
	return frames[0]
}

func (c client) wantClosed() {
	c.t.Helper()
	if f, err := c.Next(); !rawclient.IsClosed(err) {
		c.t.Fatalf("got %v and %v, want the end of the connection", f, err)
	}
}

// login runs DIGEST-MD5, and reports whether the server proved itself at the end.
func (c client) login(user, password string, last wire.Code) (proved bool) {
	c.t.Helper()
	exchange := sasl.InitiateDigest(sasl.Clients, user, password)
	var in []byte
	for _, code := range []wire.Code{wire.OK, last} {
		out, _, err := exchange.Step(in)
		must(c.t, err)
		r := wire.NewReader(c.want(code, rawclient.SASL(string(out))).Body)
		in = r.Buf()
		must(c.t, r.Err())
	}
	_, proved, _ = exchange.Step(in)
	return proved
}

func loggedIn(t *testing.T, s *cluster.Server, user, password string) client {
	t.Helper()
	c := connect(t, s)
	if !c.login(user, password, wire.OK) {
		t.Fatalf("the server did not prove itself to %s", user)
	}
	return c
}

func createFor(path, scheme, id string) rawclient.Request {
	return rawclient.CreateWithACL(path, nil, wire.NewACL(wire.ACLEntry{Perms: wire.PermAll, Scheme: []byte(scheme), ID: []byte(id)}))
}

// checkOwnership has bob write through s, and eve fail to.
func checkOwnership(t *testing.T, s *cluster.Server) {
	t.Helper()
	bob, eve := loggedIn(t, s, "bob", "bob-s3cret"), loggedIn(t, s, "eve", "eve-s3cret")
	bob.want(wire.OK, createFor("/bob", "auth", ""))
	for e := range bob.want(wire.OK, rawclient.GetACL("/bob")).ACL().Entries() {
		if string(e.Scheme) != "sasl" || string(e.ID) != "bob" {
			t.Errorf("auth became %s:%s", e.Scheme, e.ID)
		}
	}
	bob.want(wire.OK, rawclient.SetData("/bob", nil, -1))
	eve.want(wire.NoAuth, rawclient.SetData("/bob", nil, -1))
	eve.want(wire.NoAuth, rawclient.GetData("/bob", false))
}
