package acl

import (
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// Provides reports whether this server has the scheme enabled, so that
// identities of that scheme can match ACL entries.
func (p *Policy) Provides(scheme string) bool {
	switch scheme {
	case schemeDigest:
		return p.Hash != nil
	case SchemeSASL:
		return p.Optional.SASL
	case SchemeX509:
		return p.Optional.X509
	}
	return scheme == schemeIP
}

// Certified returns the identities of a verified certificate, whose subject is in RFC 2253 form.
func (p *Policy) Certified(subject string) (ids []wire.Identity) {
	if subject != "" && subject == p.Optional.SuperSubject {
		ids = append(ids, wire.Identity{Scheme: schemeSuper, ID: subject})
	}
	return append(ids, wire.Identity{Scheme: SchemeX509, ID: subject})
}

// LoggedIn returns the identities of a user who has authenticated with SASL.
func (p *Policy) LoggedIn(user string) []wire.Identity {
	ids := []wire.Identity{{Scheme: SchemeSASL, ID: user}}
	if slices.Contains(p.Optional.SuperUsers, user) {
		ids = append(ids, wire.Identity{Scheme: schemeSuper})
	}
	return ids
}

// OtherEnsemble reports whether an auth request shows that its client meant to reach another ensemble.
func (p *Policy) OtherEnsemble(scheme, name []byte) bool {
	names := p.Optional.EnsembleNames
	return p.Optional.Ensemble && string(scheme) == schemeEnsemble && len(name) > 0 && len(names) > 0 &&
		!slices.Contains(names, string(name))
}

// isPrincipal reports whether id is a valid Kerberos principal,
// name[/host][@REALM]. Like Apache, it accepts any id that has no realm.
func isPrincipal(id string) bool {
	name, realm, hasRealm := strings.Cut(id, "@")
	return !hasRealm || strings.Count(name, "/") <= 1 && !strings.ContainsAny(realm, "/@")
}

// isDistinguishedName reports whether id is a name that Java can parse, by RFC 2253 or RFC 1779.
func isDistinguishedName(id string) bool {
	for more := id != ""; more; {
		attribute, rest, ok := strings.Cut(id, "=")
		if !ok || !isAttribute(strings.ToUpper(strings.TrimSpace(attribute))) {
			return false
		}
		end, ok := valueEnd(rest)
		if !ok {
			return false
		}
		more = end < len(rest)
		if more {
			id = rest[end+1:]
		}
	}
	return true
}

func isAttribute(name string) bool {
	switch name {
	case "CN", "C", "L", "S", "ST", "O", "OU", "T", "IP", "STREET", "DC", "DNQUALIFIER", "DNQ", "SURNAME",
		"GIVENNAME", "INITIALS", "GENERATION", "EMAIL", "EMAILADDRESS", "UID", "SERIALNUMBER":
		return true
	}
	oid := strings.TrimPrefix(name, "OID.")
	return strings.Contains(oid, ".") && strings.Trim(oid, "0123456789.") == "" && !strings.Contains("."+oid+".", "..")
}

// valueEnd returns the position of the separator after an attribute's value, or the length of s.
func valueEnd(s string) (int, bool) {
	quoted, i := false, 0
	for ; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ',', c == ';', c == '+':
			return i, true
		case c == '<', c == '>':
			return i, false
		}
	}
	return i, i == len(s) && !quoted
}
