package config

import (
	"crypto/tls"
	"slices"
	"testing"
)

const secureServer = standalone + "secureClientPort=2281\nssl.keyStore.location=k.pem\nssl.trustStore.location=t.pem\n"

func TestTLSErrors(t *testing.T) {
	for text, want := range map[string]string{
		secureServer + "ssl.crl=true":                                   "zooid.ssl.crlFile",
		secureServer + "ssl.ocsp=TRUE":                                  "OCSP",
		secureServer + "ssl.keyStore.type=bcfks":                        "BCFKS",
		secureServer + "ssl.trustStore.location=t.bcfks":                "BCFKS",
		secureServer + "ssl.keyStore.type=JCEKS":                        "write pem or jks or pkcs12",
		secureServer + "ssl.context.supplier.class=a.B":                 "custom Java classes",
		secureServer + "ssl.authProvider=own":                           "custom Java classes",
		secureServer + "ssl.clientAuth=maybe":                           "need, want or none",
		secureServer + "ssl.protocol=TLSv1.1":                           "TLSv1.2 or TLSv1.3",
		secureServer + "ssl.enabledProtocols=TLSv1":                     "leaves no version",
		secureServer + "ssl.ciphersuites=AES":                           "leaves no suite",
		secureServer + "ssl.keyStore.location=":                         "ssl.keyStore.location is missing",
		secureServer + "ssl.trustStore.location=":                       "ssl.trustStore.location is missing",
		secureServer + "secureClientPort=2181":                          "same as clientPort",
		standalone + "secureClientPortAddress=localhost":                "without secureClientPort",
		standalone + "admin.forceHttps=true":                            "ssl.quorum.keyStore.location is missing",
		ensemble + "sslQuorum=true\nssl.quorum.keyStore.location=k.pem": "ssl.quorum.trustStore.location is missing",
	} {
		t.Run(want, func(t *testing.T) { wantProblems(t, loadText(t, text).Errors, want) })
	}
}

func TestUnusedTLSSettingsAreIgnored(t *testing.T) {
	r := loadText(t, standalone+"sslQuorum=true\nssl.crl=true\nssl.quorum.clientAuth=maybe\nadmin.forceHttps=true\nadmin.enableServer=false")
	wantProblems(t, r.Errors)
	if r.Config.TLS != (TLS{}) {
		t.Errorf("got %+v", r.Config.TLS)
	}
}

func TestMisspeltTLSKeyDrawsAWarning(t *testing.T) {
	wantProblems(t, loadText(t, secureServer+"ssl.cipherSuites=x").Warnings, `unknown key "ssl.cipherSuites"`)
}

func TestTLSVersions(t *testing.T) {
	const v12, v13 = tls.VersionTLS12, tls.VersionTLS13
	for text, want := range map[string][]uint16{
		"":                     {v12, v13},
		"ssl.protocol=TLSv1.2": {v12},
		"ssl.protocol=TLSv1.3": {v13},
		"ssl.enabledProtocols=TLSv1.3, TLSv1.2\nssl.protocol=TLSv1.2": {v12, v13},
		"ssl.ciphersuites=TLS_AES_256_GCM_SHA384":                     {v13},
		"ssl.ciphersuites=TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384":      {v12},
	} {
		t.Run(text, func(t *testing.T) {
			if got := loadText(t, secureServer+text).Config.TLS.Clients.Versions; !slices.Equal(got, want) {
				t.Errorf("got %x, want %x", got, want)
			}
		})
	}
}
