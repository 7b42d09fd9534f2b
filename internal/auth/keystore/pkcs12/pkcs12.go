// Package pkcs12 reads the keys and certificates of a PKCS#12 file (RFC 7292). It returns them
// in DER, for the caller to parse.
//
// The existing Go libraries are not used, because they do not say which certificates Java has
// marked as trusted, and they reject several kinds of file that keytool writes.
package pkcs12

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
)

const (
	oidData          = "1.2.840.113549.1.7.1"
	oidEncryptedData = "1.2.840.113549.1.7.6"
	oidKeyBag        = "1.2.840.113549.1.12.10.1.1"
	oidShroudedBag   = "1.2.840.113549.1.12.10.1.2"
	oidCertBag       = "1.2.840.113549.1.12.10.1.3"
	oidJavaTrusted   = "2.16.840.1.113894.746875.1.1"
)

// ErrPassword means that the password is wrong, or that the file is damaged in a way that looks the same.
var ErrPassword = errors.New("the password is wrong, or the file is damaged")

// A Store is the contents of a PKCS#12 file.
type Store struct {
	// Certificates holds every certificate of the file, in DER.
	Certificates [][]byte
	// Trusted holds the certificates that have Java's trusted-certificate attribute, in DER.
	Trusted [][]byte

	keyBags  []bag
	password password
}

type section struct {
	Type    asn1.ObjectIdentifier
	Content asn1.RawValue `asn1:"tag:0,explicit"`
}

type bag struct {
	Type       asn1.ObjectIdentifier
	Value      asn1.RawValue `asn1:"tag:0,explicit"`
	Attributes []attribute   `asn1:"set,optional"`
}

type attribute struct {
	Type   asn1.ObjectIdentifier
	Values asn1.RawValue
}

// Open checks the file's MAC, if it has one, and decrypts its certificates.
func Open(data []byte, secret string) (*Store, error) {
	p := newPassword(secret)
	store, err := open(data, p)
	if secret == "" && errors.Is(err, ErrPassword) {
		// Programs differ on whether an empty password is encoded as two zero bytes or as no
		// bytes, so try the second form too.
		return open(data, password{})
	}
	return store, err
}

func open(data []byte, p password) (*Store, error) {
	var file struct {
		Version int
		Body    section
		MAC     asn1.RawValue `asn1:"optional"`
	}
	if err := decode(data, &file); err != nil {
		return nil, err
	}
	if file.Version != 3 || file.Body.Type.String() != oidData {
		return nil, errors.New("it is not of version 3, or not protected by a password")
	}
	var body []byte
	if err := decode(file.Body.Content.Bytes, &body); err != nil {
		return nil, err
	}
	if file.MAC.FullBytes != nil {
		if err := p.checkMAC(file.MAC.FullBytes, body); err != nil {
			return nil, err
		}
	}
	var sections []section
	if err := decode(body, &sections); err != nil {
		return nil, err
	}
	store := &Store{password: p}
	for _, s := range sections {
		if err := store.addSection(s); err != nil {
			return nil, err
		}
	}
	return store, nil
}

func (s *Store) addSection(from section) error {
	plain, err := s.password.openSection(from)
	if err != nil {
		return err
	}
	var bags []bag
	if err := decode(plain, &bags); err != nil {
		return err
	}
	// Only keys and certificates are kept. TLS has no use for other kinds of bag, such as secret keys.
	for _, b := range bags {
		switch b.Type.String() {
		case oidKeyBag, oidShroudedBag:
			s.keyBags = append(s.keyBags, b)
		case oidCertBag:
			var cert struct {
				Type asn1.ObjectIdentifier
				DER  []byte `asn1:"tag:0,explicit"`
			}
			if err := decode(b.Value.Bytes, &cert); err != nil {
				return err
			}
			s.Certificates = append(s.Certificates, cert.DER)
			if slices.ContainsFunc(b.Attributes, func(a attribute) bool { return a.Type.String() == oidJavaTrusted }) {
				s.Trusted = append(s.Trusted, cert.DER)
			}
		}
	}
	return nil
}

func (p password) openSection(s section) (plain []byte, err error) {
	switch s.Type.String() {
	case oidData:
		err = decode(s.Content.Bytes, &plain)
		return plain, err
	case oidEncryptedData:
		var encrypted struct {
			Version int
			Content struct {
				Type   asn1.ObjectIdentifier
				Scheme pkix.AlgorithmIdentifier
				Data   []byte `asn1:"tag:0"`
			}
		}
		if err := decode(s.Content.Bytes, &encrypted); err != nil {
			return nil, err
		}
		return p.decrypt(encrypted.Content.Scheme, encrypted.Content.Data)
	}
	return nil, unsupported("kind of section", s.Type)
}

// Keys decrypts the private keys and returns them in PKCS#8. Open does not decrypt them, because
// a file that is used as a trust store may hold keys with other passwords.
func (s *Store) Keys() (keys [][]byte, err error) {
	for _, b := range s.keyBags {
		key := b.Value.Bytes
		if b.Type.String() == oidShroudedBag {
			if key, err = s.password.decryptKey(key); err != nil {
				return nil, err
			}
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// DecryptKey decrypts an encrypted PKCS#8 key. It is exported because PEM files hold encrypted
// keys in the same format as PKCS#12 stores.
func DecryptKey(der []byte, secret string) ([]byte, error) {
	return newPassword(secret).decryptKey(der)
}

func (p password) decryptKey(der []byte) ([]byte, error) {
	var key struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if err := decode(der, &key); err != nil {
		return nil, err
	}
	return p.decrypt(key.Scheme, key.Data)
}

func decode(der []byte, into any) error {
	if rest, err := asn1.Unmarshal(der, into); err != nil || len(rest) > 0 {
		return errors.New("it is cut short, damaged, or not in DER")
	}
	return nil
}

func unsupported(what string, oid asn1.ObjectIdentifier) error {
	return fmt.Errorf("zooid lacks its %s, %v", what, oid)
}
