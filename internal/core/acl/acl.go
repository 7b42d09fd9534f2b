// Package acl authenticates clients and checks ACLs. It turns credentials into
// identities, validates the ACLs that clients set, and decides whether
// identities have a permission. It keeps no state: the caller stores each
// connection's identities, and does the TLS and SASL exchanges.
package acl

import (
	"bytes"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	schemeWorld  = "world"
	schemeAuth   = "auth"
	schemeDigest = "digest"
	schemeIP     = "ip"
	schemeSuper  = "super"

	schemeEnsemble = "ensemble"
)

// The schemes whose identities come from a SASL exchange or a TLS certificate,
// not from an auth request.
const (
	SchemeSASL = "sasl"
	SchemeX509 = "x509"
)

// SASLSuper is the SASL user name that matches every ACL entry of the sasl
// scheme.
const SASLSuper = "super"

// maxExpansion limits the total size to which the "auth" entries of one ACL may
// expand. Each such entry is replaced by all of the caller's identities, so
// without a limit one request could produce gigabytes.
const maxExpansion = 2 << 20

// A Policy holds a server's access settings. The zero Policy checks ACLs and
// has no digest scheme.
type Policy struct {
	// Skip grants every permission (the skipACL setting). ACLs are still
	// validated when they are set.
	Skip bool
	// Hash is the digest scheme's hash, from DigestHash; nil turns the scheme off.
	Hash        func([]byte) []byte
	SuperDigest string
	// Optional holds the settings of the schemes that must be enabled explicitly:
	// sasl, x509 and ensemble.
	Optional config.Auth
}

// NewPolicy returns the Policy that cfg describes.
func NewPolicy(cfg *config.Config) (p Policy, err error) {
	p = Policy{Skip: cfg.SkipACL, SuperDigest: cfg.SuperDigest, Optional: cfg.Auth}
	if cfg.DigestAuth {
		p.Hash, err = DigestHash(cfg.DigestAlg)
	}
	return p, err
}

// Allows reports whether the ACL list grants at least one of perms to a client
// with the identities ids.
func (p *Policy) Allows(list wire.ACL, perms wire.Perm, ids []wire.Identity) bool {
	if p.Skip || list.Len() == 0 {
		return true
	}
	for e := range list.Entries() {
		if e.Perms&perms != 0 && p.matches(e, ids) {
			return true
		}
	}
	return slices.ContainsFunc(ids, func(id wire.Identity) bool { return id.Scheme == schemeSuper })
}

func (p *Policy) matches(e wire.ACLEntry, ids []wire.Identity) bool {
	if isAnyone(e) {
		return true
	}
	for _, id := range ids {
		if id.Scheme == string(e.Scheme) && p.Provides(id.Scheme) && p.covers(string(e.ID), id) {
			return true
		}
	}
	return false
}

// covers reports whether an ACL entry applies to an identity. The parameter
// `entry` is the id part of the ACL entry. The entry and the identity must have
// the same scheme.
func (p *Policy) covers(entry string, id wire.Identity) bool {
	switch id.Scheme {
	case schemeIP:
		return inNetwork(id.ID, entry)
	case SchemeSASL:
		return id.ID == entry || id.ID == SASLSuper || entry != "" && entry == p.Optional.AnySASLUser
	}
	return sameSecret(id.ID, entry)
}

func isAnyone(e wire.ACLEntry) bool {
	return string(e.Scheme) == schemeWorld && string(e.ID) == "anyone"
}

// Resolve turns the ACL of a request into the ACL to store. It drops duplicate
// entries, and replaces each "auth" entry by the caller's identities. It
// reports false if the list is invalid.
func (p *Policy) Resolve(list wire.ACL, ids []wire.Identity) (wire.ACL, bool) {
	if list.Len() == 1 {
		for e := range list.Entries() {
			if p.valid(e) {
				return list, true
			}
		}
	}
	var resolved []wire.ACLEntry
	seen, expansion := map[string]bool{}, 0
	for e := range list.Entries() {
		key := string(wire.NewACL(e))
		if seen[key] {
			continue
		}
		seen[key] = true
		before := len(resolved)
		if p.valid(e) {
			resolved = append(resolved, e)
		} else if string(e.Scheme) == schemeAuth {
			resolved = p.appendProven(resolved, e.Perms, ids)
			expansion += len(wire.NewACL(resolved[before:]...))
		}
		if len(resolved) == before || expansion > maxExpansion {
			return nil, false
		}
	}
	return wire.NewACL(resolved...), len(resolved) > 0
}

func (p *Policy) appendProven(list []wire.ACLEntry, perms wire.Perm, ids []wire.Identity) []wire.ACLEntry {
	for _, id := range ids {
		if id.Scheme != schemeIP && p.Provides(id.Scheme) {
			list = append(list, wire.ACLEntry{Perms: perms, Scheme: []byte(id.Scheme), ID: []byte(id.ID)})
		}
	}
	return list
}

func (p *Policy) valid(e wire.ACLEntry) bool {
	switch string(e.Scheme) {
	case schemeDigest:
		return p.Hash != nil && bytes.Count(bytes.TrimRight(e.ID, ":"), []byte(":")) == 1
	case schemeIP:
		_, ok := parseNetwork(string(e.ID))
		return ok
	case SchemeSASL:
		return p.Optional.SASL && isPrincipal(string(e.ID))
	case SchemeX509:
		return p.Optional.X509 && isDistinguishedName(string(e.ID))
	}
	return isAnyone(e)
}

// Masked returns the ACL in the form that is shown to a client without the
// ADMIN permission: each password hash in a digest entry is replaced by "x".
func Masked(list wire.ACL) wire.ACL {
	entries := slices.Collect(list.Entries())
	for i, e := range entries {
		if user, _, ok := bytes.Cut(e.ID, []byte(":")); ok && string(e.Scheme) == schemeDigest {
			entries[i].ID = []byte(string(user) + ":x")
		}
	}
	return wire.NewACL(entries...)
}

// UserName returns the part of an identity that whoAmI shows.
func UserName(id wire.Identity) string {
	if id.Scheme == schemeDigest {
		user, _, _ := strings.Cut(id.ID, ":")
		return user
	}
	return id.ID
}

// Texts returns each entry of an ACL as scheme:id:permissions. It masks the hashes of digests, from
// which passwords could be guessed.
func Texts(list wire.ACL) (texts []string) {
	for e := range Masked(list).Entries() {
		text := string(e.Scheme) + ":" + string(e.ID) + ":"
		for i, perm := range []wire.Perm{wire.PermCreate, wire.PermDelete, wire.PermRead, wire.PermWrite, wire.PermAdmin} {
			if e.Perms&perm != 0 {
				text += "cdrwa"[i : i+1]
			}
		}
		texts = append(texts, text)
	}
	return texts
}
