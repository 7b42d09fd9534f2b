package tls

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func (ca *identity) signList(list x509.RevocationList, revoked ...*identity) []byte {
	list.Number = big.NewInt(1)
	if list.NextUpdate.IsZero() {
		list.NextUpdate = time.Now().Add(time.Hour)
	}
	list.ThisUpdate = list.NextUpdate.Add(-2 * time.Hour)
	for _, id := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: id.cert.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	return harness.Must(x509.CreateRevocationList(rand.Reader, &list, ca.cert, ca.key))
}

func (ca *identity) revoke(revoked ...*identity) []byte {
	return ca.signList(x509.RevocationList{}, revoked...)
}

// impostor returns an authority with the same name as ca, but a different key.
func (ca *identity) impostor() *identity {
	return selfSigned(asAuthority, func(c *x509.Certificate) { c.Subject = ca.cert.Subject })
}

func withExtension(value []byte, oid ...int) x509.RevocationList {
	return x509.RevocationList{ExtraExtensions: []pkix.Extension{{Id: oid, Critical: true, Value: value}}}
}

// forPoint returns the template of a revocation list that covers only the certificates
// with the given distribution point.
func forPoint(url string) x509.RevocationList {
	var scope struct {
		Point struct {
			Names []asn1.RawValue `asn1:"tag:0"`
		} `asn1:"tag:0"`
	}
	scope.Point.Names = []asn1.RawValue{{Class: asn1.ClassContextSpecific, Tag: 6, Bytes: []byte(url)}}
	return withExtension(harness.Must(asn1.Marshal(scope)), 2, 5, 29, 28)
}

// revocationCases returns the test cases for revocation, and the revocation lists that they
// need. Each list is keyed by its URL path, and the argument `base` is the start of those
// URLs.
func revocationCases(base string) (cases []chainCase, lists map[string][]byte) {
	lists = map[string][]byte{}
	at := func(path string) change {
		return func(c *x509.Certificate) { c.CRLDistributionPoints = []string{base + path} }
	}
	root := selfSigned(asAuthority)
	revoked, revokedMiddle, revokedPin := root.make(at("/root")), root.make(asAuthority, at("/root")), root.make(at("/root"))
	lists["/root"] = root.revoke(revoked, revokedMiddle, revokedPin)
	below := func(name string, middle *identity, list func(*identity) []byte, refusal string) chainCase {
		path := "/" + middle.cert.Subject.CommonName
		if list != nil {
			lists[path] = list(middle)
		}
		return chainCase{name, root, []*identity{middle.make(at(path)), middle}, refusal}
	}
	middle := func() *identity { return root.make(asAuthority, at("/root")) }
	empty := func(ca *identity) []byte { return ca.revoke() }
	due := func(in time.Duration) func(*identity) []byte {
		return func(ca *identity) []byte { return ca.signList(x509.RevocationList{NextUpdate: time.Now().Add(in)}) }
	}
	const unknown = "no list signed by"
	return []chainCase{
		under("not on the list", root, "", at("/root")),
		{"revoked", root, []*identity{revoked}, "is revoked"},
		pinned("revoked, but trusted itself", revokedPin),
		below("both levels clear", middle(), empty, ""),
		below("a revoked intermediate", revokedMiddle, empty, "is revoked"),
		below("an issuer with no list", middle(), nil, unknown),
		below("a list that is five minutes late", middle(), due(-5*time.Minute), ""),
		below("a stale list", middle(), due(-time.Hour), "stale since"),
		below("a list from the future", middle(), due(3*time.Hour), "not valid until"),
		below("a list signed by another key", middle(), func(ca *identity) []byte { return ca.impostor().revoke() }, unknown),
		below("a list for its distribution point", middle(), func(ca *identity) []byte {
			return ca.signList(forPoint(base + "/" + ca.cert.Subject.CommonName))
		}, ""),
		below("a list for another point", middle(), func(ca *identity) []byte { return ca.signList(forPoint(base + "/other")) }, unknown),
		below("a list for authorities alone", middle(), func(ca *identity) []byte {
			return ca.signList(withExtension([]byte{0x30, 3, 0x82, 1, 0xff}, 2, 5, 29, 28))
		}, unknown),
	}, lists
}

// revocationFile returns the test cases for revocation, and the path of one PEM file
// with all their revocation lists.
func revocationFile(t *testing.T) (cases []chainCase, path string) {
	cases, lists := revocationCases("http://lists.invalid")
	var file strings.Builder
	for _, list := range lists {
		file.WriteString(block("X509 CRL", list))
	}
	return cases, harness.TempFile(t, "lists.pem", file.String())
}

func TestRevokedClientsAreRefusedAsInJava(t *testing.T) {
	t.Parallel()
	cases, path := revocationFile(t)
	wantVerdicts(t, cluster.Zooid, cases, settings{"ssl.crl": "true", "zooid.ssl.crlFile": path})
}

func TestRevocationNeedsNoRestart(t *testing.T) {
	t.Parallel()
	ca := selfSigned(asAuthority)
	alice, bob, path := ca.make(), ca.make(), harness.TempFile(t, "ca.crl", string(ca.revoke()))
	s := standaloneOf(t, cluster.Zooid, stores(t, "ssl.", ca.make(), ca, settings{"zooid.ssl.crlFile": path}), "-Dcom.sun.net.ssl.checkRevocation=true")
	served := func(id *identity) bool { return answers(s.SpareAddr(0), trusting(ca, id)) }
	if !served(alice) {
		t.Fatal("an empty list refused a client")
	}
	replace(t, path, string(ca.revoke(alice)))
	harness.Eventually(t, "the revocation", func() bool { return !served(alice) })
	harness.AwaitLog(t, s, "is revoked")

	replace(t, path, string(ca.impostor().revoke(bob)))
	harness.Eventually(t, "a complaint", func() bool {
		if served(alice) || !served(bob) {
			t.Fatal("a forged list displaced the real one")
		}
		return strings.Contains(s.Log(), "its signature is not from")
	})
}

// When an authority changes its key, the revocation list signed by the new key may
// arrive before the trust store that contains that key.
func TestRefusedListIsTriedAgainWithANewTrustStore(t *testing.T) {
	t.Parallel()
	old := selfSigned(asAuthority)
	next, path := old.impostor(), harness.TempFile(t, "ca.crl", string(old.revoke()))
	files := stores(t, "ssl.", old.make(), old, settings{"zooid.ssl.crlFile": path})
	s, client := standalone(t, files), chainCase{sent: []*identity{next.make()}}.client(old)
	replace(t, path, string(next.revoke()))
	harness.Eventually(t, "a complaint", func() bool {
		return answers(s.SpareAddr(0), trusting(old, old.make())) && strings.Contains(s.Log(), "its signature is not from")
	})
	replace(t, files["ssl.trustStore.location"], next.certPEM())
	harness.Eventually(t, "the new list", func() bool { return answers(s.SpareAddr(0), client) })
}
