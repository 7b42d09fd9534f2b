package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestCredentials(t *testing.T) { t.Parallel(); testCredentials(t, cluster.Zooid) }

func testCredentials(t *testing.T, kind cluster.Kind) {
	private := harness.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	self := &x509.Certificate{
		Subject: pkix.Name{CommonName: "both"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certPEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: harness.Must(x509.CreateCertificate(rand.Reader, self, self, private.Public(), private))}))
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: harness.Must(x509.MarshalPKCS8PrivateKey(private))}))
	cert, key, both := harness.TempFile(t, "cert.pem", certPEM), harness.TempFile(t, "key.pem", keyPEM), harness.TempFile(t, "both.pem", keyPEM+certPEM)
	jaas := harness.TempFile(t, "jaas.conf", `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_bob="s3cret"; };`)
	opts := cluster.Options{
		// Since 3.9.4, Apache refuses DIGEST-MD5 unless fips-mode is false.
		Voters: kind.Times(1), Switches: []string{"-Djava.security.auth.login.config=" + jaas, "-Dzookeeper.fips-mode=false"},
		Settings: map[string]string{"authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"},
	}
	if kind == cluster.Zooid { // TLS is tested only on zooid here; Apache would need Netty for it.
		opts.Each = func(server *cluster.Server, s map[string]string) {
			s["secureClientPort"], s["secureClientPortAddress"] = strconv.Itoa(server.SparePort(0)), "127.0.0.1"
			s["ssl.keyStore.location"], s["ssl.trustStore.location"] = both, cert
		}
	}
	u := start(t, opts)
	u.with("ZOOID_SASL=bob:s3cret").ok("create /bob v --acl auth::r")
	u.prints("acl /bob --sasl-file "+harness.TempFile(t, "sasl", "bob:s3cret\n"), "sasl:bob:r\n")
	u.with("ZOOID_SASL=bob:wrong-s3cret").fails("get /bob", 7, "authentication")
	if kind != cluster.Zooid {
		return
	}
	u = u.with("ZOOID_SERVER=" + u.servers.Servers[0].SpareAddr(0))
	u.fails("ls --tls", 8, "certificate")
	u.fails("ls --tls-ca "+key, 2, "trust store")
	u.prints("ls --tls-ca "+cert+" --tls-cert "+cert+" --tls-key "+key, "bob\nzookeeper\n")
	u.with("ZOOID_TLS_CA="+cert, "ZOOID_TLS_CERT="+both).matches("status", "standalone")
	java := harness.TempFile(t, "client.properties", "zookeeper.client.secure=true\nzookeeper.ssl.keyStore.location="+both+"\nzookeeper.ssl.trustStore.location="+cert)
	u.matches("shell -client-configuration "+java+" whoami", "x509: CN=both")
}
