package keystore

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"time"
)

// Trust is the contents of a trust store.
type Trust struct {
	Certificates []*x509.Certificate
	// Unreadable holds an error for each certificate that was left out because Go cannot parse
	// it. Java reads more kinds of certificate than Go, and one such entry must not make the
	// whole store unusable.
	Unreadable []error
}

// Pool returns the certificates as a pool of roots that behave like Java's trust anchors: their
// validity dates and unknown critical extensions are ignored.
func (t Trust) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range t.Certificates {
		anchor := *AsIssuer(cert)
		anchor.NotBefore, anchor.NotAfter = time.Time{}, time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
		anchor.UnhandledCriticalExtensions = nil
		pool.AddCert(&anchor)
	}
	return pool
}

// parseCertificates parses DER certificates. If a certificate is well-formed but Go does not
// support it, its error goes into the result `unreadable`. The result err is set only for data
// that is not a certificate at all.
func parseCertificates(all [][]byte) (certs []*x509.Certificate, unreadable []error, err error) {
	for i, der := range all {
		cert, err := x509.ParseCertificate(der)
		if err == nil {
			certs = append(certs, cert)
			continue
		}
		var envelope struct {
			Body      asn1.RawValue
			Algorithm pkix.AlgorithmIdentifier
			Signature asn1.BitString
		}
		if _, damaged := asn1.Unmarshal(der, &envelope); damaged != nil {
			return nil, nil, fmt.Errorf("certificate %d is damaged: %w", i+1, err)
		}
		unreadable = append(unreadable, fmt.Errorf("zooid cannot read certificate %d: %w", i+1, err))
	}
	return certs, unreadable, nil
}

type publicKeyInfo struct {
	Kind pkix.AlgorithmIdentifier
	Key  asn1.BitString
}

func publicKeyOf(cert *x509.Certificate) (info publicKeyInfo) {
	// This cannot fail, because the key info was parsed along with the certificate.
	_, _ = asn1.Unmarshal(cert.RawSubjectPublicKeyInfo, &info)
	return info
}

// AsIssuer returns cert in a form that can verify signatures. Go does not parse an RSA-PSS
// public key, which is an ordinary RSA key with another OID, so AsIssuer returns a copy with
// that key filled in.
func AsIssuer(cert *x509.Certificate) *x509.Certificate {
	if cert.PublicKey != nil {
		return cert
	}
	info := publicKeyOf(cert)
	key, err := x509.ParsePKCS1PublicKey(info.Key.Bytes)
	if err != nil || info.Kind.Algorithm.String() != oidRSAPSS {
		return cert
	}
	issuer := *cert
	issuer.PublicKey, issuer.PublicKeyAlgorithm = key, x509.RSA
	return &issuer
}

// CheckKeyKind returns an error if zooid's TLS cannot use cert's type of key. The holder of such
// a certificate could not complete a handshake with zooid.
func CheckKeyKind(cert *x509.Certificate) error {
	if cert.PublicKey != nil && cert.PublicKeyAlgorithm != x509.DSA {
		return nil
	}
	return fmt.Errorf("it has %s; %w", keyKind(publicKeyOf(cert).Kind.Algorithm), errKeyKind)
}
