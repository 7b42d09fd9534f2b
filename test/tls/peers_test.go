package tls

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"

	"github.com/zooid/zooid/internal/auth/keystore"
	"github.com/zooid/zooid/internal/auth/secure"
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestRollingSwitchToTLS(t *testing.T) {
	t.Parallel()
	rollToTLS(t, cluster.Options{Voters: cluster.Zooid.Times(3)})
}

func TestPeerStaysOutUntilItsCertificateIsRight(t *testing.T) {
	t.Parallel()
	ca := newAuthority()
	good, wrong := ca.issue("node", "127.0.0.1"), harness.TempFile(t, "node.pem", ca.issue("node", "zk.invalid").pem())
	c := cluster.ForTest(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Settings: stores(t, "ssl.quorum.", good, ca, settings{"sslQuorum": "true"}),
		Each: func(server *cluster.Server, s settings) {
			if server.ID == 3 {
				s["ssl.quorum.keyStore.location"] = wrong
			}
		},
	})
	harness.AwaitLog(t, c.Servers[0], "ssl.quorum.clientHostnameVerification=false")
	harness.Eventually(t, "a leader", func() bool { return c.Servers[0].Leads() || c.Servers[1].Leads() })
	if status, err := c.Servers[2].Status(); err == nil {
		t.Errorf("the server with another host's certificate serves as %v", status.Mode)
	}
	replace(t, wrong, good.pem())
	wantReplication(t, c)
}

func endpoint(t *testing.T, id, ca *identity, verify, reverse bool) *secure.Endpoint {
	return harness.Must(secure.Load(&config.TLSProfile{
		KeyStore: keystore.File{Path: harness.TempFile(t, "node.pem", id.pem())}, TrustStore: keystore.File{Path: harness.TempFile(t, "ca.pem", ca.certPEM())},
		Versions: []uint16{tls.VersionTLS12, tls.VersionTLS13}, VerifyServerHost: verify, ReverseDNS: reverse,
	}, slog.New(slog.DiscardHandler)))
}

// serveHTTP starts an HTTP server behind the endpoint, and returns its address. The
// server answers with the subject of the client's certificate, or with "plain" if the
// connection does not use TLS.
func serveHTTP(t *testing.T, e *secure.Endpoint, clientAuth tls.ClientAuthType, orPlain bool) string {
	listener := e.Listen(harness.Must(net.Listen("tcp", "127.0.0.1:0")), clientAuth, orPlain)
	server := &http.Server{ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS == nil {
			fmt.Fprint(w, "plain")
		} else {
			subject, _ := secure.ClientSubject(r.TLS)
			fmt.Fprint(w, subject)
		}
	})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

func TestHostnameChecks(t *testing.T) {
	ca := newAuthority()
	for _, test := range []struct {
		name, dialled   string
		server          *identity
		verify, reverse bool
		failure         string
	}{
		{"the address", "zk.invalid", ca.issue("x", "127.0.0.1"), true, false, ""},
		{"the name", "zk.invalid", ca.issue("x", "ZK.invalid"), true, false, ""},
		{"a wildcard", "zk1.a.invalid", ca.issue("x", "zk*.a.invalid"), true, false, ""},
		{"a wildcard spans no dot", "zk.a.invalid", ca.issue("x", "*.invalid"), true, false, "names none"},
		{"a longer name", "zk.invalid2", ca.issue("x", "zk.invalid"), true, false, "names none"},
		{"the common name", "zk.invalid", ca.issue("zk.invalid"), true, false, ""},
		{"alternative names hide it", "zk.invalid", ca.issue("zk.invalid", "other.invalid"), true, false, "names none"},
		{"reverse DNS", "127.0.0.1", ca.issue("localhost"), true, true, ""},
		{"no reverse DNS", "127.0.0.1", ca.issue("localhost"), true, false, "names none"},
		{"no check", "zk.invalid", ca.issue("x"), false, false, ""},
		{"no check still needs trust", "zk.invalid", newAuthority().issue("x"), false, false, "unknown authority"},
		{"a client's certificate", "zk.invalid", ca.sign(&x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}), false, false, "usage"},
	} {
		t.Run(test.name, func(t *testing.T) {
			raw := harness.Must(dial(serveHTTP(t, endpoint(t, test.server, ca, false, false), tls.NoClientCert, false), nil))
			defer raw.Close()
			if _, err := endpoint(t, ca.issue("caller"), ca, test.verify, test.reverse).Dial(raw, test.dialled); test.failure == "" {
				harness.Check(t, err)
			} else {
				wantError(t, err, test.failure)
			}
		})
	}
}

func TestUnifiedListenerServesHTTPAndHTTPS(t *testing.T) {
	ca := newAuthority()
	addr := serveHTTP(t, endpoint(t, ca.issue("node", "127.0.0.1"), ca, false, false), tls.RequireAndVerifyClientCert, true)
	defer harness.Must(dial(addr, nil)).Close()
	get := func(scheme string, id *identity) string {
		client := http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: trusting(ca, id), DisableKeepAlives: true}}
		response, err := client.Get(scheme + addr)
		if err != nil {
			return "refused"
		}
		defer response.Body.Close()
		return string(harness.Must(io.ReadAll(response.Body)))
	}
	if got := [...]string{get("http://", nil), get("https://", ca.issue("alice")), get("https://", nil)}; got != [...]string{"plain", "CN=alice", "refused"} {
		t.Errorf("got %q", got)
	}
	if got := get("https://", newAuthority().issue("alice")); got != "refused" {
		t.Errorf("a certificate from another authority got %q", got)
	}
}
