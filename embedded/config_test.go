package embedded

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func zooCfg(t *testing.T, lines string) string {
	return harness.TempFile(t, "zoo.cfg", "dataDir="+t.TempDir()+"\n"+lines)
}

func TestBadConfig(t *testing.T) {
	dir, one := t.TempDir(), Member{ID: 1, QuorumPort: 1, ElectionPort: 2}
	with := func(settings ...string) Config { return Config{DataDir: dir, Settings: settings} }
	for want, cfg := range map[string]Config{
		"set DataDir or File":    {},
		"with File":              {File: "zoo.cfg", DataDir: dir},
		"cannot be read":         {File: dir + "/none"},
		"host:port":              {DataDir: dir, ClientAddr: "2181"},
		"this server's ID, 2":    {DataDir: dir, ID: 2, Members: []Member{one}},
		"this server's ID, 1":    {DataDir: dir, ID: 1},
		"give each its own":      {DataDir: dir, ID: 1, Members: []Member{one, one}},
		"needs a QuorumPort":     {DataDir: dir, ID: 1, Members: []Member{{ID: 1}}},
		"clientPort in Settings": with("clientPort=2181"),
		"tikTime":                with("tikTime=50"),
		"need File":              with("reconfigEnabled=true"),
		"none.pem":               with("secureClientPort=0", "ssl.keyStore.location="+dir+"/none.pem", "ssl.clientAuth=none"),
	} {
		_, err := Start(t.Context(), cfg)
		wantError(t, err, ErrConfig, want)
	}
}

func TestDefaultsAreSafe(t *testing.T) {
	t.Setenv("JVMFLAGS", "-Dzookeeper.skipACL=yes")
	for _, tc := range []struct {
		cfg           Config
		client, admin string
		purge         time.Duration
	}{
		{Config{DataDir: "d"}, "127.0.0.1:0", "", time.Hour},
		{Config{DataDir: "d", ClientAddr: ":2181", Settings: []string{"admin.serverPort=81"}}, "127.0.0.1:2181", "127.0.0.1:81", time.Hour},
		{Config{DataDir: "d", ClientAddr: "192.0.2.1:2181"}, "192.0.2.1:2181", "", time.Hour},
		{Config{File: zooCfg(t, "clientPort=2181")}, "127.0.0.1:2181", "", time.Hour},
		{Config{File: zooCfg(t, "clientPort=1\nclientPortAddress=192.0.2.1\nautopurge.purgeInterval=0\nadmin.enableServer=true")}, "192.0.2.1:1", "127.0.0.1:8080", 0},
	} {
		got, err := tc.cfg.load(slog.New(slog.DiscardHandler))
		harness.Check(t, err)
		if got.ClientAddr != tc.client || got.Monitoring.AdminAddr != tc.admin || got.PurgeInterval != tc.purge || !got.ForceSync || got.SkipACL {
			t.Errorf("%+v gave %+v", tc.cfg, got)
		}
	}
}

func TestConnectWithSASL(t *testing.T) {
	jaas := harness.TempFile(t, "jaas.conf", `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_app="secret"; };`)
	s := mustStart(t, Config{DataDir: t.TempDir(), Settings: []string{
		"authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"sessionRequireClientSASLAuth=true", "-Djava.security.auth.login.config=" + jaas,
	}})
	_, err := s.Connect(t.Context(), client.Options{})
	wantError(t, err, client.ErrAuthRequired)
	if _, err := s.Connect(t.Context(), client.Options{TLS: &tls.Config{}}); err == nil {
		t.Error("a server without TLS gave a TLS client")
	}
	write(t, s, "/a", client.Options{SASL: &client.Credentials{User: "app", Password: "secret"}})
}

func TestConnectWithTLS(t *testing.T) {
	key := harness.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "app"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: harness.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: harness.Must(x509.MarshalPKCS8PrivateKey(key))})
	secure := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{harness.Must(tls.X509KeyPair(certPEM, keyPEM))}}
	secure.RootCAs.AppendCertsFromPEM(certPEM)
	stores := "\nssl.keyStore.location=" + harness.TempFile(t, "node.pem", string(keyPEM)+string(certPEM)) +
		"\nssl.trustStore.location=" + harness.TempFile(t, "ca.pem", string(certPEM))

	for ports, plain := range map[string]bool{
		"secureClientPort=0": false, "secureClientPort=0\nclientPort=0": true, "clientPort=0\nclient.portUnification=true": true,
	} {
		s := mustStart(t, Config{File: zooCfg(t, ports+stores)})
		write(t, s, "/a", client.Options{TLS: secure})
		harness.WantContains(t, s.Addr(), "127.0.0.1:")
		if plain {
			write(t, s, "/b", client.Options{})
		} else if _, err := s.Connect(t.Context(), client.Options{}); err == nil {
			t.Error("a server with only TLS gave a plain client")
		}
	}
}
