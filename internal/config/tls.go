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
	// ClientUnified lets the plain client port accept TLS connections too.
	ClientUnified bool
	// Quorum is the setting sslQuorum. If it is true, this server dials its peers with TLS, and
	// requires TLS from them unless QuorumUnified is set.
	Quorum bool
	// QuorumUnified is the setting portUnification. If it is true, the peer ports accept both
	// TLS and plain connections.
	QuorumUnified bool

	// AdminHTTPS makes the admin port accept only TLS.
	AdminHTTPS bool
	// AdminUnified makes the admin port accept both TLS and plain HTTP, unless AdminHTTPS is set.
	AdminUnified bool
	// AdminNeedsCert requires a client certificate on TLS connections to the admin port.
	AdminNeedsCert bool

	// Clients holds the ssl.* settings, and Peers the ssl.quorum.* settings, which the admin
	// port uses too. Each is nil if no port uses it.
	Clients, Peers *TLSProfile
}

// A TLSProfile is one group of TLS settings: either ssl.* or ssl.quorum.*.
type TLSProfile struct {
	// Prefix is the start of these settings' names: "ssl." or "ssl.quorum.".
	Prefix               string
	KeyStore, TrustStore keystore.File
	// CRLFile, if not empty, is the file of revocation lists that certificates are checked against.
	CRLFile    string
	ClientAuth tls.ClientAuthType
	// Versions lists the allowed TLS versions in ascending order.
	Versions []uint16
	// AdminVersions, if not nil, replaces Versions on the admin port.
	AdminVersions []uint16
	// Groups lists the allowed key exchange groups. nil means Go's defaults.
	Groups []tls.CurveID
	// MaxChain limits how many certificates the other side may send. 0 means the default limit.
	MaxChain int
	// CipherSuites lists the allowed TLS 1.2 cipher suites. nil means Go's defaults.
	CipherSuites []uint16
	// VerifyServerHost requires the certificate of a server that is dialled to match its host.
	VerifyServerHost bool
	// VerifyClientHost requires the certificate of a caller to match the caller's host.
	VerifyClientHost bool
	// ReverseDNS lets the checks of VerifyServerHost and VerifyClientHost find a host's names by
	// a reverse lookup of its IP address.
	ReverseDNS bool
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

// readLater is the action for a setting that is applied later, by finalizeTLS or
// finalizeSecureAddr, once it is known which ports use TLS.
func readLater(*loader, *Setting) {}

func ignoreTLSKey(reason string) action {
	return func(_ *loader, s *Setting) { s.Treatment, s.Reason = Ignored, reason }
}

// profileKeys returns the configuration keys that fill in p. They are applied in this order, so a
// later key can narrow what an earlier one allowed.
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

func (l *loader) finalizeTLS() {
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
		l.fail(l.fileOrigin, "ssl.trustStore.location is missing, so no client's certificate could pass; add it, or set ssl.clientAuth=none")
	}
	if p := t.Peers; p != nil && p.TrustStore.Path == "" && (betweenPeers || t.AdminNeedsCert) {
		l.fail(l.fileOrigin, "ssl.quorum.trustStore.location is missing; add it, with the path of the certificates to trust")
	}
	l.finalizeJavaTLS()
}

func (l *loader) applyIfGiven(name string, apply action) {
	if i, given := l.index[name]; given {
		apply(l, &l.Settings[i])
	}
}

// listsPeers reports whether the server lines describe an ensemble. A standalone server opens no
// peer ports.
func (l *loader) listsPeers() bool {
	return len(l.memberLines) > 1 || len(l.memberLines) == 1 && !l.standaloneEnabled
}

func (l *loader) finalizeSecureAddr() {
	port, hasPort := l.given("secureClientPort")
	host, hasHost := l.given("secureClientPortAddress")
	// setClientHost is reused here for its validation. It writes to l.clientHost, which belongs
	// to the plain client port, so restore that field afterwards.
	plainHost := l.clientHost
	defer func() { l.clientHost = plainHost }()
	l.clientHost = ""
	if hasHost {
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

// readProfile reads the TLS settings that start with prefix. If no port uses them, it marks them
// as ignored without validating them, as Apache does, and returns nil.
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
		l.fail(l.fileOrigin, "TLS is on, but %skeyStore.location is missing; add it, with the path of this server's key and certificate", prefix)
	}
	return p
}
