package keystore

import (
	"bytes"
	"crypto/sha1"
	"crypto/tls"
	"errors"
	"fmt"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"

	"github.com/zooid/zooid/internal/auth/keystore/pkcs12"
)

const jksMagic = "\xfe\xed\xfe\xed"

type jksFormat struct{}

func (jksFormat) keys(data []byte, password string) (paired []tls.Certificate, err error) {
	store, secret, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	var unusable error
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, secret)
		if err != nil {
			return nil, fmt.Errorf("key %q does not open with the store's password; change its own with keytool -keypasswd", alias)
		}
		var chain [][]byte
		for _, cert := range entry.CertificateChain {
			chain = append(chain, cert.Content)
		}
		key, err := pairAll([][]byte{entry.PrivateKey}, chain)
		if err != nil {
			unusable = fmt.Errorf("entry %q: %w", alias, err)
			if !errors.Is(err, errKeyKind) {
				return nil, unusable
			}
		}
		paired = append(paired, key...)
	}
	if len(paired) == 0 {
		return nil, unusable
	}
	return paired, nil
}

func (jksFormat) trusted(data []byte, password string) (certs [][]byte, err error) {
	store, _, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		// An entry that is not a trusted certificate is a private key, and is skipped.
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			certs = append(certs, entry.Certificate.Content)
		}
	}
	return certs, nil
}

// openJKS checks and loads a JKS store. It also returns the password in the form that the
// library needs, with one byte for each character.
func openJKS(data []byte, password string) (store jks.KeyStore, secret []byte, err error) {
	if secret, err = charmap.ISO8859_1.NewEncoder().Bytes([]byte(password)); err != nil {
		return store, nil, errors.New("a JKS password must be in ISO-8859-1; change it with keytool -storepasswd")
	}
	// Check the store's integrity hash first. The library checks it last, after allocating as
	// much memory as a damaged length field asks for.
	seal := sha1.New()
	for _, b := range secret {
		seal.Write([]byte{0, b})
	}
	seal.Write([]byte("Mighty Aphrodite"))
	seal.Write(data[:max(len(data)-sha1.Size, 0)])
	if !bytes.HasSuffix(data, seal.Sum(nil)) {
		return store, nil, pkcs12.ErrPassword
	}
	store = jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	return store, secret, store.Load(bytes.NewReader(data), secret)
}
