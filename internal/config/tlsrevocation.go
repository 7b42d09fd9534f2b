package config

import "crypto/tls"

// checksCertificates is false if no port of p looks at the other side's certificate.
func (l *loader) checksCertificates(p *TLSProfile) bool {
	if p.Prefix == peerTLSPrefix {
		return l.callingProfile() != nil || l.Config.TLS.AdminNeedsCert
	}
	return p.TrustStore.Path != "" && p.ClientAuth != tls.NoClientCert
}

// A demand is what a true setting asks of a profile that checks certificates.
type demand func(l *loader, s *Setting, p *TLSProfile)

func (l *loader) demandIfTrue(s *Setting, p *TLSProfile, d demand) {
	if l.checksCertificates(p) && isTrue(laxBoolean)(l, s) {
		d(l, s, p)
	}
}

// impliesFor makes a switch the default of each profile's setting of that name.
func impliesFor(name string, d demand) action {
	return func(l *loader, s *Setting) {
		for _, p := range l.tlsProfiles() {
			if l.leavesOpen(p, name) {
				l.demandIfTrue(s, p, d)
			}
		}
	}
}

func (l *loader) settleRevocation(p *TLSProfile) {
	l.applyIfGiven(p.Prefix+"ocsp", func(l *loader, s *Setting) { l.demandIfTrue(s, p, (*loader).refuseOCSP) })
	l.applyIfGiven(p.Prefix+"crl", func(l *loader, s *Setting) {
		l.demandIfTrue(s, p, (*loader).requireCRLFile)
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
