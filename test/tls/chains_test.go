package tls

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"maps"
	"math/big"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// A chainCase is a certificate chain that one side sends, and the trust anchor for it in
// the other side's trust store.
type chainCase struct {
	name   string
	anchor *identity
	sent   []*identity
	// refusal is a phrase from the reason for which the chain is refused. It is empty if
	// Java accepts the chain.
	refusal string
}

type change func(*x509.Certificate)

func expired(c *x509.Certificate) {
	c.NotBefore, c.NotAfter = time.Now().AddDate(0, 0, -100), time.Now().AddDate(0, 0, -10)
}

func notYetValid(c *x509.Certificate) { c.NotBefore = time.Now().Add(30 * time.Minute) }

func only(usage x509.ExtKeyUsage) change {
	return func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{usage} }
}

func extension(critical bool, value []byte, oid ...int) change {
	return func(c *x509.Certificate) {
		c.ExtraExtensions = []pkix.Extension{{Id: oid, Critical: critical, Value: value}}
	}
}

func asAuthority(c *x509.Certificate) {
	c.IsCA, c.BasicConstraintsValid, c.KeyUsage = true, true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
}

// make returns an identity whose certificate is valid for 127.0.0.1 and has a random
// common name. The certificate is signed by ca, or self-signed if ca is nil.
func (ca *identity) make(changes ...change) *identity {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	for _, change := range changes {
		change(template)
	}
	return ca.sign(template)
}

func selfSigned(changes ...change) *identity { return (*identity)(nil).make(changes...) }

// negative returns an identity whose certificate has a negative serial number. Go refuses to
// create such a certificate, so this method patches the number and signs the certificate
// again.
func (ca *identity) negative(changes ...change) *identity {
	id := ca.make(append(changes, func(c *x509.Certificate) { c.SerialNumber = big.NewInt(0x7abbccdd) })...)
	if ca == nil {
		ca = id
	}
	var cert struct {
		Body, Algorithm asn1.RawValue
		Signature       asn1.BitString
	}
	harness.Must(asn1.Unmarshal(id.cert.Raw, &cert))
	cert.Body.FullBytes = bytes.Replace(cert.Body.FullBytes, []byte("\x7a\xbb\xcc\xdd"), []byte("\x8a\xbb\xcc\xdd"), 1)
	sum := sha256.Sum256(cert.Body.FullBytes)
	signature := harness.Must(ecdsa.SignASN1(rand.Reader, ca.key, sum[:]))
	cert.Signature = asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}
	return &identity{id.key, harness.Must(x509.ParseCertificate(harness.Must(asn1.Marshal(cert))))}
}

func named(organization, name string) change {
	return func(c *x509.Certificate) {
		c.Subject = pkix.Name{Organization: []string{organization}, CommonName: name}
	}
}

// onlyWithin adds a name constraint that permits only subjects of the given
// organization.
func onlyWithin(organization string, critical bool) change {
	type subtree struct{ Base asn1.RawValue }
	name := harness.Must(asn1.Marshal(pkix.Name{Organization: []string{organization}}.ToRDNSequence()))
	return extension(critical, harness.Must(asn1.Marshal(struct {
		Permitted []subtree `asn1:"tag:0"`
	}{[]subtree{{asn1.RawValue{Class: asn1.ClassContextSpecific, Tag: 4, IsCompound: true, Bytes: name}}}})), 2, 5, 29, 30)
}

// respelled returns a copy of ca whose name is in lower case and has another ASN.1 string
// type. If the copy signs a certificate, the issuer in that certificate is spelled differently
// from ca's subject.
func (ca *identity) respelled() *identity {
	cert := *ca.cert
	cert.RawSubject = harness.Must(asn1.Marshal(pkix.RDNSequence{{{
		Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte(strings.ToLower(cert.Subject.CommonName))},
	}}}))
	return &identity{ca.key, &cert}
}

func nameCases() []chainCase {
	root := selfSigned(asAuthority)
	constrained := func(name string, constraint, subject change, refusal string) chainCase {
		middle := root.make(asAuthority, constraint)
		return chainCase{name, root, []*identity{middle.make(subject), middle}, refusal}
	}
	domain := func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"a.invalid"} }
	addresses := func(c *x509.Certificate) {
		c.PermittedIPRanges = []*net.IPNet{{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}}
	}
	middle := root.respelled().make(asAuthority)
	const forbidden = "name constraints"
	return []chainCase{
		{"issuers in another spelling", root, []*identity{middle.respelled().make(), middle}, ""},
		constrained("a permitted subject", onlyWithin("Acme", true), named("ACME", "x"), ""),
		constrained("a forbidden subject", onlyWithin("Acme", true), named("Other", "x"), forbidden),
		constrained("a subject forbidden by an extension that is not critical", onlyWithin("Acme", false), named("Other", "x"), forbidden),
		constrained("a common name in the domain", domain, named("Acme", "zk.a.invalid"), ""),
		constrained("a common name outside the domain", domain, named("Acme", "zk.aa.invalid"), forbidden),
		constrained("a common name that is no host's", domain, named("Acme", "Alice Smith"), ""),
		constrained("a common name outside the addresses", addresses, func(c *x509.Certificate) {
			c.Subject.CommonName, c.IPAddresses = "192.0.2.1", nil
		}, forbidden),
	}
}

func pinned(name string, id *identity) chainCase { return chainCase{name, id, []*identity{id}, ""} }

func under(name string, root *identity, refusal string, changes ...change) chainCase {
	return chainCase{name, root, []*identity{root.make(changes...)}, refusal}
}

func through(name string, root *identity, refusal string, changes ...change) chainCase {
	middle := root.make(changes...)
	return chainCase{name, root, []*identity{middle.make(), middle}, refusal}
}

func chainCases() []chainCase {
	root, expiredRoot := selfSigned(asAuthority), selfSigned(asAuthority, expired)
	serverOnly, unknown := only(x509.ExtKeyUsageServerAuth), extension(true, asn1.NullBytes, 1, 3, 9999, 1)
	expiredMiddle, lastAuthority := selfSigned(asAuthority).make(asAuthority, expired), root.make(asAuthority, func(c *x509.Certificate) { c.MaxPathLenZero = true })
	tooLow := lastAuthority.make(asAuthority)
	long := []*identity{root.make(asAuthority)}
	for range 10 {
		long = append([]*identity{long[0].make(asAuthority, func(c *x509.Certificate) { c.KeyUsage |= x509.KeyUsageDigitalSignature })}, long...)
	}
	return append([]chainCase{
		under("a plain leaf", root, ""),
		pinned("pinned and expired", selfSigned(expired)),
		pinned("pinned and not yet valid", selfSigned(notYetValid)),
		pinned("pinned, for servers alone", selfSigned(serverOnly)),
		pinned("pinned, for clients alone", selfSigned(only(x509.ExtKeyUsageClientAuth))),
		pinned("pinned, with an unknown critical extension", selfSigned(unknown)),
		pinned("pinned without its authority", selfSigned(asAuthority).make(expired)),
		pinned("pinned, with a negative serial number", (*identity)(nil).negative()),
		under("an expired root", expiredRoot, ""),
		{"an expired root that is sent too", expiredRoot, []*identity{expiredRoot.make(), expiredRoot}, ""},
		{"an expired intermediate that is trusted itself", expiredMiddle, []*identity{expiredMiddle.make(), expiredMiddle}, ""},
		under("a root that is not yet valid", selfSigned(asAuthority, notYetValid), ""),
		under("a root for servers alone", selfSigned(asAuthority, serverOnly), ""),
		under("a root with an unknown critical extension", selfSigned(asAuthority, unknown), ""),
		under("a root with a negative serial number", (*identity)(nil).negative(asAuthority), ""),
		through("an intermediate for servers alone", root, "", asAuthority, serverOnly),
		under("a leaf for any usage", root, "", only(x509.ExtKeyUsageAny)),
		{"a leaf with a negative serial number", root, []*identity{root.negative()}, ""},

		under("an expired leaf", root, "expired at", expired),
		under("an expired leaf under an expired root", expiredRoot, "expired at", expired),
		under("a leaf that is not yet valid", root, "not valid until", notYetValid),
		under("a leaf for servers alone", root, "extended key usage lacks clientAuth", serverOnly),
		under("a leaf for code alone", root, "extended key usage lacks serverAuth", only(x509.ExtKeyUsageCodeSigning)),
		under("a leaf that may not sign", root, "key usage lacks digitalSignature", func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyAgreement }),
		under("a leaf of Netscape's server type", root, "Netscape", extension(false, []byte{3, 2, 6, 0x40}, 2, 16, 840, 1, 113730, 1, 1)),
		under("a leaf with an unknown critical extension", root, "critical extension", unknown),
		through("an expired intermediate", root, "expired at", asAuthority, expired),
		through("an intermediate that is no authority", root, "cannot sign"),
		through("an intermediate that may sign only lists", root, "cannot sign", asAuthority, func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }),
		under("a trusted signer that is no authority", selfSigned(), "cannot sign"),
		{"an intermediate below the last allowed", root, []*identity{tooLow.make(), tooLow, lastAuthority}, "path length"},
		{"a chain of eleven", root, long, "the limit is 10"},
		{"a stranger", root, []*identity{selfSigned()}, "unknown authority"},
		{"a stranger that sends a trusted certificate too", root, []*identity{selfSigned(), root}, "unknown authority"},
	}, nameCases()...)
}

func (c chainCase) keyStore() string {
	store := c.sent[0].keyPEM()
	for _, id := range c.sent {
		store += id.certPEM()
	}
	return store
}

// client returns the TLS configuration of a client that always sends the case's chain,
// even if the server does not list its authority as acceptable.
func (c chainCase) client(serverCA *identity) *tls.Config {
	chain := &tls.Certificate{PrivateKey: c.sent[0].key}
	for _, id := range c.sent {
		chain.Certificate = append(chain.Certificate, id.cert.Raw)
	}
	cfg := trusting(serverCA, nil)
	cfg.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return chain, nil }
	return cfg
}

// wantVerdicts starts one server that trusts the anchors of all the cases. It connects
// with each case's chain, and checks that exactly the cases without a refusal are
// served.
func wantVerdicts(t *testing.T, kind cluster.Kind, cases []chainCase, more settings) {
	var anchors strings.Builder
	for _, c := range cases {
		anchors.WriteString(c.anchor.certPEM())
	}
	ca := newAuthority()
	s := stores(t, "ssl.", ca.issue("node", "127.0.0.1"), ca, settings{"ssl.trustStore.location": harness.TempFile(t, "anchors.pem", anchors.String())})
	maps.Copy(s, more)
	addr := standaloneOf(t, kind, s).SpareAddr(0)
	harness.Eventually(t, "the secure port", func() bool { return answers(addr, cases[0].client(ca)) })
	for _, c := range cases {
		if served := answers(addr, c.client(ca)); served != (c.refusal == "") {
			t.Errorf("%s: served is %t", c.name, served)
		}
	}
}

func TestClientChainsPassAsInJava(t *testing.T) {
	t.Parallel()
	wantVerdicts(t, cluster.Zooid, chainCases(), nil)
}

func TestExpiredPinnedCertificatesFormAQuorum(t *testing.T) {
	t.Parallel()
	nodes := []*identity{selfSigned(expired), selfSigned(expired), selfSigned(expired)}
	trust := harness.TempFile(t, "trust.pem", nodes[0].certPEM()+nodes[1].certPEM()+nodes[2].certPEM())
	c := cluster.ForTest(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Settings: settings{"sslQuorum": "true", "ssl.quorum.trustStore.location": trust},
		Each: func(server *cluster.Server, s settings) {
			s["ssl.quorum.keyStore.location"] = harness.TempFile(t, "node.pem", nodes[server.ID-1].pem())
		},
	})
	wantReplication(t, c)
	harness.AwaitLog(t, c.Servers[0], "It is trusted all the same, as in Java. The same goes for 2 more")
}
