package secure

import (
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/zooid/zooid/internal/auth/keystore"
)

// storeWarnings returns the problems in stores that loaded successfully, such as an expired certificate.
func (e *Endpoint) storeWarnings() []error {
	all := slices.Concat(e.trustWarnings(), e.keyWarnings())
	if e.revocations != nil {
		r := e.revocations.get()
		all = append(all, firstOf(r.lists, "revocation file", r.file, "Certificates that need it are refused until it is replaced", (*revocationList).checkDates))
	}
	return slices.DeleteFunc(all, func(err error) bool { return err == nil })
}

func (e *Endpoint) trustWarnings() []error {
	trusted, file := e.trusted.get(), e.profile.TrustStore
	const store = "trust store"
	return []error{
		firstOf(trusted.Unreadable, store, file, "It is left out", func(err error) error { return err }),
		firstOf(trusted.Certificates, store, file, "It is trusted all the same, as in Java", checkDates),
		firstOf(trusted.Certificates, store, file, "Until then its holder cannot connect", func(cert *x509.Certificate) error {
			// OpenSSL marks a self-signed certificate as a CA even if it is for a host. So treat
			// a CA certificate as an issuer only if it has no DNS name and no IP address.
			if cert.IsCA && len(cert.DNSNames)+len(cert.IPAddresses) == 0 {
				cert = keystore.AsIssuer(cert)
			}
			if err := keystore.CheckKeyKind(cert); err != nil {
				return fmt.Errorf("zooid cannot use the certificate of %q, because %w", Subject(cert), err)
			}
			return nil
		}),
	}
}

// keyWarnings checks the certificate that this server presents to callers. A fault is only a
// warning, because a caller that has this exact certificate in its trust store accepts it
// anyway.
func (e *Endpoint) keyWarnings() []error {
	leaf := []*x509.Certificate{keysFor(e.keys.get(), asServer)[0].Leaf}
	const effect = "Until then, only callers that have this very certificate in their trust store accept it"
	return []error{firstOf(leaf, "key store", e.profile.KeyStore, effect, func(cert *x509.Certificate) error { return checkFit(cert, asServer) })}
}

// firstOf returns an error that describes the first faulty item and only counts the others,
// since a store may have hundreds. It returns nil if no item has a fault.
func firstOf[T any](items []T, kind string, file keystore.File, effect string, fault func(T) error) error {
	var faults []error
	for _, item := range items {
		if err := fault(item); err != nil {
			faults = append(faults, err)
		}
	}
	switch len(faults) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s %v: %w. %s", kind, file, faults[0], effect)
	}
	return fmt.Errorf("%s %v: %w. %s. The same goes for %d more", kind, file, faults[0], effect, len(faults)-1)
}
