package config

import (
	"crypto/tls"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const securePeers = ensemble + "sslQuorum=true\nssl.quorum.keyStore.location=k.pem\nssl.quorum.trustStore.location=t.pem\n"

func TestStricterJavaSwitchesAreNeverDropped(t *testing.T) {
	properties := func(text string) string {
		path := filepath.Join(t.TempDir(), "java.security")
		write(t, path, text)
		return "java.security.properties=" + path
	}
	const revocation = "com.sun.net.ssl.checkRevocation=true"
	for _, test := range []struct{ text, define, failure string }{
		{secureServer, revocation, "zooid.ssl.crlFile"},
		{securePeers, revocation, "zooid.ssl.quorum.crlFile"},
		{secureServer + "zooid.ssl.crlFile=ca.crl", revocation, ""},
		{secureServer + "ssl.crl=false", revocation, ""},
		{secureServer + "ssl.clientAuth=none", revocation, ""},
		{standalone, revocation, ""},
		{secureServer, "com.sun.net.ssl.checkRevocation=false", ""},
		{secureServer, "com.sun.security.enableCRLDP=true", "distribution points"},
		{secureServer + "zooid.ssl.crlFile=ca.crl", "ocsp.enable=true", "OCSP"},
		{secureServer, "jdk.tls.server.SignatureSchemes=ed25519", "signature schemes"},
		{securePeers, "jdk.tls.client.SignatureSchemes=ed25519", "signature schemes"},
		{secureServer, "jdk.tls.allowLegacyMasterSecret=false", "master secret"},
		{secureServer, "jdk.tls.server.cipherSuites=TLS_AES_256_GCM_SHA384", "all three or none"},
		{secureServer, "jdk.tls.namedGroups=ffdhe2048", "leaves no group"},
		{secureServer, "jdk.tls.maxCertificateChainLength=many", "whole number"},
		{secureServer + "ssl.protocol=TLSv1.2", "jdk.tls.server.protocols=TLSv1.3", "allows no version"},
		{secureServer, "jdk.tls.disabledAlgorithms=SSLv3, TLSv1.2", `"TLSv1.2"`},
		{secureServer, properties("networkaddress.cache.ttl=5\nssl.KeyManagerFactory.algorithm=PKIX"), ""},
		{secureServer, properties("jdk.tls.disabledAlgorithms=SSLv3, TLSv1, TLSv1.1, RC4, DH keySize < 2048, \\\n EC keySize < 224"), ""},
		{secureServer, properties("jdk.certpath.disabledAlgorithms=MD5, RSA keySize < 2048"), "java.security:1"},
		{secureServer, properties("ocsp.enable=true"), "OCSP"},
		{secureServer, properties("include other.security"), "this rule"},
		{secureServer, properties(strings.Repeat("#", maxSecurityProperties+1)), "at most 1 MiB"},
		{secureServer, "java.security.properties=absent", "cannot be read"},
		{standalone, "java.security.properties=absent", ""},
	} {
		t.Run(test.failure, func(t *testing.T) {
			wantProblems(t, loadText(t, test.text, test.define).Errors, slices.DeleteFunc([]string{test.failure}, func(s string) bool { return s == "" })...)
		})
	}
}

func TestJavaSwitchesAreDefaultsForVersions(t *testing.T) {
	const v12, v13 = tls.VersionTLS12, tls.VersionTLS13
	for _, test := range []struct {
		text, define string
		want         []uint16
	}{
		{secureServer, `jdk.tls.server.protocols="TLSv1.3"`, []uint16{v13}},
		{secureServer + "ssl.enabledProtocols=TLSv1.2", "jdk.tls.server.protocols=TLSv1.3", []uint16{v12}},
		{secureServer, "jdk.tls.client.protocols=TLSv1.3", []uint16{v12, v13}},
		{secureServer, "jdk.tls.server.cipherSuites=TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", []uint16{v12}},
		{securePeers, "jdk.tls.server.protocols=TLSv1.3", []uint16{v12, v13}},
		{securePeers, "jdk.tls.client.protocols=TLSv1.3", []uint16{v12, v13}},
		{securePeers + "ssl.quorum.protocol=TLS", "jdk.tls.client.protocols=TLSv1.3", []uint16{v13}},
	} {
		t.Run(test.define, func(t *testing.T) {
			l := loader{Report: loadText(t, test.text, test.define)}
			if got := l.tlsProfiles()[0].Versions; !slices.Equal(got, test.want) {
				t.Errorf("got %x, want %x", got, test.want)
			}
		})
	}
	wantProblems(t, loadText(t, securePeers, "jdk.tls.server.protocols=TLSv1.3").Warnings, "set ssl.quorum.enabledProtocols")
}

func TestPeersKeepTheSuitesOfBothRolesAndTheLeastChain(t *testing.T) {
	const aes128, aes256 = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"
	p := loadText(t, securePeers, "jdk.tls.server.cipherSuites="+aes256, "jdk.tls.client.cipherSuites="+aes128+","+aes256,
		"jdk.tls.maxCertificateChainLength=3", "jdk.tls.client.maxInboundCertificateChainLength=5").Config.TLS.Peers
	if !slices.Equal(p.CipherSuites, []uint16{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384}) || p.MaxChain != 3 {
		t.Errorf("got the suites %x, and a limit of %d", p.CipherSuites, p.MaxChain)
	}
}
