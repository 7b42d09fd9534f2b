package config

import "crypto/tls"

// checksCertificates reports whether any port that uses p verifies the other side's certificate.
func (l *loader) checksCertificates(p *TLSProfile) bool {
	if p.Prefix == peerTLSPrefix {
		return l.peerProfile() != nil || l.Config.TLS.AdminNeedsCert
	}
	return p.TrustStore.Path != "" && p.ClientAuth != tls.NoClientCert
}

// A revocationCheck handles a setting s that turns on revocation checking for the ports that use p.
// It refuses the setting if zooid cannot do what it asks.
type revocationCheck func(l *loader, s *Setting, p *TLSProfile)

func (l *loader) checkIfTrue(s *Setting, p *TLSProfile, d revocationCheck) {
	if l.checksCertificates(p) && isTrue(laxBoolean)(l, s) {
		d(l, s, p)
	}
}

// impliesFor returns the action for a JVM switch that supplies the default for one ssl.* setting.
// The parameter `name` is that setting's key without its prefix, such as "crl". If the switch is
// true, the action runs the check d for each group of TLS settings (ssl.* or ssl.quorum.*) that
// verifies certificates and lacks the setting.
func impliesFor(name string, d revocationCheck) action {
	return func(l *loader, s *Setting) {
		for _, p := range l.tlsProfiles() {
			if l.lacksSetting(p, name) {
				l.checkIfTrue(s, p, d)
			}
		}
	}
}

func (l *loader) finalizeRevocation(p *TLSProfile) {
	l.applyIfGiven(p.Prefix+"ocsp", func(l *loader, s *Setting) { l.checkIfTrue(s, p, (*loader).refuseOCSP) })
	l.applyIfGiven(p.Prefix+"crl", func(l *loader, s *Setting) {
		l.checkIfTrue(s, p, (*loader).requireCRLFile)
		if isFalse(l, s) && p.CRLFile != "" {
			l.warn(s.Origin, "%s is false, but %s turns the check on; remove one", s.Key, p.CRLFileSetting())
		}
	})
}

func (l *loader) requireCRLFile(s *Setting, p *TLSProfile) {
	if p.CRLFile == "" {
		s.Treatment, s.Reason = Refused, "zooid does not fetch revocation lists from distribution points"
		l.fail(s.Origin, "%s: %s; keep them in a file and name it in %s, or set %scrl=false", s.Key, s.Reason, p.CRLFileSetting(), p.Prefix)
	}
}

func (l *loader) refuseOCSP(s *Setting, p *TLSProfile) {
	s.Treatment, s.Reason = Refused, "zooid does not support OCSP"
	l.fail(s.Origin, "%s: %s; set %socsp=false, and name a file of revocation lists in %s", s.Key, s.Reason, p.Prefix, p.CRLFileSetting())
}
