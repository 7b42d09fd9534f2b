package config

import (
	"cmp"
	"slices"
	"strings"
)

// The JVM has switches of its own that make TLS stricter. To drop one would
// leave this server more open than Apache, so each is applied or refused.
func javaTLSSwitches() []key {
	return []key{
		{name: "jdk.tls.server.protocols", apply: setServerProtocols},
		{name: "jdk.tls.client.protocols", apply: setClientProtocols},
		{name: "jdk.tls.server.cipherSuites", apply: func(l *loader, s *Setting) { l.setDefaultSuites(s, l.tlsProfiles()...) }},
		{name: "jdk.tls.client.cipherSuites", apply: func(l *loader, s *Setting) { l.setDefaultSuites(s, l.callingProfile()) }},
		{name: "jdk.tls.namedGroups", apply: setGroups},
		{name: "jdk.tls.maxCertificateChainLength", apply: setMaxChain},
		{name: "jdk.tls.server.maxInboundCertificateChainLength", apply: setMaxChain},
		{name: "jdk.tls.client.maxInboundCertificateChainLength", apply: setMaxChain},
		{name: "jdk.tls.server.SignatureSchemes", apply: refuse(isSet, "a choice of signature schemes")},
		{name: "jdk.tls.client.SignatureSchemes", apply: refuse(func(l *loader, _ *Setting) bool { return l.callingProfile() != nil }, "a choice of signature schemes")},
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

// settleJavaTLS runs after the profiles are read, since their own settings win.
func (l *loader) settleJavaTLS() {
	for _, p := range l.tlsProfiles() {
		l.settleRevocation(p)
	}
	for _, k := range javaTLSSwitches() {
		if s, _ := l.given(k.name); len(l.tlsProfiles()) == 0 || s.value == "" {
			k.apply = ignoreTLSKey(reasonOff)
		}
		l.applyIfGiven(k.name, k.apply)
	}
}

// tlsProfiles returns those that a port uses.
func (l *loader) tlsProfiles() []*TLSProfile {
	return slices.DeleteFunc([]*TLSProfile{l.Config.TLS.Clients, l.Config.TLS.Peers}, func(p *TLSProfile) bool { return p == nil })
}

// callingProfile is nil unless servers may call each other with TLS.
func (l *loader) callingProfile() *TLSProfile {
	if t := l.Config.TLS; t.Quorum || t.QuorumUnified {
		return t.Peers
	}
	return nil
}

// leavesOpen reports whether p is in use and lacks a setting.
func (l *loader) leavesOpen(p *TLSProfile, name string) bool {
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

// setServerProtocols spares the ports between servers, as Apache does. Applied
// there, it could cut this server off from Apache's.
func setServerProtocols(l *loader, s *Setting) {
	t := &l.Config.TLS
	if l.leavesOpen(t.Clients, "enabledProtocols") {
		t.Clients.Versions = l.narrowVersions(s, t.Clients.Versions)
	}
	if t.AdminHTTPS || t.AdminUnified {
		t.Peers.AdminVersions = l.narrowVersions(s, t.Peers.Versions)
	}
	l.warnOfPeerProtocols(s)
}

// setClientProtocols governs both ends between servers, where Apache takes the
// defaults of a caller. Java has none to change if a version is named, or implied.
func setClientProtocols(l *loader, s *Setting) {
	p := l.callingProfile()
	protocol, _ := l.given(peerTLSPrefix + "protocol")
	if l.leavesOpen(p, "enabledProtocols") && slices.Contains([]string{"TLS", "SSL"}, strings.ToUpper(protocol.value)) {
		p.Versions = l.narrowVersions(s, p.Versions)
		return
	}
	s.Treatment, s.Reason = Ignored, "it has no effect on Apache's server here either"
	l.warnOfPeerProtocols(s)
}

func (l *loader) warnOfPeerProtocols(s *Setting) {
	if l.leavesOpen(l.callingProfile(), "enabledProtocols") {
		l.warn(s.Origin, "%s has no effect between servers, as in Apache; set ssl.quorum.enabledProtocols", s.Key)
	}
}

func (l *loader) setDefaultSuites(s *Setting, profiles ...*TLSProfile) {
	for _, p := range profiles {
		if !l.leavesOpen(p, "ciphersuites") {
			continue
		}
		if !p.narrowSuites(l, s) {
			s.Treatment, s.Reason = Refused, "zooid cannot choose among the three suites of TLSv1.3"
			l.fail(s.Origin, "%s: %s; list all three or none, or set %sciphersuites", s.Key, s.Reason, p.Prefix)
		}
		if p.AdminVersions != nil {
			if p.AdminVersions = inBoth(p.AdminVersions, p.Versions); len(p.AdminVersions) == 0 {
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

// setMaxChain keeps the least of Java's three limits.
func setMaxChain(l *loader, s *Setting) {
	number(1, maxInt, func(l *loader, n int64) {
		for _, p := range l.tlsProfiles() {
			p.MaxChain = min(cmp.Or(p.MaxChain, int(n)), int(n))
		}
	})(l, s)
}
