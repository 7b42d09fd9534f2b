package tls

import (
	"bytes"
	"crypto/x509"
	"strings"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/zooid/zooid/internal/auth/keystore"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func (id *identity) p12(ca *identity) string {
	return string(harness.Must(pkcs12.Modern2023.Encode(id.key, id.cert, []*x509.Certificate{ca.cert}, password)))
}

func (id *identity) jks(t *testing.T, ca *identity) string {
	store := jks.New()
	harness.Check(t, store.SetPrivateKeyEntry("node", jks.PrivateKeyEntry{
		PrivateKey:       harness.Must(x509.MarshalPKCS8PrivateKey(id.key)),
		CertificateChain: []jks.Certificate{{Type: "X.509", Content: id.cert.Raw}, {Type: "X.509", Content: ca.cert.Raw}},
	}, []byte(password)))
	var b bytes.Buffer
	harness.Check(t, store.Store(&b, []byte(password)))
	return b.String()
}

func TestKeyStores(t *testing.T) {
	ca := newAuthority()
	node := ca.issue("node")
	chain := node.certPEM() + ca.certPEM()
	encrypted := block("ENCRYPTED PRIVATE KEY", harness.Must(pkcs8.MarshalPrivateKey(node.key, []byte(password), nil))) + chain
	passwordFile := harness.TempFile(t, "password", "\ufeff"+password+"\r\n")
	for name, contents := range map[string]string{
		"PEM":           node.keyPEM() + chain,
		"PEM, reversed": ca.certPEM() + node.certPEM() + node.keyPEM(),
		"PEM, Windows":  "\ufeff" + strings.ReplaceAll(node.keyPEM()+"\ufeff"+chain, "\n", " \r\n"),
		"PEM, SEC 1":    block("EC PRIVATE KEY", harness.Must(x509.MarshalECPrivateKey(node.key))) + chain,
		"PEM, PBES2":    encrypted,
		"JKS":           node.jks(t, ca),
		"PKCS#12":       node.p12(ca),
	} {
		keys, err := keystore.File{Path: harness.TempFile(t, "store", contents), Password: "overridden", PasswordPath: passwordFile}.Keys()
		if err != nil || len(keys) != 1 || !keys[0].Leaf.Equal(node.cert) || len(keys[0].Certificate) != 2 {
			t.Errorf("%s gave %d keys, or the wrong chain: %v", name, len(keys), err)
		}
	}
	for _, bad := range []struct{ contents, cause string }{
		{"", "not a PEM, JKS or PKCS#12"},
		{chain, "no private key"},
		{ca.issue("other").keyPEM() + chain, "no certificate that matches"},
		{node.pem() + ca.certPEM()[:200], "cut short"},
		{encrypted, "cannot decrypt"},
		{node.jks(t, ca), "password is wrong"},
		{node.jks(t, ca)[:6], "damaged"},
		{node.p12(ca), "password is wrong"},
		{node.p12(ca)[:300], "PKCS#12"},
	} {
		file := keystore.File{Path: harness.TempFile(t, "store", bad.contents), Password: "mistaken"}
		_, err := file.Keys()
		wantError(t, err, bad.cause)
		wantError(t, err, file.Path)
	}
}

func TestAKeysOwnChainIsNotTrusted(t *testing.T) {
	ca := newAuthority()
	for _, contents := range []string{ca.issue("node").jks(t, ca), ca.issue("node").p12(ca)} {
		_, err := keystore.File{Path: harness.TempFile(t, "store", contents), Password: password}.Trusted()
		wantError(t, err, "no trusted certificate")
	}
}

func sample(name string) keystore.File {
	return keystore.File{Path: "testdata/" + name, Password: password}
}

func TestKeyStoresOfOpenSSL(t *testing.T) {
	node := harness.Must(sample("node.pem").Keys())[0].Leaf
	for _, name := range []string{"no-mac.p12", "unencrypted.p12", "mac-sha224.p12", "mac-sha384.p12", "mac-sha512-256.p12", "pbe-3des.pem", "scrypt.pem"} {
		file := sample(name)
		if keys, err := file.Keys(); err != nil || len(keys) != 1 || !keys[0].Leaf.Equal(node) || len(keys[0].Certificate) != 2 {
			t.Errorf("%s gave %d keys, or the wrong chain: %v", name, len(keys), err)
		}
		file.Password = "mistaken"
		if name != "unencrypted.p12" {
			_, err := file.Keys()
			wantError(t, err, "password is")
		}
	}
}

func TestKeytoolStoresWithTwoKeysAndATrustedEntry(t *testing.T) {
	ca := harness.Must(sample("ca.pem").Trusted()).Certificates[0]
	for _, name := range []string{"mixed-java8.p12", "mixed-sha384.p12", "mixed-no-mac.p12"} {
		if keys, err := sample(name).Keys(); err != nil || len(keys) != 2 {
			t.Errorf("%s gave %d keys: %v", name, len(keys), err)
		}
		if trust, err := sample(name).Trusted(); err != nil || len(trust.Certificates) != 1 || !trust.Certificates[0].Equal(ca) {
			t.Errorf("%s trusts %d certificates, or the wrong one: %v", name, len(trust.Certificates), err)
		}
	}
}

func TestKeyOfAnotherKindIsPassedOver(t *testing.T) {
	if keys, err := sample("dsa-and-ec.jks").Keys(); err != nil || len(keys) != 1 || keys[0].Leaf.Subject.CommonName != "ec" {
		t.Errorf("got %d keys: %v", len(keys), err)
	}
}

func TestKeyInAFileOfItsOwnIsRenewed(t *testing.T) {
	t.Parallel()
	old, next := selfSigned(asAuthority), selfSigned(asAuthority)
	node, renewed, alice := old.make(), next.make(), old.make()
	cert, key := harness.TempFile(t, "tls.crt", node.certPEM()), harness.TempFile(t, "tls.key", strings.TrimSpace(node.keyPEM()))
	s := standalone(t, stores(t, "ssl.", node, old, settings{"ssl.keyStore.location": cert, "zooid.ssl.keyFile": key}))

	replace(t, cert, renewed.certPEM())
	harness.Eventually(t, "a complaint", func() bool {
		if !answers(s.SpareAddr(0), trusting(old, alice)) {
			t.Fatal("a certificate without its key displaced the old pair")
		}
		return strings.Contains(s.Log(), "no certificate that matches")
	})
	replace(t, key, renewed.keyPEM())
	harness.Eventually(t, "the new pair", func() bool { return answers(s.SpareAddr(0), trusting(next, alice)) })

	for path, cause := range map[string]string{key + ".absent": "no such file", "testdata/no-mac.p12": "must both be PEM", cert: "no private key"} {
		_, err := keystore.File{Path: cert, KeyPath: path}.Keys()
		wantError(t, err, cause)
		wantError(t, err, path)
	}
}
