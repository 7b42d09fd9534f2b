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

// loadKeys refuses a renewal that has expired, unless the trust store holds it. At the
// start it takes one: the other ports may still be of use, and a renewal needs no restart.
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

// checkFit fails for a leaf that would pass in that role only where it is pinned.
func checkFit(leaf *x509.Certificate, holder role) error {
	if err := checkDates(leaf); err != nil {
		return err
	}
	return checkUsage(leaf, holder, x509.KeyUsageDigitalSignature)
}

// keysFor returns the keys that fit a role, or all if none does. A store may have one for each.
func keysFor(keys []tls.Certificate, holder role) []tls.Certificate {
	if fit := slices.DeleteFunc(slices.Clone(keys), func(key tls.Certificate) bool { return checkFit(key.Leaf, holder) != nil }); len(fit) > 0 {
		return fit
	}
	return keys
}

// callerKey prefers a key from an authority that the other side names. Failing that Go would
// send none, though the other side may hold the certificate itself, or would tell why it is refused.
func (e *Endpoint) callerKey(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	keys := keysFor(e.keys.get(), asClient)
	i := slices.IndexFunc(keys, func(key tls.Certificate) bool { return request.SupportsCertificate(&key) == nil })
	return &keys[max(i, 0)], nil
}
