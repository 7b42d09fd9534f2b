// Package keystore reads private keys and trusted certificates from PEM, JKS and PKCS#12 files,
// and revocation lists from PEM and DER files. The caller decides whether the certificates are
// valid.
//
// The format is detected from a file's contents and not from its name, because keytool writes
// PKCS#12 even to a file named .jks.
package keystore

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	maxFile       = 16 << 20
	byteOrderMark = "\ufeff"
)

// ErrNoKey means that a key store contains no private key.
var ErrNoKey = errors.New("it holds no private key")

// A File says where a key store or a trust store is, and what its password is.
type File struct {
	Path string
	// KeyPath, if not empty, is a separate PEM file with the private key for the PEM certificates at Path.
	KeyPath  string
	Password string
	// PasswordPath, if not empty, is a file that holds the password. It takes precedence over Password.
	PasswordPath string
}

// String returns the store's quoted paths, for use in messages.
func (f File) String() string {
	if f.KeyPath == "" {
		return strconv.Quote(f.Path)
	}
	return fmt.Sprintf("%q with the key file %q", f.Path, f.KeyPath)
}

// Keys returns each private key of the store, with its chain of certificates.
func (f File) Keys() ([]tls.Certificate, error) {
	keys, err := load(f, format.keys)
	if err == nil && len(keys) == 0 {
		err = ErrNoKey
	}
	if err != nil {
		return nil, fmt.Errorf("key store %v: %w", f, err)
	}
	return keys, nil
}

// Trusted returns the certificates that the store marks as trusted.
func (f File) Trusted() (trust Trust, err error) {
	certs, err := load(f, format.trusted)
	if err == nil {
		trust.Certificates, trust.Unreadable, err = parseCertificates(certs)
	}
	switch {
	case err != nil:
	case len(trust.Certificates) > 0:
		return trust, nil
	case len(trust.Unreadable) > 0:
		err = fmt.Errorf("%w; issue it again", trust.Unreadable[0])
	default:
		err = errors.New("it holds no trusted certificate; add one with keytool -importcert, or use a PEM file")
	}
	return Trust{}, fmt.Errorf("trust store %v: %w", f, err)
}

// Fingerprint returns a hash of the contents of the store's files, for detecting changes.
func (f File) Fingerprint() [sha256.Size]byte {
	sum := sha256.New()
	for _, path := range []string{f.Path, f.KeyPath, f.PasswordPath} {
		// A file that cannot be read counts as empty. The error is reported when the store is loaded.
		data, _ := readFile(path)
		sum.Write(data)
	}
	return [sha256.Size]byte(sum.Sum(nil))
}

// RevocationLists returns the DER encoding of each revocation list in the file. A PEM file may
// hold several lists, and a DER file holds one.
func (f File) RevocationLists() (lists [][]byte, err error) {
	data, err := readFile(f.Path)
	if err != nil {
		return nil, err
	}
	if isDER(data) {
		return [][]byte{data}, nil
	}
	blocks, err := splitPEM(data)
	if err != nil {
		return nil, err
	}
	lists = blocksOf("X509 CRL", blocks)
	if len(lists) == 0 {
		return nil, errors.New("it holds no revocation list in PEM or DER")
	}
	return lists, nil
}

type format interface {
	keys(data []byte, password string) ([]tls.Certificate, error)
	trusted(data []byte, password string) ([][]byte, error)
}

func load[T any](f File, decode func(format, []byte, string) ([]T, error)) ([]T, error) {
	data, err := f.contents()
	if err != nil {
		return nil, err
	}
	password, err := f.password()
	if err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(data, []byte(jksMagic)):
		return decode(jksFormat{}, data, password)
	case isDER(data):
		return decode(pkcs12Format{}, data, password)
	case bytes.Contains(data, []byte(pemBegin)):
		return decode(pemFormat{}, data, password)
	}
	return nil, errors.New("it is not a PEM, JKS or PKCS#12 file")
}

func isDER(data []byte) bool {
	// 0x30 is the ASN.1 SEQUENCE tag, but also the character '0'. The second byte tells DER from
	// ASCII text: in a sequence of 128 bytes or more, that byte is 0x80 or above.
	const longSequence = 0x30
	return len(data) > 1 && data[0] == longSequence && data[1] >= 0x80
}

func (f File) contents() ([]byte, error) {
	data, err := readFile(f.Path)
	if err != nil || f.KeyPath == "" {
		return data, err
	}
	key, err := readFile(f.KeyPath)
	if err != nil {
		return nil, fmt.Errorf("the key file: %w", err)
	}
	if !bytes.Contains(data, []byte(pemBegin)) || !bytes.Contains(key, []byte(pemBegin)) {
		return nil, errors.New("a certificate and a key in separate files must both be PEM")
	}
	return slices.Concat(data, []byte("\n"), key), nil
}

func (f File) password() (string, error) {
	if f.PasswordPath == "" {
		return f.Password, nil
	}
	text, err := readFile(f.PasswordPath)
	if err != nil {
		return "", fmt.Errorf("its password file %q: %w", f.PasswordPath, err)
	}
	return strings.TrimRight(strings.TrimPrefix(string(text), byteOrderMark), "\r\n"), nil
}

// readFile reads a file of at most maxFile bytes. Its errors omit the path, which the callers add.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(data) > maxFile {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	}
	return data, nil
}
