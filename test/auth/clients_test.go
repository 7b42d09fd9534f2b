package auth

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func standalone(t *testing.T, more map[string]string) *cluster.Server {
	settings := map[string]string{"authProvider.1": saslProvider}
	maps.Copy(settings, more)
	_, s := start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Settings: settings, Switches: []string{jaasSwitch(t, digestJAAS)}})
	return s
}

func TestSASLUsersOwnTheirNodes(t *testing.T) {
	s := standalone(t, map[string]string{"superUser": "root", "SASLAuthenticationProvider.superPassword": "new-s3cret"})
	checkOwnership(t, s)

	anyone := harness.Connect(t, s)
	anyone.OK(createFor("/digest", "digest", "a:b"))
	anyone.Want(wire.InvalidACL, createFor("/bad", "sasl", "a@b@c"))
	anyone.Want(wire.InvalidACL, createFor("/bad", "x509", "CN=a"))
	super := loggedIn(t, s, "super", "new-s3cret")
	super.OK(rawclient.GetData("/bob", false))
	super.Want(wire.NoAuth, rawclient.GetData("/digest", false))
	loggedIn(t, s, "root", "root-s3cret").OK(rawclient.SetData("/digest", nil, -1))

	for user, password := range map[string]string{"bob": "wrong-s3cret", "super": "old-s3cret", "nobody-s3cret": ""} {
		c := harness.Connect(t, s)
		login(c, user, password, wire.AuthFailed)
		c.WantClosed()
	}
}

func TestRequiredSASLRefusesEveryOtherRequest(t *testing.T) {
	s := standalone(t, map[string]string{"sessionRequireClientSASLAuth": "true", "allowSaslFailedClients": "true"})
	for _, req := range []rawclient.Request{
		rawclient.Create("/a", nil, wire.Persistent), rawclient.GetData("/", false), rawclient.Ping(), rawclient.Sync(),
		rawclient.SetWatches(0, rawclient.Watches{Data: []string{"/absent"}}), rawclient.CloseSession(),
	} {
		c := harness.Connect(t, s)
		c.OK(rawclient.Auth("digest", "a:b"))
		if f := c.Want(wire.AuthRequired, req); f.Zxid != 0 {
			t.Errorf("op %v was refused with zxid %d", req.Op, f.Zxid)
		}
		c.WantClosed()
	}
	c := harness.Connect(t, s)
	login(c, "bob", "wrong-s3cret", wire.AuthRequired)
	c.WantClosed()
	loggedIn(t, s, "bob", "bob-s3cret").OK(rawclient.Create("/a", make([]byte, 200<<10), wire.Persistent))
}

func TestStrangersSendOnlySmallFrames(t *testing.T) {
	s := standalone(t, map[string]string{"enforce.auth.enabled": "true", "enforce.auth.schemes": "sasl, digest"})
	c := harness.Connect(t, s)
	harness.Check(t, c.SendBytes(wire.AppendInt(nil, int32(200<<10))))
	c.WantClosed()
	harness.AwaitLog(t, s, "the limit before authentication")

	c = harness.Connect(t, s)
	c.OK(rawclient.Auth("digest", "a:b"))
	c.OK(rawclient.Create("/a", make([]byte, 200<<10), wire.Persistent))
}

func TestFailedClientMayStayAsNobody(t *testing.T) {
	s := standalone(t, map[string]string{"allowSaslFailedClients": "true"})
	c := harness.Connect(t, s)
	if login(c, "bob", "wrong-s3cret", wire.OK) {
		t.Error("a wrong password was confirmed")
	}
	c.Want(wire.InvalidACL, createFor("/a", "auth", ""))
	if f := c.OK(rawclient.SASL("")); !bytes.Equal(f.Body, wire.AppendBuf(nil, nil)) {
		t.Errorf("a second try got the challenge %q", f.Body)
	}
	harness.AwaitLog(t, s, "wrong password for the user")
}

func TestClientOfAnotherEnsembleIsDropped(t *testing.T) {
	s := standalone(t, map[string]string{
		"authProvider.2": "org.apache.zookeeper.server.auth.EnsembleAuthenticationProvider", "ensembleAuthName": "east, west",
	})
	c := harness.Connect(t, s)
	c.OK(rawclient.Auth("ensemble", "west"))
	harness.Check(t, c.Send(rawclient.Auth("ensemble", "north")))
	c.WantClosed()
}

func TestBadCredentialsStopTheStart(t *testing.T) {
	c, s := start(t, cluster.Options{Voters: cluster.Zooid.Times(1)})
	harness.Check(t, s.Stop())
	kerberos := func(keytab string) string {
		return `Server { com.sun.security.auth.module.Krb5LoginModule required principal="zk/a@R" keyTab="` + keytab + `"; };`
	}
	krb5 := "-Djava.security.krb5.conf=" + harness.TempFile(t, "krb5.conf", "")
	for text, want := range map[string]string{
		"Server {\n M required\n user_a=\"s3cret;\n};":                          "jaas.conf:3: this line lacks a closing quote",
		`Server { com.example.Login required a="s3cret"; };`:                    "jaas.conf:1: zooid cannot run custom Java classes",
		kerberos("absent.keytab"):                                               "absent.keytab: no such file",
		kerberos(harness.TempFile(t, "cut", "\x05\x02\x00\x00\x01\x00"+secret)): "cut is not a keytab",
		kerberos(harness.TempFile(t, "empty", "\x05\x02\x00\x00\x00\x00")):      "empty has no AES key for zk/a@R",
	} {
		out, code := c.Zooid("serve", jaasSwitch(t, text), krb5, s.ConfigFile())
		if code == 0 || !strings.Contains(out, want) || strings.Contains(out, secret) {
			t.Errorf("got exit code %d and %q, want a failure with %q", code, out, want)
		}
	}
}
