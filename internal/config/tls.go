package config

import (
	"crypto/tls"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/auth/keystore"
)

// TLS holds the settings of encrypted ports.
type TLS struct {
	// SecureClientAddr is the host:port of the listener for TLS clients, or empty.
	SecureClientAddr string
	// ClientUnified lets the plain client port take TLS too.
	ClientUnified bool
	// Quorum makes this server call its peers with TLS. Their calls need it too, unless QuorumUnified.
	Quorum, QuorumUnified bool

	AdminHTTPS, AdminUnified, AdminNeedsCert bool

	// Clients and Peers are nil unless a port uses them. The admin port uses Peers.
	Clients, Peers *TLSProfile
}

// A TLSProfile is the settings under ssl. or under ssl.quorum.
type TLSProfile struct {
	// Prefix begins the profile's keys.
	Prefix               string
	KeyStore, TrustStore keystore.File
	// CRLFile, unless empty, has the revocation lists that certificates must pass.
	CRLFile    string
	ClientAuth tls.ClientAuthType
	// Versions is in ascending order. AdminVersions, unless nil, replaces it on the admin port.
	Versions, AdminVersions []uint16
	// Groups are those for key exchange; nil is Go's choice.
	Groups []tls.CurveID
	// MaxChain, unless 0, replaces the limit on the certificates that the other side sends.
	MaxChain int
	// CipherSuites are those for TLS 1.2; nil is Go's choice.
	CipherSuites []uint16
	// VerifyServerHost and VerifyClientHost say whose certificate must name its host.
	VerifyServerHost, VerifyClientHost bool
	ReverseDNS                         bool
}

// KeyFileSetting returns the name of the setting for KeyStore.KeyPath.
func (p *TLSProfile) KeyFileSetting() string { return "zooid." + p.Prefix + "keyFile" }

// CRLFileSetting returns the name of the setting for CRLFile.
func (p *TLSProfile) CRLFileSetting() string { return "zooid." + p.Prefix + "crlFile" }

const (
	clientTLSPrefix = "ssl."
	peerTLSPrefix   = "ssl.quorum."
)

func tlsKeys() []key {
	const alwaysReloads = "zooid always uses renewed stores"
	keys := []key{
		{name: "secureClientPort", place: fileOnly, apply: readLater},
		{name: "secureClientPortAddress", place: fileOnly, apply: readLater},
		{name: "sslQuorum", place: fileOnly, apply: boolean(func(l *loader, on bool) { l.Config.TLS.Quorum = on })},
		{name: "portUnification", place: fileOnly, apply: boolean(func(l *loader, on bool) { l.Config.TLS.QuorumUnified = on })},
		{name: "client.portUnification", place: fileOrSwitch, apply: laxBoolean(func(l *loader, on bool) { l.Config.TLS.ClientUnified = on })},
		{name: "admin.portUnification", place: fileOrSwitch, apply: laxBoolean(func(l *loader, on bool) { l.Config.TLS.AdminUnified = on })},
		{name: "admin.forceHttps", place: fileOrSwitch, apply: laxBoolean(func(l *loader, on bool) { l.Config.TLS.AdminHTTPS = on })},
		{name: "admin.needClientAuth", place: fileOrSwitch, apply: laxBoolean(func(l *loader, on bool) { l.Config.TLS.AdminNeedsCert = on })},
		{name: "sslQuorumReloadCertFiles", place: fileOnly, apply: ignoreTLSKey(alwaysReloads)},
		{name: "client.certReload", place: fileOrSwitch, apply: ignoreTLSKey(alwaysReloads)},
	}
	for _, prefix := range []string{clientTLSPrefix, peerTLSPrefix} {
		for _, k := range profileKeys(&TLSProfile{Prefix: prefix}) {
			keys = append(keys, key{name: k.name, place: fileOrSwitch, apply: readLater, secret: k.secret})
		}
	}
	return append(keys, javaTLSKeys()...)
}

// readLater leaves a setting to settleTLS, which knows whether a port uses it.
func readLater(*loader, *Setting) {}

func ignoreTLSKey(reason string) action {
	return func(_ *loader, s *Setting) { s.Treatment, s.Reason = Ignored, reason }
}

// profileKeys are applied in order, so a row may narrow what an earlier one set.
func profileKeys(p *TLSProfile) []key {
	flag := func(field *bool) action { return laxBoolean(func(_ *loader, on bool) { *field = on }) }
	keys := []key{
		{name: "clientAuth", apply: p.setClientAuth},
		{name: "protocol", apply: p.setProtocol},
		{name: "enabledProtocols", apply: p.setEnabledProtocols},
		{name: "ciphersuites", apply: p.setCipherSuites},
		{name: "hostnameVerification", apply: flag(&p.VerifyServerHost)},
		{name: "clientHostnameVerification", apply: flag(&p.VerifyClientHost)},
		{name: "allowReverseDnsLookup", apply: flag(&p.ReverseDNS)},
		{name: "crl", apply: readLater},
		{name: "ocsp", apply: readLater},
		{name: "context.supplier.class", apply: refuse(isSet, "custom Java classes")},
		{name: "authProvider", apply: refuse(func(_ *loader, s *Setting) bool { return s.value != "x509" }, "custom Java classes")},
		{name: "sslProvider", apply: ignoreTLSKey(reasonJava)},
		{name: "handshakeDetectionTimeoutMillis", apply: ignoreTLSKey("the limit on the whole handshake applies")},
	}
	keys = slices.Concat(keys, storeKeys("keyStore.", &p.KeyStore), storeKeys("trustStore.", &p.TrustStore))
	for i := range keys {
		keys[i].name = p.Prefix + keys[i].name
	}
	return append(keys,
		key{name: p.KeyFileSetting(), apply: path(func(_ *loader, v string) { p.KeyStore.KeyPath = v })},
		key{name: p.CRLFileSetting(), apply: path(func(_ *loader, v string) { p.CRLFile = v })},
	)
}

func storeKeys(prefix string, f *keystore.File) []key {
	const bcfks = "BCFKS stores (keytool -importkeystore converts one to PKCS12)"
	return []key{
		{name: prefix + "location", apply: func(l *loader, s *Setting) {
			f.Path = s.value
			if kind, _ := l.given(strings.TrimSuffix(s.Key, "location") + "type"); kind.value == "" && strings.EqualFold(filepath.Ext(f.Path), ".bcfks") {
				l.refuse(s, bcfks)
			}
		}},
		{name: prefix + "password", secret: true, apply: func(_ *loader, s *Setting) { f.Password = s.value }},
		{name: prefix + "passwordPath", apply: func(_ *loader, s *Setting) { f.PasswordPath = s.value }},
		{name: prefix + "type", apply: func(l *loader, s *Setting) {
			if strings.EqualFold(s.value, "BCFKS") {
				l.refuse(s, bcfks)
			} else if s.value != "" {
				oneOf("pem", "jks", "pkcs12")(l, s)
			}
		}},
	}
}

func (p *TLSProfile) setClientAuth(l *loader, s *Setting) {
	switch strings.ToLower(s.value) {
	case "need", "":
	case "want":
		p.ClientAuth = tls.VerifyClientCertIfGiven
	case "none":
		p.ClientAuth = tls.NoClientCert
	default:
		l.fail(s.Origin, "%s is %s; write need, want or none", s.Key, s.Shown())
	}
}

func (l *loader) settleTLS() {
	t := &l.Config.TLS
	if enabled, given := l.given("admin.enableServer"); given && strings.EqualFold(enabled.value, "false") {
		t.AdminHTTPS, t.AdminUnified = false, false
	} else if t.AdminNeedsCert && !t.AdminHTTPS {
		l.warn(l.origin("admin.needClientAuth"), "admin.needClientAuth does not stop callers that use plain HTTP; add admin.forceHttps=true")
	}
	if !l.listsPeers() {
		t.Quorum, t.QuorumUnified = false, false
	}
	betweenPeers := t.Quorum || t.QuorumUnified
	t.Clients = l.readProfile(clientTLSPrefix, t.SecureClientAddr != "" || t.ClientUnified)
	t.Peers = l.readProfile(peerTLSPrefix, betweenPeers || t.AdminHTTPS || t.AdminUnified)
	if p := t.Clients; p != nil && p.TrustStore.Path == "" && p.ClientAuth == tls.RequireAndVerifyClientCert {
		l.fail(l.whole, "ssl.trustStore.location is missing, so no client's certificate could pass; add it, or set ssl.clientAuth=none")
	}
	if p := t.Peers; p != nil && p.TrustStore.Path == "" && (betweenPeers || t.AdminNeedsCert) {
		l.fail(l.whole, "ssl.quorum.trustStore.location is missing; add it, with the path of the certificates to trust")
	}
	l.settleJavaTLS()
}

func (l *loader) applyIfGiven(name string, apply action) {
	if i, given := l.index[name]; given {
		apply(l, &l.Settings[i])
	}
}

// listsPeers is false for a standalone server, which opens no port for peers.
func (l *loader) listsPeers() bool {
	return len(l.memberLines) > 1 || len(l.memberLines) == 1 && !l.standaloneEnabled
}

func (l *loader) settleSecureAddr() {
	port, hasPort := l.given("secureClientPort")
	host, hasHost := l.given("secureClientPortAddress")
	// setClientHost writes to the plain port's field.
	plainHost := l.clientHost
	defer func() { l.clientHost = plainHost }()
	if l.clientHost = ""; hasHost {
		setClientHost(l, &host)
	}
	if hasPort {
		number(0, maxPort, func(l *loader, n int64) {
			l.Config.TLS.SecureClientAddr = joinAddr(l.clientHost, int(n))
			if n != 0 && int(n) == l.clientPort && l.clientHost == plainHost {
				l.fail(port.Origin, "secureClientPort is the same as clientPort; change one, or use client.portUnification=true")
			}
		})(l, &port)
	} else if hasHost {
		l.fail(host.Origin, "secureClientPortAddress is set without secureClientPort; add secureClientPort, or remove this line")
	}
}

// readProfile returns nil if no port uses the profile. As in Apache, its values may then be anything.
func (l *loader) readProfile(prefix string, used bool) *TLSProfile {
	peers := prefix == peerTLSPrefix
	p := &TLSProfile{
		Prefix: prefix, ClientAuth: tls.RequireAndVerifyClientCert, Versions: []uint16{tls.VersionTLS12, tls.VersionTLS13},
		VerifyServerHost: true, VerifyClientHost: peers, ReverseDNS: peers,
	}
	for _, k := range profileKeys(p) {
		if !used {
			k.apply = ignoreTLSKey(reasonOff)
		}
		l.applyIfGiven(k.name, k.apply)
	}
	if !used {
		return nil
	}
	p.VerifyClientHost = p.VerifyClientHost && p.VerifyServerHost
	if p.KeyStore.Path == "" {
		l.fail(l.whole, "TLS is on, but %skeyStore.location is missing; add it, with the path of this server's key and certificate", prefix)
	}
	return p
}
