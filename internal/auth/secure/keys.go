package secure

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/auth/keystore"
)

// loadKeys reads the key store. On a reload it rejects a store whose certificates have all
// expired, unless the trust store holds one of them. At startup it accepts such a store, because
// the server's other ports may still be useful and renewing the store needs no restart.
func (e *Endpoint) loadKeys() ([]tls.Certificate, error) {
	file := e.profile.KeyStore
	keys, err := file.Keys()
	if errors.Is(err, keystore.ErrNoKey) && file.KeyPath == "" {
		return nil, fmt.Errorf("%w; add the key to that file, or name its own PEM file in %s", err, e.profile.KeyFileSetting())
	} else if err != nil {
		return nil, err
	}
	usable := func(key tls.Certificate) bool {
		return time.Now().Before(key.Leaf.NotAfter) || e.trusted.get().pins(key.Leaf)
	}
	if renewal := e.keys != nil; renewal && !slices.ContainsFunc(keys, usable) {
		return nil, fmt.Errorf("key store %v: %w", file, checkDates(keys[0].Leaf))
	}
	return keys, nil
}

// checkFit returns an error if the certificate's dates or key usage make it unfit for the role
// (client or server) given in `holder`. The other side would then accept the certificate only if
// its trust store holds that exact certificate.
func checkFit(leaf *x509.Certificate, holder role) error {
	if err := checkDates(leaf); err != nil {
		return err
	}
	return checkUsage(leaf, holder, x509.KeyUsageDigitalSignature)
}

// keysFor returns the keys whose certificates are valid for the role given in `holder`. If there
// is no such key, it returns all the keys. A store may have one key for the server role and
// another for the client role.
func keysFor(keys []tls.Certificate, holder role) []tls.Certificate {
	if fit := slices.DeleteFunc(slices.Clone(keys), func(key tls.Certificate) bool { return checkFit(key.Leaf, holder) != nil }); len(fit) > 0 {
		return fit
	}
	return keys
}

// callerKey chooses the client certificate when this server dials a peer. It prefers a certificate
// from a CA that the peer asks for. If there is none, Go would send nothing, but callerKey sends
// the first certificate. The peer may trust that exact certificate, or can at least report why the
// certificate is rejected.
func (e *Endpoint) callerKey(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	keys := keysFor(e.keys.get(), asClient)
	i := slices.IndexFunc(keys, func(key tls.Certificate) bool { return request.SupportsCertificate(&key) == nil })
	return &keys[max(i, 0)], nil
}
