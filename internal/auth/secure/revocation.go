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

// clockSkew is how far outside its dates Java takes a revocation list.
const clockSkew = 15 * time.Minute

// revocations are the lists of one file.
type revocations struct {
	file  keystore.File
	lists []*revocationList
}

type revocationList struct {
	// Go's newer type cannot hold a list of version 1, which OpenSSL writes unless told to number them.
	signed  *pkix.CertificateList //nolint:staticcheck // See above.
	issuer  string
	serials map[string]bool
	scope   scope

	// signers has the outcome for each key that was tried, since the check reads the whole list.
	// Only keys of trusted authorities get here.
	signers sync.Map
}

// A scope is the issuing distribution point of RFC 5280, which confines a list to some of its issuer's certificates.
type scope struct {
	Point struct {
		Names []asn1.RawValue `asn1:"optional,tag:0"`
		// Relative is another way to write the names.
		Relative asn1.RawValue `asn1:"optional,tag:1"`
	} `asn1:"optional,tag:0"`
	OnlyLeaves      bool           `asn1:"optional,tag:1"`
	OnlyAuthorities bool           `asn1:"optional,tag:2"`
	OnlyReasons     asn1.BitString `asn1:"optional,tag:3"`
	Indirect        bool           `asn1:"optional,tag:4"`
	OnlyAttributes  bool           `asn1:"optional,tag:5"`
}

// loadRevocations checks the signatures that the trust store can. The issuer of another
// list may be an intermediate, which only a handshake shows.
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
	signed, err := x509.ParseDERCRL(der) //nolint:staticcheck // See revocationList.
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

// names reports whether the list gives cert's subject as its issuer.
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
		signed = keystore.AsIssuer(issuer).CheckCRLSignature(l.signed) == nil //nolint:staticcheck // See revocationList.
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

// checkDates fails for a list that Java would not use now. One with no next update is such a list.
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

// check passes a certificate only if a current list could name it, and none does.
// Java too refuses one whose state it cannot tell.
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
