package suite

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
)

var ann = client.Identity{Scheme: "digest", ID: "ann"}

func (s *scene) knownAs(c *client.Client, id client.Identity) bool {
	s.Helper()
	ids, err := c.WhoAmI(s.ctx)
	s.ok(err)
	return slices.Contains(ids, id)
}

// keepsIdentity has c create a znode that only its own identity may read, and checks
// that c still has that identity and can read the znode after a reconnection.
func (s *scene) keepsIdentity(c *client.Client, g *gate, id client.Identity) {
	s.Helper()
	s.ok(third(c.Create(s.ctx, "/private", nil, client.WithACL(client.ACL{Scheme: "auth", Perms: client.PermAll}))))
	s.is(third(s.c.Get(s.ctx, "/private")), client.ErrNoAuth)
	g.close()
	g.open()
	s.ok(third(c.Get(s.ctx, "/private")))
	s.equal(s.knownAs(c, id), true)
}

func digest(s *scene) {
	g := &gate{}
	c := s.connect(client.Options{Dial: g.dial})
	s.ok(c.AddAuth(s.ctx, "digest", []byte("ann:s3cret")))
	s.is(c.AddAuth(s.ctx, "no such scheme", []byte("x")), client.ErrAuthFailed)
	s.await("it is back", func() bool { return c.Sync(s.ctx) == nil })
	s.keepsIdentity(c, g, ann)
}

func sasl(s *scene) {
	g := &gate{}
	c := s.connect(client.Options{Dial: g.dial, SASL: &client.Credentials{User: "bob", Password: "s3cret"}})
	s.keepsIdentity(c, g, client.Identity{Scheme: "sasl", ID: "bob"})
	s.is(second(client.Connect(s.ctx, s.servers, client.Options{SASL: &client.Credentials{User: "bob", Password: "wrong"}})), client.ErrAuthFailed)
}

func encrypted(s *scene, trusting *tls.Config) {
	g := &gate{}
	s.keepsIdentity(s.connect(client.Options{Dial: g.dial, TLS: trusting}), g, client.Identity{Scheme: "x509", ID: "CN=test"})
	_, err := client.Connect(s.ctx, s.servers, client.Options{TLS: &tls.Config{RootCAs: x509.NewCertPool()}})
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted {
		s.Errorf("with an unknown authority: %v", err)
	}
}

// certificate creates a self-signed certificate that the server and the client both
// present and trust. It returns the path of a PEM store for the server, and the TLS
// configuration for the client.
func certificate(t *testing.T) (store string, config *tls.Config) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	secret, keyErr := x509.MarshalPKCS8PrivateKey(key)
	harness.Check(t, errors.Join(certErr, keyErr))
	text := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})...)
	config = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}
	config.RootCAs.AppendCertsFromPEM(text)
	return harness.TempFile(t, "store.pem", string(text)), config
}
