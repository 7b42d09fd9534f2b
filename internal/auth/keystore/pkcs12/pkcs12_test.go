package pkcs12

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"strings"
	"testing"

	library "software.sslmate.com/src/go-pkcs12"
)

// encode creates a key and a certificate, and has another PKCS#12 library write them to a store.
// It returns the store, and the key and the certificate in DER.
func encode(t testing.TB, encoder *library.Encoder, secret string) (data, key, cert []byte) {
	t.Helper()
	public, private, err1 := ed25519.GenerateKey(nil)
	key, err2 := x509.MarshalPKCS8PrivateKey(private)
	cert, err3 := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	data, err4 := encoder.Encode(private, &x509.Certificate{Raw: cert}, nil, secret)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		t.Fatal(err)
	}
	return data, key, cert
}

func TestItReadsWhatAnotherImplementationWrites(t *testing.T) {
	try := func(name string, encoder *library.Encoder, secret string) {
		data, key, cert := encode(t, encoder, secret)
		store, err := Open(data, secret)
		if err != nil {
			t.Fatalf("%s with the password %q: %v", name, secret, err)
		}
		keys, err := store.Keys()
		if err != nil || !bytes.Equal(bytes.Join(keys, nil), key) || !bytes.Equal(bytes.Join(store.Certificates, nil), cert) || store.Trusted != nil {
			t.Errorf("%s with the password %q has other contents: %v", name, secret, err)
		}
		if _, err := Open(data, secret+"x"); encoder != library.Passwordless && !errors.Is(err, ErrPassword) {
			t.Errorf("%s with a wrong password: %v", name, err)
		}
	}
	try("no protection", library.Passwordless, "")
	for name, encoder := range map[string]*library.Encoder{
		"RC2": library.LegacyRC2, "3DES": library.LegacyDES, "AES": library.Modern2023, "PBMAC1": library.Modern2026,
	} {
		for _, secret := range []string{"", "a", "zoë ✓", strings.Repeat("long", 40)} {
			try(name, encoder, secret)
		}
	}
	// Each store has a new salt and so a new RC2 key, which exercises other entries of rc2Table.
	for range 50 {
		try("RC2", library.LegacyRC2.WithIterations(1), "a")
	}
}

func TestTooManyRoundsAreRefused(t *testing.T) {
	data, _, _ := encode(t, library.LegacyDES.WithIterations(0x10000), "a")
	_, err := Open(withoutMAC(t, bytes.ReplaceAll(data, []byte{2, 3, 1, 0, 0}, []byte{2, 3, 0x7f, 0, 0})), "a")
	if err == nil || !strings.Contains(err.Error(), "the limit is 5000000") {
		t.Errorf("got %v", err)
	}
}

func withoutMAC(t testing.TB, data []byte) []byte {
	t.Helper()
	var file struct {
		Version int
		Body    asn1.RawValue
	}
	_, err1 := asn1.Unmarshal(data, &file)
	data, err2 := asn1.Marshal(file)
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	return data
}

// The test removes the store's MAC. Otherwise the MAC check would reject every damaged store,
// and the rest of the parser would never see one.
func TestDamageNeverMakesACertificateTrusted(t *testing.T) {
	for _, encoder := range []*library.Encoder{library.LegacyRC2, library.Modern2023} {
		data, _, _ := encode(t, encoder.WithIterations(1), "a")
		data = withoutMAC(t, data)
		for i := range data {
			for _, flip := range []byte{1, 0x20, 0x80} {
				damaged := bytes.Clone(data)
				damaged[i] ^= flip
				store, err := Open(damaged, "a")
				if err != nil {
					continue
				}
				if keys, _ := store.Keys(); len(keys) > 1 || store.Trusted != nil {
					t.Errorf("damage at %d gave %d keys and %d trusted certificates", i, len(keys), len(store.Trusted))
				}
			}
		}
	}
}
