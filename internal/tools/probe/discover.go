package probe

import (
	"context"
	"net/netip"
	"slices"

	"github.com/zooid/zooid/internal/config"
)

// findOthers probes the client addresses in the membership, and returns one Member for each
// line that has one. It returns nothing if as many servers are listed as there are members,
// because the user may know them by names that work where the membership's do not.
func (p prober) findOthers(ctx context.Context, listed []Member, membership string) []Member {
	parsed, err := config.ParseMembership(membership)
	remotes := map[string]bool{}
	for _, m := range listed {
		remotes[m.remote] = true
	}
	if err != nil || len(remotes) >= len(parsed.Members) {
		return nil
	}
	found := Ensemble{Members: make([]Member, len(parsed.Members))}
	found.each(func(i int, m *Member) {
		if parsed.Members[i].ClientAddr == "" {
			return
		}
		for _, addr := range clientAddrs(parsed.Members[i]) {
			if known := slices.IndexFunc(listed, func(l Member) bool { return l.Address == addr }); known >= 0 {
				*m = listed[known]
			} else {
				*m = p.ask(ctx, addr)
			}
			if answers(*m) {
				return
			}
		}
	})
	// A loopback address in a distant ensemble's membership leads to this machine instead,
	// and a standalone server is a member of nothing.
	local := slices.ContainsFunc(listed, onLoopback)
	return slices.DeleteFunc(found.Members, func(m Member) bool {
		return m.Address == "" || m.Role == "standalone" || onLoopback(m) && !local
	})
}

func onLoopback(m Member) bool {
	addr, err := netip.ParseAddrPort(m.remote)
	return err == nil && addr.Addr().IsLoopback()
}

// include adds the members that were found to those that were listed.
//
// Invariant: no server counts twice, or the verdict could allow a stop that ends the quorum.
// A listed address that leads to none of the membership's may be a tunnel or a second
// interface of any member. Then only one of the two lists counts: the one with more answers.
func (e *Ensemble) include(found []Member) {
	among := func(list []Member, m Member) bool {
		return slices.ContainsFunc(list, func(other Member) bool { return other.remote == m.remote })
	}
	answering := func(list []Member) int {
		return len(slices.DeleteFunc(slices.Clone(list), func(m Member) bool { return !answers(m) }))
	}
	strangers := slices.ContainsFunc(e.Members, func(m Member) bool { return !among(found, m) })
	if strangers && answering(found) <= answering(e.Members) {
		return
	}
	for i, m := range e.Members {
		if !among(found, m) {
			e.Members[i].uncounted = true
			e.warn("%s is not an address in the membership, so the members are counted by their own addresses", m.Address)
		}
	}
	for _, m := range found {
		if !among(e.Members, m) {
			e.Members = append(e.Members, m)
		}
	}
}
