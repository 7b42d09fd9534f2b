package auth

import (
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/auth/sasl"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const (
	saslProvider = "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"
	// Every password in these tests contains the constant `secret`, so one search of a log finds
	// any leaked password.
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

func jaasSwitch(t *testing.T, text string) string {
	return "-Djava.security.auth.login.config=" + harness.TempFile(t, "jaas.conf", text)
}

// quorumSASL returns the settings with which the servers of an ensemble require SASL
// authentication from each other.
func quorumSASL() map[string]string {
	return map[string]string{
		"authProvider.1":                 saslProvider,
		"quorum.auth.enableSasl":         "true",
		"quorum.auth.learnerRequireSasl": "true",
		"quorum.auth.serverRequireSasl":  "true",
	}
}

// start returns a serving cluster and its leader. When the test ends, it fails the test
// if a zooid server has logged a password.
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
	return c, harness.AwaitLeader(t, c)
}

// login runs a DIGEST-MD5 exchange, in which the server's final reply must have the code given
// in the parameter `last`. It reports whether the server proved that it knows the password
// too.
func login(c *harness.Client, user, password string, last wire.Code) (proved bool) {
	c.T.Helper()
	exchange := sasl.InitiateDigest(sasl.Clients, user, password)
	var in []byte
	for _, code := range []wire.Code{wire.OK, last} {
		out, _, err := exchange.Step(in)
		harness.Check(c.T, err)
		r := wire.NewReader(c.Want(code, rawclient.SASL(string(out))).Body)
		in = r.Buf()
		harness.Check(c.T, r.Err())
	}
	_, proved, _ = exchange.Step(in)
	return proved
}

func loggedIn(t *testing.T, s *cluster.Server, user, password string) *harness.Client {
	t.Helper()
	c := harness.Connect(t, s)
	if !login(c, user, password, wire.OK) {
		t.Fatalf("the server did not prove itself to %s", user)
	}
	return c
}

func createFor(path, scheme, id string) rawclient.Request {
	return rawclient.CreateWithACL(path, nil, harness.ACL(wire.PermAll, scheme, id))
}

// checkOwnership has the user bob create a private znode through s. It checks that bob
// can write to the znode, and that the user eve can neither write nor read it.
func checkOwnership(t *testing.T, s *cluster.Server) {
	t.Helper()
	bob, eve := loggedIn(t, s, "bob", "bob-s3cret"), loggedIn(t, s, "eve", "eve-s3cret")
	bob.OK(createFor("/bob", "auth", ""))
	for e := range bob.OK(rawclient.GetACL("/bob")).ACL().Entries() {
		if string(e.Scheme) != "sasl" || string(e.ID) != "bob" {
			t.Errorf("auth became %s:%s", e.Scheme, e.ID)
		}
	}
	bob.OK(rawclient.SetData("/bob", nil, -1))
	eve.Want(wire.NoAuth, rawclient.SetData("/bob", nil, -1))
	eve.Want(wire.NoAuth, rawclient.GetData("/bob", false))
}
