package config

import (
	"crypto/tls"
	"slices"
	"strings"
)

func (p *TLSProfile) setProtocol(l *loader, s *Setting) {
	switch strings.ToUpper(s.value) {
	case "TLS", "SSL":
	case "TLSV1.2":
		p.Versions = []uint16{tls.VersionTLS12}
	case "TLSV1.3":
		// On Apache's peer ports, this value is only the newest version to offer, so TLS 1.2
		// stays allowed there.
		if p.Prefix == clientTLSPrefix {
			p.Versions = []uint16{tls.VersionTLS13}
		}
	default:
		l.fail(s.Origin, "%s is %s; write TLSv1.2 or TLSv1.3", s.Key, s.Shown())
	}
}

func (p *TLSProfile) setEnabledProtocols(l *loader, s *Setting) {
	if versions := l.readVersions(s); versions != nil {
		p.Versions = versions
	}
}

// readVersions parses a list of TLS versions, and returns them in ascending order. If none is
// usable, it records an error and returns nil.
func (l *loader) readVersions(s *Setting) (versions []uint16) {
	for name := range strings.SplitSeq(unquoted(s.value), ",") {
		name = trim(name)
		switch name {
		case "":
		case "TLSv1.2":
			versions = append(versions, tls.VersionTLS12)
		case "TLSv1.3":
			versions = append(versions, tls.VersionTLS13)
		default:
			l.warn(s.Origin, "%s lists %q, which is left out; zooid has TLSv1.2 and TLSv1.3", s.Key, name)
		}
	}
	if len(versions) == 0 {
		l.fail(s.Origin, "%s leaves no version; list TLSv1.2, TLSv1.3 or both", s.Key)
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}

// unquoted drops the double quotes that Java allows around a list.
func unquoted(list string) string { return strings.Trim(list, `"`) }

// inBoth returns the elements of a that are also in b.
func inBoth(a, b []uint16) []uint16 {
	return slices.DeleteFunc(slices.Clone(a), func(id uint16) bool { return !slices.Contains(b, id) })
}

func (p *TLSProfile) setCipherSuites(l *loader, s *Setting) {
	if !p.narrowSuites(l, s) {
		l.warn(s.Origin, "%s cannot choose among the three suites of TLSv1.3, so all are allowed; "+
			"to allow only what is listed, list TLSv1.2 suites alone", s.Key)
	}
}

// narrowSuites restricts p to the cipher suites that s lists. As in Java, it also turns off a
// TLS version for which the list has no suite. It returns false if unlisted suites stay enabled,
// which happens because Go cannot turn off individual TLS 1.3 suites.
func (p *TLSProfile) narrowSuites(l *loader, s *Setting) (exact bool) {
	known := slices.DeleteFunc(append(tls.CipherSuites(), tls.InsecureCipherSuites()...), func(suite *tls.CipherSuite) bool {
		return strings.Contains(suite.Name, "_RC4_") || strings.Contains(suite.Name, "_3DES_")
	})
	listed := map[uint16][]uint16{} // suite ids, by TLS version
	var unknown []string
	for name := range strings.SplitSeq(unquoted(s.value), ",") {
		name = trim(name)
		if i := slices.IndexFunc(known, func(suite *tls.CipherSuite) bool { return suite.Name == name }); i >= 0 {
			version := slices.Max(known[i].SupportedVersions)
			listed[version] = append(listed[version], known[i].ID)
		} else if name != "" {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		l.warn(s.Origin, "%s lists %q, which zooid does not have and leaves out", s.Key, unknown)
	}
	if p.CipherSuites != nil {
		listed[tls.VersionTLS12] = inBoth(p.CipherSuites, listed[tls.VersionTLS12])
	}
	p.CipherSuites = listed[tls.VersionTLS12]
	p.Versions = slices.DeleteFunc(p.Versions, func(version uint16) bool { return len(listed[version]) == 0 })
	if len(p.Versions) == 0 {
		l.fail(s.Origin, "%s leaves no suite for the enabled protocols; add TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 "+
			"for TLSv1.2, or TLS_AES_256_GCM_SHA384 for TLSv1.3", s.Key)
	}
	const suitesOfTLS13 = 3
	return !slices.Contains(p.Versions, tls.VersionTLS13) || len(listed[tls.VersionTLS13]) >= suitesOfTLS13
}

func (l *loader) readGroups(s *Setting) (groups []tls.CurveID) {
	known := map[string]tls.CurveID{
		"x25519": tls.X25519, "secp256r1": tls.CurveP256, "secp384r1": tls.CurveP384, "secp521r1": tls.CurveP521,
		"x25519mlkem768": tls.X25519MLKEM768, "secp256r1mlkem768": tls.SecP256r1MLKEM768, "secp384r1mlkem1024": tls.SecP384r1MLKEM1024,
	}
	for _, name := range commaList(unquoted(s.value)) {
		if group, ok := known[strings.ToLower(name)]; ok {
			groups = append(groups, group)
		} else {
			l.warn(s.Origin, "%s lists %q, which zooid does not have and leaves out", s.Key, name)
		}
	}
	if groups == nil {
		l.fail(s.Origin, "%s leaves no group; add x25519, secp256r1, secp384r1 or secp521r1", s.Key)
	}
	return groups
}
