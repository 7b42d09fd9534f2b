package secure

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/auth/keystore"
)

// clockSkew is how long before or after its validity period Java still accepts a revocation list.
const clockSkew = 15 * time.Minute

// revocations holds the certificate revocation lists (CRLs) of one file.
type revocations struct {
	file  keystore.File
	lists []*revocationList
}

type revocationList struct {
	// signed is the parsed list. It has a deprecated type because x509.RevocationList cannot
	// hold a version 1 list, which OpenSSL writes unless it is told to number its lists.
	signed  *pkix.CertificateList //nolint:staticcheck // Only this type can hold a version 1 list.
	issuer  string
	serials map[string]bool
	scope   scope

	// signers caches, for each public key, whether that key signed the list, because verifying
	// the signature hashes the whole list. Only keys of trusted CAs are tried, so the cache
	// stays small.
	signers sync.Map
}

// A scope is RFC 5280's issuing distribution point extension, which limits a revocation list to
// some of its issuer's certificates.
type scope struct {
	Point struct {
		Names []asn1.RawValue `asn1:"optional,tag:0"`
		// Relative is RFC 5280's nameRelativeToCRLIssuer, an alternative to Names that zooid rejects.
		Relative asn1.RawValue `asn1:"optional,tag:1"`
	} `asn1:"optional,tag:0"`
	OnlyLeaves      bool           `asn1:"optional,tag:1"`
	OnlyAuthorities bool           `asn1:"optional,tag:2"`
	OnlyReasons     asn1.BitString `asn1:"optional,tag:3"`
	Indirect        bool           `asn1:"optional,tag:4"`
	OnlyAttributes  bool           `asn1:"optional,tag:5"`
}

// loadRevocations reads the revocation lists in file, and verifies the signature of each list
// whose issuer is in the trust store. Any other list may come from an intermediate CA, whose
// certificate is seen only in a handshake, so it is verified then.
func loadRevocations(file keystore.File, trusted *anchors) (*revocations, error) {
	all, err := file.RevocationLists()
	if err != nil {
		return nil, fmt.Errorf("revocation file %v: %w", file, err)
	}
	r := &revocations{file: file}
	for i, der := range all {
		list, err := parseList(der)
		if err == nil && slices.ContainsFunc(trusted.Certificates, list.names) && !slices.ContainsFunc(trusted.Certificates, list.isFrom) {
			err = errors.New("its signature is not from a key that may sign lists for " + list.issuer + "; fetch it again from that authority")
		}
		if err != nil {
			return nil, fmt.Errorf("revocation file %v: list %d: %w", file, i+1, err)
		}
		r.lists = append(r.lists, list)
	}
	return r, nil
}

func parseList(der []byte) (*revocationList, error) {
	signed, err := x509.ParseDERCRL(der) //nolint:staticcheck // Its replacement cannot parse a version 1 list.
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or not a revocation list: %w", err)
	}
	body := &signed.TBSCertList
	list := &revocationList{signed: signed, issuer: body.Issuer.String(), serials: map[string]bool{}}
	for _, entry := range body.RevokedCertificates {
		list.serials[entry.SerialNumber.Text(16)] = true
	}
	body.RevokedCertificates = nil
	const oidDelta, oidScope = "2.5.29.27", "2.5.29.28"
	for _, extension := range body.Extensions {
		switch oid, s := extension.Id.String(), &list.scope; {
		case oid == oidScope:
			_, err := asn1.Unmarshal(extension.Value, s)
			if err != nil || s.Point.Relative.FullBytes != nil || s.OnlyReasons.BitLength > 0 || s.Indirect || s.OnlyAttributes {
				return nil, errors.New("it is indirect, or has a scope that zooid lacks; use the issuer's full list")
			}
		case oid == oidDelta || extension.Critical:
			return nil, fmt.Errorf("it is a delta, or has a critical extension that zooid lacks (%s); use the issuer's full list", oid)
		}
	}
	return list, nil
}

// names reports whether the list's issuer name is the subject of cert.
func (l *revocationList) names(cert *x509.Certificate) bool {
	return slices.Equal(parseName(cert.RawSubject), nameParts(l.signed.TBSCertList.Issuer))
}

func (l *revocationList) isFrom(issuer *x509.Certificate) bool {
	if !l.names(issuer) || issuer.KeyUsage != 0 && issuer.KeyUsage&x509.KeyUsageCRLSign == 0 {
		return false
	}
	key := string(issuer.RawSubjectPublicKeyInfo)
	signed, known := l.signers.Load(key)
	if !known {
		signed = keystore.AsIssuer(issuer).CheckCRLSignature(l.signed) == nil //nolint:staticcheck // Its replacement cannot take a version 1 list.
		l.signers.Store(key, signed)
	}
	return signed.(bool)
}

func (s scope) covers(cert *x509.Certificate) bool {
	if s.OnlyLeaves && cert.IsCA || s.OnlyAuthorities && !cert.IsCA {
		return false
	}
	return len(s.Point.Names) == 0 || slices.ContainsFunc(s.Point.Names, func(name asn1.RawValue) bool {
		return slices.Contains(cert.CRLDistributionPoints, string(name.Bytes))
	})
}

// checkDates returns an error if Java would not use the list at this time: it is stale, is not
// valid yet, or has no date for its next update.
func (l *revocationList) checkDates() error {
	switch body, now := l.signed.TBSCertList, time.Now(); {
	case body.NextUpdate.IsZero():
		return fmt.Errorf("the list of %q has no date for its next update", l.issuer)
	case now.After(body.NextUpdate.Add(clockSkew)):
		return fmt.Errorf("the list of %q has been stale since %s", l.issuer, body.NextUpdate.Format(time.RFC3339))
	case now.Before(body.ThisUpdate.Add(-clockSkew)):
		return fmt.Errorf("the list of %q is not valid until %s", l.issuer, body.ThisUpdate.Format(time.RFC3339))
	}
	return nil
}

// check returns nil only if at least one current list covers cert, and none of those lists
// revokes cert. Like Java, this method rejects a certificate whose revocation status is unknown.
func (r *revocations) check(cert, issuer *x509.Certificate) error {
	doubt := fmt.Errorf("no list signed by %q covers it", Subject(issuer))
	cleared := false
	for _, list := range r.lists {
		if !list.scope.covers(cert) || !list.isFrom(issuer) {
			continue
		}
		if err := list.checkDates(); err != nil {
			doubt = err
			continue
		}
		if list.serials[cert.SerialNumber.Text(16)] {
			return fmt.Errorf("the certificate of %q is revoked in %v; issue a new one", Subject(cert), r.file)
		}
		cleared = true
	}
	if !cleared {
		return fmt.Errorf("the certificate of %q cannot be checked for revocation, because %w; put a current list in %v", Subject(cert), doubt, r.file)
	}
	return nil
}
