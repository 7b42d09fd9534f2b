package keystore

import (
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// errKeyKind is wrapped by the error for a key of a type that Go's TLS cannot use. Its text says
// how to replace the key.
var errKeyKind = errors.New("make a new key and certificate with keytool -genkeypair -keyalg RSA, " +
	"or with -keyalg EC on P-256, P-384 or P-521")

// pairAll matches each private key with its certificate chain. As in Java, a key of a type that
// TLS cannot use is skipped, and is an error only if the store has no usable key.
func pairAll(keys, certsDER [][]byte) (paired []tls.Certificate, err error) {
	certs, unreadable, err := parseCertificates(certsDER)
	if err != nil {
		return nil, err
	}
	var unusable error
	for _, der := range keys {
		key, err := parseKey(der)
		if errors.Is(err, errKeyKind) {
			unusable = cmp.Or(unusable, err)
			continue
		} else if err != nil {
			return nil, err
		}
		chain, found := pair(key, certs)
		switch {
		case found:
			paired = append(paired, chain)
		case len(unreadable) > 0:
			return nil, fmt.Errorf("%w; issue it again", unreadable[0])
		default:
			return nil, errors.New("it holds no certificate that matches its private key")
		}
	}
	if len(paired) == 0 {
		return nil, unusable
	}
	return paired, nil
}

// parseKey parses a private key as PKCS#1, SEC 1 or PKCS#8. It tries all three, because the
// label of a PEM block may be wrong.
func parseKey(der []byte) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	key, err := x509.ParsePKCS8PrivateKey(der)
	if signer, ok := key.(crypto.Signer); ok && err == nil {
		return signer, nil
	}
	var envelope struct {
		Version int
		Kind    pkix.AlgorithmIdentifier
	}
	if _, damaged := asn1.Unmarshal(der, &envelope); damaged != nil {
		return nil, errors.New("its private key is damaged, or on an elliptic curve that zooid lacks")
	}
	return nil, fmt.Errorf("zooid cannot use its private key, which is %s; %w", keyKind(envelope.Kind.Algorithm), errKeyKind)
}

const oidRSAPSS = "1.2.840.113549.1.1.10"

func keyKind(oid asn1.ObjectIdentifier) string {
	return cmp.Or(map[string]string{
		oidRSAPSS:              "an RSA-PSS key",
		"1.2.840.10040.4.1":    "a DSA key",
		"1.3.101.113":          "an Ed448 key",
		"1.2.840.10045.2.1":    "an EC key that is damaged or on another curve",
		"1.2.840.113549.1.1.1": "a damaged RSA key",
	}[oid.String()], "a key of type "+oid.String())
}

// pair finds the certificate in certs that matches the private key. It then builds that
// certificate's chain from the issuers in certs.
func pair(key crypto.Signer, certs []*x509.Certificate) (paired tls.Certificate, found bool) {
	public := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	i := slices.IndexFunc(certs, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if i < 0 {
		return paired, false
	}
	paired = tls.Certificate{PrivateKey: key, Leaf: certs[i]}
	for rest := slices.Clone(certs); i >= 0; {
		last := rest[i]
		paired.Certificate = append(paired.Certificate, last.Raw)
		rest = slices.DeleteFunc(rest, last.Equal)
		i = slices.IndexFunc(rest, func(c *x509.Certificate) bool {
			// Compare the names as text, because Java treats different encodings of a name as equal.
			return strings.EqualFold(c.Subject.String(), last.Issuer.String()) &&
				AsIssuer(c).CheckSignature(last.SignatureAlgorithm, last.RawTBSCertificate, last.Signature) == nil
		})
	}
	return paired, true
}
