package keystore

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/auth/keystore/pkcs12"
)

type pkcs12Format struct{}

func (pkcs12Format) keys(data []byte, password string) ([]tls.Certificate, error) {
	store, err := pkcs12.Open(data, password)
	if err != nil {
		return nil, explainPKCS12(err)
	}
	keys, err := store.Keys()
	if err != nil {
		return nil, explainPKCS12(err)
	}
	return pairAll(keys, store.Certificates)
}

func (pkcs12Format) trusted(data []byte, password string) ([][]byte, error) {
	store, err := pkcs12.Open(data, password)
	if err != nil {
		return nil, explainPKCS12(err)
	}
	return store.Trusted, nil
}

func explainPKCS12(err error) error {
	if errors.Is(err, pkcs12.ErrPassword) {
		return err
	}
	return fmt.Errorf("cannot be used as PKCS#12 (%w); write it again with keytool -importkeystore, or use a PEM file", err)
}
