package config

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/zooid/zooid/internal/core/quorum"
)

// ParseMembership parses the format that quorum.Membership.Text writes. The lines may be in any order.
func ParseMembership(text string) (*quorum.Membership, error) {
	l := newLoader("membership")
	l.Config.MultiAddress = true
	for _, p := range parseProperties(text) {
		s := Setting{Key: trim(p.key), value: trim(p.value), Origin: Origin{l.fileOrigin.Source, p.line}}
		if !isMembershipKey(s.Key) && s.Key != "version" {
			return nil, fmt.Errorf("%q is no server, group or weight", s.Key)
		}
		l.put(s)
	}
	l.applyFrom(0)
	m := &quorum.Membership{Members: l.members(), Version: l.Config.MembershipVersion}
	if m.Voters() == 0 {
		l.fail(l.fileOrigin, "it lists no participant")
	}
	if len(l.Errors) > 0 {
		return nil, l.Errors[0]
	}
	return m, nil
}

// VersionOf returns the version in a membership's text, or 0 if there is none. It works even if
// the other lines cannot be parsed.
func VersionOf(text string) (version int64) {
	for _, p := range parseProperties(text) {
		if trim(p.key) == "version" {
			version, _ = strconv.ParseInt(trim(p.value), 16, 64)
		}
	}
	return version
}

// sharedAddress returns an address that two servers of m both use, and the ids of those servers.
// The result addr is "" if no address is shared. Quorum and election addresses are always
// compared. If `clients` is true, so are the client addresses that are not wildcards.
func sharedAddress(m *quorum.Membership, clients bool) (addr string, first, second int64) {
	owners := map[string]int64{}
	for _, member := range m.Members {
		addrs := slices.Concat(member.QuorumAddrs(), member.ElectionAddrs())
		if clients && member.ClientListenAddr() == member.ClientAddr && member.ClientAddr != "" {
			addrs = append(addrs, member.ClientAddr)
		}
		for _, addr := range addrs {
			if other, taken := owners[addr]; taken {
				return addr, other, member.ID
			}
			owners[addr] = member.ID
		}
	}
	return "", 0, 0
}
