// Package acl decides who a connection is and what it may do to a node.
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

// The schemes whose identities a connection gets by other means than an auth request.
const (
	SchemeSASL = "sasl"
	SchemeX509 = "x509"
)

// SASLSuper is the user that matches every sasl entry.
const SASLSuper = "super"

// maxExpansion limits the bytes that the auth entries of one list may become.
// Each repeats all of the caller's identities, so one request could ask for gigabytes.
const maxExpansion = 2 << 20

// A Policy holds a server's access settings. The zero Policy checks ACLs and
// has no digest scheme.
type Policy struct {
	// Skip grants everything. ACLs are still validated when they are set.
	Skip bool
	// Hash is the digest scheme's hash, from DigestHash; nil turns the scheme off.
	Hash        func([]byte) []byte
	SuperDigest string
	// Optional has the settings of the schemes that need a provider.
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

// Allows reports whether ids hold at least one of perms under list.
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

// covers reports whether the id of an entry takes in an identity of its scheme.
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

// Resolve turns the ACL of a request into the one to store: duplicates go, and
// each auth entry becomes the caller's identities. It fails on an invalid list.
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

// Masked returns list as a caller without ADMIN sees it: with no digests.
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
