//go:build interop

package tls

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/auth/keystore"
	"github.com/zooid/zooid/internal/auth/secure"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	cmd := harness.Command(t, program, args...)
	cmd.Stdin = strings.NewReader(input)
	return harness.Run(t, cmd)
}

func keytool(t *testing.T, store, kind string, args ...string) {
	t.Helper()
	run(t, "", "keytool", append(args, "-keystore", store, "-storetype", kind, "-storepass", password, "-noprompt", "-J-XX:TieredStopAtLevel=1")...)
}

// oddSubject returns an encoded certificate subject with the attributes and characters
// that Java and Go format differently.
func oddSubject() []byte {
	x520 := func(n int, value any) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, n}, Value: value}
	}
	ia5 := func(text string) asn1.RawValue { return asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte(text)} }
	return harness.Must(asn1.Marshal(pkix.RDNSequence{
		{{Type: asn1.ObjectIdentifier{0, 9, 2342, 19200300, 100, 1, 25}, Value: ia5("example")}},
		{x520(3, `a=b#c;<d>+"e"\`)},
		{x520(10, "Acme, Inc"), x520(11, "Ops")},
		{x520(7, "  Zürich  ")},
		{x520(8, asn1.RawValue{Tag: asn1.TagBMPString, Bytes: []byte{0, 'Z', 0, 'H'}})},
		{x520(9, "Main St")},
		{x520(5, "42")},
		{{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: ia5("a@example.com")}},
	}))
}

func zkCli(t *testing.T, addr string, ca, id *identity, commands string) string {
	t.Helper()
	return run(t, commands+"\nquit\n", "java", slices.Concat(cluster.LightJVM(), []string{
		"-Dfile.encoding=UTF-8", "-Dzookeeper.client.secure=true", "-Dzookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty",
		"-Dzookeeper.ssl.keyStore.location=" + harness.TempFile(t, "client.p12", id.p12(ca)), "-Dzookeeper.ssl.keyStore.password=" + password,
		"-Dzookeeper.ssl.trustStore.location=" + harness.TempFile(t, "ca.pem", ca.certPEM()),
		"-cp", cluster.ApacheJars(t), "org.apache.zookeeper.ZooKeeperMain", "-server", addr,
	})...)
}

// zooid must derive the same x509 identity from a certificate's subject as Apache does.
func TestJavaClientGetsTheSameIdentityAsFromApache(t *testing.T) {
	ca := newAuthority()
	// The certificate also names localhost, because the Java client of 3.9 checks the host
	// name that a reverse lookup of the address gives.
	node, client := ca.issue("node", "127.0.0.1", "localhost"), ca.sign(&x509.Certificate{RawSubject: oddSubject()})
	c := cluster.ForTest(t, cluster.Options{Voters: cluster.Zooid.Times(1), Settings: stores(t, "ssl.", node, ca, settings{
		"client.portUnification": "true", "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
		"authProvider.x509":     "org.apache.zookeeper.server.auth.X509AuthenticationProvider", // Apache 3.8 needs this setting on a unified port.
		"ssl.keyStore.location": harness.TempFile(t, "node.jks", node.jks(t, ca)), "ssl.keyStore.password": password,
	})})
	s := c.Servers[0]
	for _, kind := range []cluster.Kind{cluster.Zooid, cluster.Apache} {
		if kind != s.Kind() {
			harness.Check(t, s.Stop())
			harness.Check(t, s.StartAs(kind))
		}
		harness.AwaitLeader(t, c)
		// The same client must be able to read, on Apache, the private znode that it created
		// on zooid.
		commands := "get /own\ngetAcl /own\nwhoami"
		if kind == cluster.Zooid {
			commands = "create /own contents auth::cdrwa\n" + commands
		}
		out, subject := zkCli(t, s.Addr(), ca, client, commands), secure.Subject(client.cert)
		for _, want := range []string{"\ncontents\n", "'x509,'" + strings.ReplaceAll(subject, ",", "%2C") + "\n", "x509: " + subject + "\n"} {
			if !strings.Contains(out, want) {
				t.Errorf("with %s, the output lacks %q:\n%s", kind, want, out)
			}
		}
	}
}

func TestKazoo(t *testing.T) {
	ca := newAuthority()
	files := stores(t, "ssl.", ca.issue("node", "127.0.0.1"), ca, nil)
	const script = `
import sys
from kazoo.client import KazooClient
zk = KazooClient(sys.argv[1], use_ssl=True, ca=sys.argv[2], certfile=sys.argv[3], keyfile=sys.argv[3])
zk.start(60)
print(len(zk.get(zk.create("/n", b"x" * 100000))[0]))
zk.stop()
`
	addr, client := standalone(t, files).SpareAddr(0), harness.TempFile(t, "alice.pem", ca.issue("alice").pem())
	if out := run(t, script, "/usr/bin/python3", "-W", "ignore", "-", addr, files["ssl.trustStore.location"], client); out != "100000\n" {
		t.Errorf("kazoo printed %q", out)
	}
}

func TestKeytoolStoreWithAKeyAndATrustedCertificate(t *testing.T) {
	ca, other := newAuthority(), newAuthority()
	for kind, contents := range map[string]string{"JKS": ca.issue("node").jks(t, ca), "PKCS12": ca.issue("node").p12(ca)} {
		file := keystore.File{Path: harness.TempFile(t, "both", contents), Password: password}
		keytool(t, file.Path, kind, "-importcert", "-alias", "ca", "-file", harness.TempFile(t, "ca.pem", other.certPEM()))
		if keys, err := file.Keys(); err != nil || len(keys[0].Certificate) != 2 {
			t.Errorf("%s: the key lost its chain: %v", kind, err)
		}
		if trust, err := file.Trusted(); err != nil || len(trust.Certificates) != 1 || !trust.Certificates[0].Equal(other.cert) {
			t.Errorf("%s: the imported certificate is not the only one trusted: %v", kind, err)
		}
	}
}

// This test uses the stores that Apache's administrator guide describes: a self-signed
// RSA key whose common name is the host name. The certificate is valid for 90 days and
// was issued 100 days ago, so it has expired.
func TestEitherKindLeadsOverTLS(t *testing.T) {
	keys, trust := filepath.Join(t.TempDir(), "key.jks"), filepath.Join(t.TempDir(), "trust.p12")
	keytool(t, keys, "PKCS12", "-genkeypair", "-alias", "node", "-keyalg", "RSA", "-dname", "cn=localhost", "-startdate", "-100d")
	leaf := harness.Must(keystore.File{Path: keys, Password: password}.Keys())[0].Leaf
	keytool(t, trust, "PKCS12", "-importcert", "-alias", "node", "-file", harness.TempFile(t, "node.pem", block("CERTIFICATE", leaf.Raw)))
	c := cluster.ForTest(t, cluster.Options{Voters: []cluster.Kind{cluster.Zooid, cluster.Zooid, cluster.Apache}, Settings: settings{
		// In FIPS mode, Apache 3.9.6 makes no reverse DNS lookup. It needs one here, because
		// the servers are listed by address and the certificate has a name.
		"fips-mode": "false",
		"sslQuorum": "true", "ssl.quorum.keyStore.location": keys, "ssl.quorum.keyStore.password": password,
		"ssl.quorum.trustStore.location": trust, "ssl.quorum.trustStore.password": password,
	}})
	for _, kind := range []cluster.Kind{cluster.Zooid, cluster.Apache} {
		// Restart the leader until the wanted kind leads. Apache has the highest id, so it
		// wins any election that it enters with an up-to-date history.
		for tries := 0; harness.AwaitLeader(t, c).Kind() != kind; tries++ {
			if tries == 5 {
				t.Fatalf("%s never led", kind)
			}
			old := harness.AwaitLeader(t, c)
			harness.Check(t, old.Stop())
			harness.AwaitLeader(t, c)
			harness.Check(t, old.Start())
		}
		wantReplication(t, c)
	}
}

func TestMixedEnsembleRollsToTLS(t *testing.T) {
	rollToTLS(t, cluster.Options{Voters: []cluster.Kind{cluster.Zooid, cluster.Apache, cluster.Zooid}})
}

// javaSettings returns the settings that Apache needs to open a secure client port.
func javaSettings() settings {
	return settings{"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory"}
}

// This test runs the chain cases against Apache, to confirm that the results expected of
// zooid are Apache's results.
func TestApacheGivesTheSameVerdictsOnChains(t *testing.T) {
	wantVerdicts(t, cluster.Apache, chainCases(), javaSettings())
}

// Apache downloads revocation lists from each certificate's distribution point, so this
// test serves over HTTP the lists that zooid reads from a file.
func TestApacheGivesTheSameVerdictsOnRevocation(t *testing.T) {
	points := http.NewServeMux()
	server := httptest.NewServer(points)
	defer server.Close()
	cases, lists := revocationCases(server.URL)
	for path, list := range lists {
		points.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(list) })
	}
	more := javaSettings()
	more["ssl.crl"] = "true"
	wantVerdicts(t, cluster.Apache, cases, more)
}
