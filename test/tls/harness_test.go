//go:debug x509negativeserial=1
package tls

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

const (
	password = "made=up#1:x"
	patience = 60 * time.Second
)

type settings = map[string]string

// must is for steps that only set a test up.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

type identity struct {
	key  *ecdsa.PrivateKey
	cert *x509.Certificate
}

func newAuthority() *identity {
	return (*identity)(nil).sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// sign makes a self-signed certificate if ca is nil.
func (ca *identity) sign(template *x509.Certificate) *identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if ca == nil {
		ca = &identity{key, template}
	}
	template.NotBefore = cmp.Or(template.NotBefore, time.Now().Add(-time.Hour))
	template.NotAfter = cmp.Or(template.NotAfter, time.Now().Add(time.Hour))
	der := must(x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key))
	return &identity{key, must(x509.ParseCertificate(der))}
}

func (ca *identity) issue(name string, hosts ...string) *identity {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.sign(template)
}

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (id *identity) certPEM() string { return block("CERTIFICATE", id.cert.Raw) }
func (id *identity) keyPEM() string {
	return block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(id.key)))
}
func (id *identity) pem() string { return id.keyPEM() + id.certPEM() }

func save(t *testing.T, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	replace(t, path, contents)
	return path
}

func replace(t *testing.T, path, contents string) {
	t.Helper()
	check(t, os.WriteFile(path+".new", []byte(contents), 0o600))
	check(t, os.Rename(path+".new", path))
}

// stores returns the settings under prefix for a server that is id and trusts ca.
func stores(t *testing.T, prefix string, id, ca *identity, more settings) settings {
	s := settings{
		prefix + "keyStore.location":   save(t, "node.pem", id.pem()),
		prefix + "trustStore.location": save(t, "ca.pem", ca.certPEM()),
	}
	maps.Copy(s, more)
	return s
}

// trusting returns the configuration of a client that is id, or has no certificate.
func trusting(ca, id *identity) *tls.Config {
	cfg := &tls.Config{RootCAs: x509.NewCertPool()}
	cfg.RootCAs.AddCert(ca.cert)
	if id != nil {
		cfg.Certificates = []tls.Certificate{{Certificate: [][]byte{id.cert.Raw}, PrivateKey: id.key}}
	}
	return cfg
}

// standalone starts a server with its secure port on the first spare one.
func standalone(t *testing.T, s settings) *cluster.Server {
	t.Helper()
	return standaloneOf(t, cluster.Zooid, s)
}

func standaloneOf(t *testing.T, kind cluster.Kind, s settings, switches ...string) *cluster.Server {
	t.Helper()
	c := cluster.ForTest(t, cluster.Options{Voters: kind.Times(1), Settings: s, Switches: switches, Each: func(server *cluster.Server, s settings) {
		s["secureClientPort"], s["secureClientPortAddress"] = strconv.Itoa(server.SparePort(0)), "127.0.0.1"
	}})
	return leader(t, c)
}

func leader(t *testing.T, c *cluster.Cluster) *cluster.Server {
	t.Helper()
	server, err := c.AwaitLeader()
	check(t, err)
	return server
}

func dial(addr string, cfg *tls.Config) (net.Conn, error) {
	if cfg == nil {
		return net.DialTimeout("tcp", addr, patience)
	}
	return tls.DialWithDialer(&net.Dialer{Timeout: patience}, "tcp", addr, cfg)
}

// answers reports whether a four-letter word gets its answer, and then a clean end.
func answers(addr string, cfg *tls.Config) bool {
	conn, err := dial(addr, cfg)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, "ruok")
	answer, err := io.ReadAll(conn)
	return err == nil && string(answer) == "imok"
}

func connect(t *testing.T, addr string, cfg *tls.Config) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{addr}, patience, zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxConnBufferSize(2<<20),
		zk.WithDialer(func(_, addr string, _ time.Duration) (net.Conn, error) { return dial(addr, cfg) }))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func awaitLog(t *testing.T, s *cluster.Server, text string) {
	t.Helper()
	check(t, cluster.Await("a log line with "+text, func() bool { return strings.Contains(s.Log(), text) }))
}

// wantReplication writes through each server, and reads through all.
func wantReplication(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	leader(t, c)
	var conns []*zk.Conn
	for _, s := range c.Servers {
		conn := connect(t, s.Addr(), nil)
		defer conn.Close()
		conns = append(conns, conn)
	}
	data := strings.Repeat("several TLS records ", 5000)
	for _, writer := range conns {
		path, err := writer.Create("/n", []byte(data), zk.FlagSequence, zk.WorldACL(zk.PermAll))
		check(t, err)
		for _, reader := range conns {
			_, err := reader.Sync(path)
			check(t, err)
			if got, _, err := reader.Get(path); err != nil || string(got) != data {
				t.Fatalf("%s has %d bytes of %d: %v", reader.Server(), len(got), len(data), err)
			}
		}
	}
}

// rollToTLS takes a plain ensemble to sslQuorum, one restart at a time.
func rollToTLS(t *testing.T, opts cluster.Options) {
	ca := newAuthority()
	opts.Settings = stores(t, "ssl.quorum.", ca.issue("node", "127.0.0.1"), ca, nil)
	c := cluster.ForTest(t, opts)
	wantReplication(t, c)
	for _, step := range []settings{{"portUnification": "true"}, {"sslQuorum": "true"}, {"portUnification": "false"}} {
		for _, s := range c.Servers {
			check(t, s.Configure(step))
			check(t, s.Stop())
			check(t, s.Start())
			leader(t, c)
		}
		wantReplication(t, c)
	}
}
