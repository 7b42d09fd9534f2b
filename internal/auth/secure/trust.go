package secure

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/auth/keystore"
)

// defaultMaxChain is Java's default limit on how many certificates the other side may send.
const defaultMaxChain = 10

// A role says whether a certificate's holder is the client or the server in a handshake.
type role string

const (
	asServer role = "serverAuth"
	asClient role = "clientAuth"
)

// anchors holds the certificates of a trust store, in the forms that verifying a chain needs.
type anchors struct {
	keystore.Trust
	pool      *x509.CertPool
	encodings nameEncodings
}

func loadAnchors(file keystore.File) (a *anchors, err error) {
	a = new(anchors)
	if file.Path != "" {
		if a.Trust, err = file.Trusted(); err != nil {
			return nil, err
		}
	}
	a.encodings = nameEncodingsOf(a.Certificates)
	// The pool must not be nil even if it is empty, or Go would trust the system's CAs.
	a.pool = a.Pool()
	return a, nil
}

// pins reports whether the trust store contains exactly this certificate.
func (a *anchors) pins(cert *x509.Certificate) bool {
	return slices.ContainsFunc(a.Certificates, cert.Equal)
}

// chains returns the valid certificate chains from sent[0] to a certificate in the trust store.
func (a *anchors) chains(sent []*x509.Certificate) ([][]*x509.Certificate, error) {
	build := func(certs []*x509.Certificate) ([][]*x509.Certificate, error) {
		options := x509.VerifyOptions{Roots: a.pool, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
		for _, cert := range certs[1:] {
			options.Intermediates.AddCert(asIntermediate(cert))
		}
		return certs[0].Verify(options)
	}
	if chains, err := build(sent); err == nil {
		return chains, nil
	}
	return build(withIssuerEncodings(sent, a.encodings))
}

// verifyChain accepts or rejects the other side's certificates as Java's PKIX trust manager
// would. Go builds the chains and checks their signatures, dates and constraints. Key usage is
// checked here, because Go's rules for it differ from Java's.
func (e *Endpoint) verifyChain(state tls.ConnectionState, holder role) error {
	sent, trusted := state.PeerCertificates, e.trusted.get()
	leaf := sent[0]
	if limit := e.maxChain(); len(sent) > limit {
		return fmt.Errorf("%q sent %d certificates, and the limit is %d; shorten its chain", Subject(leaf), len(sent), limit)
	}
	if trusted.pins(leaf) {
		return nil
	}
	chains, err := trusted.chains(sent)
	if err != nil {
		return e.explain(sent, trusted, err)
	}
	keyUsage := x509.KeyUsageDigitalSignature
	if holder == asServer && strings.HasPrefix(tls.CipherSuiteName(state.CipherSuite), "TLS_RSA_") {
		keyUsage = x509.KeyUsageKeyEncipherment
	}
	if err := checkUsage(leaf, holder, keyUsage); err != nil {
		return err
	}
	for _, chain := range chains {
		if err = e.checkIssuers(chain); err == nil {
			break
		}
	}
	return err
}

func (e *Endpoint) maxChain() int {
	if n := e.profile.MaxChain; n > 0 {
		return n
	}
	return defaultMaxChain
}

// checkIssuers checks a verified chain for weak issuer keys, name constraints and revocation.
// The last certificate is the trust anchor, which is not checked for revocation.
func (e *Endpoint) checkIssuers(chain []*x509.Certificate) error {
	for i, issuer := range chain[1:] {
		if key, ok := issuer.PublicKey.(*ecdsa.PublicKey); ok && key.Curve == elliptic.P224() {
			return fmt.Errorf("the key of %q is on P-224, which is too weak; replace that authority", Subject(issuer))
		}
		if isAnchor := i+2 == len(chain); !isAnchor {
			for _, below := range chain[:i+1] {
				if err := checkConstraints(below, issuer); err != nil {
					return err
				}
			}
		}
		if e.revocations != nil {
			if err := e.revocations.get().check(chain[i], issuer); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkUsage checks that the usage extensions of the leaf certificate allow both the role given
// in `holder` and the usage given in keyUsage. Only the leaf is checked, because Java ignores
// the extended key usage of the CAs above it.
func checkUsage(leaf *x509.Certificate, holder role, keyUsage x509.KeyUsage) error {
	extended, netscapeBit := []x509.ExtKeyUsage{x509.ExtKeyUsageAny, x509.ExtKeyUsageClientAuth}, 0
	if holder == asServer {
		extended, netscapeBit = []x509.ExtKeyUsage{
			x509.ExtKeyUsageAny, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageMicrosoftServerGatedCrypto, x509.ExtKeyUsageNetscapeServerGatedCrypto,
		}, 1
	}
	for _, extension := range leaf.Extensions {
		var lack string
		switch extension.Id.String() {
		case "2.5.29.15":
			if leaf.KeyUsage&keyUsage == 0 {
				lack = "its key usage lacks " + keyUsage.String()
			}
		case "2.5.29.37":
			if !slices.ContainsFunc(leaf.ExtKeyUsage, func(u x509.ExtKeyUsage) bool { return slices.Contains(extended, u) }) {
				lack = "its extended key usage lacks " + string(holder)
			}
		case "2.16.840.1.113730.1.1":
			var types asn1.BitString
			if _, err := asn1.Unmarshal(extension.Value, &types); err != nil || types.At(netscapeBit) == 0 {
				lack = "its Netscape certificate type lacks the usage " + string(holder)
			}
		}
		if lack != "" {
			return fmt.Errorf("the certificate of %q cannot be used, because %s; issue it again with that", Subject(leaf), lack)
		}
	}
	return nil
}

// checkDates fails for a certificate that is not valid now.
func checkDates(cert *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(cert.NotAfter):
		return fmt.Errorf("the certificate of %q expired at %s; renew it", Subject(cert), cert.NotAfter.Format(time.RFC3339))
	case now.Before(cert.NotBefore):
		return fmt.Errorf("the certificate of %q is not valid until %s; check the clocks", Subject(cert), cert.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// explain turns Go's verification error into one that names the faulty certificate and says how to fix it.
func (e *Endpoint) explain(sent []*x509.Certificate, trusted *anchors, err error) error {
	refused := []x509.SignatureAlgorithm{
		x509.UnknownSignatureAlgorithm, x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1, x509.DSAWithSHA1, x509.DSAWithSHA256,
	}
	for _, cert := range sent {
		if trusted.pins(cert) {
			break
		}
		if err := checkDates(cert); err != nil {
			return err
		}
		if slices.Contains(refused, cert.SignatureAlgorithm) {
			return fmt.Errorf("the certificate of %q is signed with SHA-1, MD5, DSA or another scheme that zooid lacks; "+
				"issue it again with SHA-256 and RSA or ECDSA", Subject(cert))
		}
	}
	cure := "issue it again from an authority that may sign it"
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		cure = "add its authority, or the certificate itself, to that store, and any intermediate certificate to its key store"
	}
	return fmt.Errorf("the certificate of %q does not pass the trust store %v (%w); %s", Subject(sent[0]), e.profile.TrustStore, err, cure)
}
