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
	"maps"
	"net"
	"os"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/harness"
)

type identity struct {
	key  *ecdsa.PrivateKey
	cert *x509.Certificate
}

func newAuthority() *identity {
	return (*identity)(nil).sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// sign returns a new key with a certificate from the template, signed by ca. If ca is
// nil, the certificate is self-signed.
func (ca *identity) sign(template *x509.Certificate) *identity {
	key := harness.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	if ca == nil {
		ca = &identity{key, template}
	}
	template.NotBefore = cmp.Or(template.NotBefore, time.Now().Add(-time.Hour))
	template.NotAfter = cmp.Or(template.NotAfter, time.Now().Add(time.Hour))
	der := harness.Must(x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key))
	return &identity{key, harness.Must(x509.ParseCertificate(der))}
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
	return block("PRIVATE KEY", harness.Must(x509.MarshalPKCS8PrivateKey(id.key)))
}
func (id *identity) pem() string { return id.keyPEM() + id.certPEM() }

func replace(t *testing.T, path, contents string) {
	t.Helper()
	harness.Check(t, os.WriteFile(path+".new", []byte(contents), 0o600))
	harness.Check(t, os.Rename(path+".new", path))
}

// The function `stores` writes a key store that holds id and a trust store that holds ca. It
// returns the zoo.cfg settings that name those files, with the given prefix, together with the
// extra settings in the argument `more`.
func stores(t *testing.T, prefix string, id, ca *identity, more settings) settings {
	s := settings{
		prefix + "keyStore.location":   harness.TempFile(t, "node.pem", id.pem()),
		prefix + "trustStore.location": harness.TempFile(t, "ca.pem", ca.certPEM()),
	}
	maps.Copy(s, more)
	return s
}

// trusting returns the TLS configuration of a client that trusts ca and presents the
// certificate of id. If id is nil, the client has no certificate.
func trusting(ca, id *identity) *tls.Config {
	cfg := &tls.Config{RootCAs: x509.NewCertPool()}
	cfg.RootCAs.AddCert(ca.cert)
	if id != nil {
		cfg.Certificates = []tls.Certificate{{Certificate: [][]byte{id.cert.Raw}, PrivateKey: id.key}}
	}
	return cfg
}
