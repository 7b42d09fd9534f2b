package config

import (
	"cmp"
	"slices"
	"strings"
)

// javaTLSSwitches returns the JVM's own switches that make TLS stricter. Ignoring such a switch
// would make this server less strict than Apache with the same settings, so each is either
// applied or refused.
func javaTLSSwitches() []key {
	return []key{
		{name: "jdk.tls.server.protocols", apply: setServerProtocols},
		{name: "jdk.tls.client.protocols", apply: setClientProtocols},
		{name: "jdk.tls.server.cipherSuites", apply: func(l *loader, s *Setting) { l.setDefaultSuites(s, l.tlsProfiles()...) }},
		{name: "jdk.tls.client.cipherSuites", apply: func(l *loader, s *Setting) { l.setDefaultSuites(s, l.peerProfile()) }},
		{name: "jdk.tls.namedGroups", apply: setGroups},
		{name: "jdk.tls.maxCertificateChainLength", apply: setMaxChain},
		{name: "jdk.tls.server.maxInboundCertificateChainLength", apply: setMaxChain},
		{name: "jdk.tls.client.maxInboundCertificateChainLength", apply: setMaxChain},
		{name: "jdk.tls.server.SignatureSchemes", apply: refuse(isSet, "a choice of signature schemes")},
		{name: "jdk.tls.client.SignatureSchemes", apply: refuse(func(l *loader, _ *Setting) bool { return l.peerProfile() != nil }, "a choice of signature schemes")},
		{name: "jdk.tls.allowLegacyMasterSecret", apply: refuse(isFalse, "a demand for the extended master secret")},
		{name: "jdk.tls.disabledAlgorithms", apply: refuseDisabledAlgorithms},
		{name: "jdk.certpath.disabledAlgorithms", apply: refuseDisabledAlgorithms},
		{name: "java.security.properties", apply: readSecurityProperties},
		{name: "com.sun.net.ssl.checkRevocation", apply: impliesFor("crl", (*loader).requireCRLFile)},
		{name: "com.sun.security.enableCRLDP", apply: impliesFor("crl", (*loader).requireCRLFile)},
		{name: "ocsp.enable", apply: impliesFor("ocsp", (*loader).refuseOCSP)},
	}
}

func javaTLSKeys() (keys []key) {
	for _, k := range javaTLSSwitches() {
		keys = append(keys, key{name: k.name, place: bareSwitch, apply: readLater})
	}
	return keys
}

// finalizeJavaTLS applies the JVM's TLS switches. The ssl.* and ssl.quorum.* settings take
// precedence over those switches, so they must have been read first.
func (l *loader) finalizeJavaTLS() {
	for _, p := range l.tlsProfiles() {
		l.finalizeRevocation(p)
	}
	for _, k := range javaTLSSwitches() {
		if s, _ := l.given(k.name); len(l.tlsProfiles()) == 0 || s.value == "" {
			k.apply = ignoreTLSKey(reasonOff)
		}
		l.applyIfGiven(k.name, k.apply)
	}
}

// tlsProfiles returns each group of TLS settings (ssl.* or ssl.quorum.*) that at least one port
// uses.
func (l *loader) tlsProfiles() []*TLSProfile {
	return slices.DeleteFunc([]*TLSProfile{l.Config.TLS.Clients, l.Config.TLS.Peers}, func(p *TLSProfile) bool { return p == nil })
}

// peerProfile returns the ssl.quorum.* settings if connections between servers may use TLS, or else
// nil.
func (l *loader) peerProfile() *TLSProfile {
	if t := l.Config.TLS; t.Quorum || t.QuorumUnified {
		return t.Peers
	}
	return nil
}

// lacksSetting reports whether the group of TLS settings p is in use and the operator did not give
// the setting p.Prefix+name.
func (l *loader) lacksSetting(p *TLSProfile, name string) bool {
	if p == nil {
		return false
	}
	_, given := l.given(p.Prefix + name)
	return !given
}

func isFalse(_ *loader, s *Setting) bool { return strings.EqualFold(s.value, "false") }

func (l *loader) narrowVersions(s *Setting, versions []uint16) []uint16 {
	listed := l.readVersions(s)
	left := inBoth(versions, listed)
	if len(left) == 0 && listed != nil {
		l.fail(s.Origin, "%s allows no version that the ssl settings do; change one, or remove this switch", s.Key)
	}
	return left
}

// setServerProtocols applies jdk.tls.server.protocols to the client port and the admin port. As
// in Apache, it does not affect the peer ports, where it could cut this server off from Apache
// peers.
func setServerProtocols(l *loader, s *Setting) {
	t := &l.Config.TLS
	if l.lacksSetting(t.Clients, "enabledProtocols") {
		t.Clients.Versions = l.narrowVersions(s, t.Clients.Versions)
	}
	if t.AdminHTTPS || t.AdminUnified {
		t.Peers.AdminVersions = l.narrowVersions(s, t.Peers.Versions)
	}
	l.warnOfPeerProtocols(s)
}

// setClientProtocols applies jdk.tls.client.protocols to both ends of peer connections, because
// Apache uses the JVM's client defaults for both. The switch takes effect only if
// ssl.quorum.protocol is the generic TLS or SSL. If that setting names a specific TLS version,
// as it does by default, Java ignores the switch.
func setClientProtocols(l *loader, s *Setting) {
	p := l.peerProfile()
	protocol, _ := l.given(peerTLSPrefix + "protocol")
	if l.lacksSetting(p, "enabledProtocols") && slices.Contains([]string{"TLS", "SSL"}, strings.ToUpper(protocol.value)) {
		p.Versions = l.narrowVersions(s, p.Versions)
		return
	}
	s.Treatment, s.Reason = Ignored, "it has no effect on Apache's server here either"
	l.warnOfPeerProtocols(s)
}

func (l *loader) warnOfPeerProtocols(s *Setting) {
	if l.lacksSetting(l.peerProfile(), "enabledProtocols") {
		l.warn(s.Origin, "%s has no effect between servers, as in Apache; set ssl.quorum.enabledProtocols", s.Key)
	}
}

func (l *loader) setDefaultSuites(s *Setting, profiles ...*TLSProfile) {
	for _, p := range profiles {
		if !l.lacksSetting(p, "ciphersuites") {
			continue
		}
		if !p.narrowSuites(l, s) {
			s.Treatment, s.Reason = Refused, "zooid cannot choose among the three suites of TLSv1.3"
			l.fail(s.Origin, "%s: %s; list all three or none, or set %sciphersuites", s.Key, s.Reason, p.Prefix)
		}
		if p.AdminVersions != nil {
			p.AdminVersions = inBoth(p.AdminVersions, p.Versions)
			if len(p.AdminVersions) == 0 {
				l.fail(s.Origin, "%s leaves no suite for jdk.tls.server.protocols on the admin port; change one", s.Key)
			}
		}
	}
}

func setGroups(l *loader, s *Setting) {
	groups := l.readGroups(s)
	for _, p := range l.tlsProfiles() {
		p.Groups = groups
	}
}

// setMaxChain applies one of Java's three limits on the length of a certificate chain. If
// several are given, the smallest applies.
func setMaxChain(l *loader, s *Setting) {
	number(1, maxInt, func(l *loader, n int64) {
		for _, p := range l.tlsProfiles() {
			p.MaxChain = min(cmp.Or(p.MaxChain, int(n)), int(n))
		}
	})(l, s)
}
