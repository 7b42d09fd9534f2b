package tls

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestSecurePortAdmitsOnlyTrustedCertificates(t *testing.T) {
	t.Parallel()
	ca := newAuthority()
	s := standalone(t, stores(t, "ssl.", ca.issue("node", "127.0.0.1"), ca, nil))
	addr, alice := s.SpareAddr(0), trusting(ca, ca.issue("alice"))
	silent := harness.Must(dial(addr, nil))
	defer silent.Close()
	_, _ = silent.Write([]byte{0x16, 3, 1, 0, 200})

	for name, cfg := range map[string]*tls.Config{
		"plain text": nil, "no certificate": trusting(ca, nil), "another authority": trusting(ca, newAuthority().issue("alice")),
		"an expired certificate": trusting(ca, ca.sign(&x509.Certificate{NotAfter: time.Now().Add(-time.Minute)})),
	} {
		if answers(addr, cfg) {
			t.Errorf("a caller with %s was served", name)
		}
	}
	if !answers(addr, alice) || answers(s.Addr(), alice) {
		t.Error("TLS must work on the secure port alone")
	}
	harness.AwaitLog(t, s, "does not speak TLS")

	owner, data := connect(t, addr, alice), bytes.Repeat([]byte("x"), 900_000)
	_, err := owner.Create("/own", data, 0, []zk.ACL{{Perms: zk.PermAll, Scheme: "x509", ID: "CN=alice"}})
	harness.Check(t, err)
	if got, _, err := owner.Get("/own"); err != nil || !bytes.Equal(got, data) {
		t.Errorf("its owner read %d bytes: %v", len(got), err)
	}
	for _, other := range []*zk.Conn{connect(t, addr, trusting(ca, ca.issue("bob"))), connect(t, s.Addr(), nil)} {
		if _, _, err := other.Get("/own"); !errors.Is(err, zk.ErrNoAuth) {
			t.Errorf("another client got %v", err)
		}
	}

	if !testing.Short() {
		harness.Check(t, silent.SetDeadline(time.Now().Add(patience)))
		if _, err := io.ReadAll(silent); os.IsTimeout(err) {
			t.Error("half a handshake was never given up")
		}
	}
}

func TestUnifiedClientPort(t *testing.T) {
	t.Parallel()
	ca := newAuthority()
	s := standalone(t, stores(t, "ssl.", ca.issue("node", "127.0.0.1"), ca, settings{
		"client.portUnification": "true", "ssl.clientAuth": "want", "ssl.clientHostnameVerification": "true",
	}))
	for _, cfg := range []*tls.Config{nil, trusting(ca, nil), trusting(ca, ca.issue("alice", "127.0.0.1"))} {
		if !answers(s.Addr(), cfg) {
			t.Fatal("a four-letter word got no answer")
		}
		_, _, err := connect(t, s.Addr(), cfg).Get("/")
		harness.Check(t, err)
	}
	if answers(s.Addr(), trusting(ca, newAuthority().issue("alice", "127.0.0.1"))) || answers(s.Addr(), trusting(ca, ca.issue("alice"))) {
		t.Error("a certificate from another authority, or for another host, passed")
	}
}

func TestOnlyASecurePortWithOneSuite(t *testing.T) {
	t.Parallel()
	ca := newAuthority()
	s := standalone(t, stores(t, "ssl.", ca.issue("node", "127.0.0.1"), ca, settings{
		"ssl.clientAuth": "none", "ssl.ciphersuites": "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
	}))
	harness.Check(t, s.Stop())
	harness.Check(t, s.Configure(settings{"clientPort": "", "clientPortAddress": "", "ssl.trustStore.location": ""}))
	harness.Check(t, s.Start())
	cfg := trusting(ca, ca.issue("alice"))
	harness.Eventually(t, "the secure port", func() bool { return answers(s.SpareAddr(0), cfg) })
	conn := harness.Must(dial(s.SpareAddr(0), cfg)).(*tls.Conn)
	defer conn.Close()
	if suite := conn.ConnectionState().CipherSuite; suite != tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 {
		t.Errorf("the suite is %s", tls.CipherSuiteName(suite))
	}
	if _, err := connect(t, s.SpareAddr(0), cfg).Create("/own", nil, 0, zk.AuthACL(zk.PermAll)); !errors.Is(err, zk.ErrInvalidACL) {
		t.Errorf("a certificate that nobody checked gave an identity: %v", err)
	}
	if answers(s.Addr(), nil) {
		t.Error("the plain port is open")
	}
}

func TestRenewalNeedsNoRestart(t *testing.T) {
	t.Parallel()
	old, next := newAuthority(), newAuthority()
	files := stores(t, "ssl.", old.issue("node", "127.0.0.1"), old, nil)
	s := standalone(t, files)
	addr, oldClient, nextClient := s.SpareAddr(0), trusting(old, old.issue("alice")), trusting(next, next.issue("alice"))
	session := connect(t, addr, oldClient)
	_, _, err := session.Get("/")
	harness.Check(t, err)

	renewed := next.issue("node", "127.0.0.1").pem()
	for _, bad := range []struct{ contents, cause string }{
		{renewed[:len(renewed)-100], "cut short"},
		{next.sign(&x509.Certificate{NotAfter: time.Now().Add(-time.Minute)}).pem(), "expired at"},
	} {
		replace(t, files["ssl.keyStore.location"], bad.contents)
		harness.Eventually(t, "a complaint", func() bool {
			if !answers(addr, oldClient) {
				t.Fatal("a bad renewal displaced the old key")
			}
			return strings.Contains(s.Log(), bad.cause)
		})
	}
	replace(t, files["ssl.trustStore.location"], next.certPEM())
	harness.Eventually(t, "the new trust store", func() bool { return !answers(addr, oldClient) })
	replace(t, files["ssl.keyStore.location"], renewed)
	harness.Eventually(t, "the new key", func() bool { return answers(addr, nextClient) })
	if n := strings.Count(s.Log(), "old contents stay"); n != 2 {
		t.Errorf("two bad renewals were logged %d times", n)
	}
	_, _, err = session.Get("/")
	harness.Check(t, err)
}

func TestBadStoreStopsTheStart(t *testing.T) {
	t.Parallel()
	ca := newAuthority()
	c := cluster.ForTest(t, cluster.Options{Voters: cluster.Zooid.Times(1)})
	s, store := harness.AwaitLeader(t, c), harness.TempFile(t, "node.pem", ca.certPEM())
	harness.Check(t, s.Stop())
	harness.Check(t, s.Configure(stores(t, "ssl.", ca, ca, settings{
		"client.portUnification": "true", "ssl.keyStore.location": store, "ssl.keyStore.password": password,
	})))
	out, code := c.Zooid("serve", s.ConfigFile())
	if code == 0 || !strings.Contains(out, store) || !strings.Contains(out, "no private key") || strings.Contains(out, password) {
		t.Errorf("exit code %d, with:\n%s", code, out)
	}
}

func TestJavaSwitchesNarrowThePorts(t *testing.T) {
	t.Parallel()
	ca := newAuthority()
	node := ca.issue("node", "127.0.0.1")
	files := stores(t, "ssl.", node, ca, stores(t, "ssl.quorum.", node, ca, settings{"admin.enableServer": "true", "admin.forceHttps": "true"}))
	s := harness.AwaitLeader(t, cluster.ForTest(t, cluster.Options{
		Voters: cluster.Zooid.Times(1), Admin: true, Settings: files,
		Switches: []string{"-Djdk.tls.server.protocols=TLSv1.3", "-Djdk.tls.namedGroups=secp384r1"},
		Each:     func(_ *cluster.Server, s settings) { s["client.portUnification"] = "true" },
	}))
	for _, addr := range []string{s.Addr(), s.SpareAddr(0)} {
		for _, test := range []struct {
			version uint16
			group   tls.CurveID
			want    bool
		}{{tls.VersionTLS13, tls.CurveP384, true}, {tls.VersionTLS12, tls.CurveP384, false}, {tls.VersionTLS13, tls.X25519, false}} {
			cfg := trusting(ca, ca.issue("alice"))
			cfg.MaxVersion, cfg.CurvePreferences = test.version, []tls.CurveID{test.group}
			conn, err := dial(addr, cfg)
			if err == nil {
				conn.Close()
			}
			if (err == nil) != test.want {
				t.Errorf("%s with %s and %v: %v", addr, tls.VersionName(test.version), test.group, err)
			}
		}
	}
}
