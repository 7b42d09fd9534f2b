package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Membership is one version of an ensemble's list of servers. It never changes.
type Membership struct {
	Members []Member // in order of id
	// Version is the zxid of the change that made it, or 0.
	Version int64
}

// Find returns a server's line.
func (m *Membership) Find(id int64) (Member, bool) {
	for i := range m.Members {
		if m.Members[i].ID == id {
			return m.Members[i], true
		}
	}
	return Member{}, false
}

// IsVoter reports whether a server is listed, and no observer.
func (m *Membership) IsVoter(id int64) bool {
	member, ok := m.Find(id)
	return ok && !member.Observer
}

// CanLead reports whether a server is a voter whose vote has weight.
func (m *Membership) CanLead(id int64) bool {
	member, ok := m.Find(id)
	return ok && member.weight() > 0
}

// Voters counts the servers that are no observers.
func (m *Membership) Voters() (n int) {
	for i := range m.Members {
		if !m.Members[i].Observer {
			n++
		}
	}
	return n
}

func (m *Member) weight() int64 {
	switch {
	case m.Observer:
		return 0
	case m.Grouped:
		return m.Weight
	}
	return 1
}

// Quorum reports whether the voters that agree are enough to decide: they have
// most of the weight in most of the groups. It is the only place that counts them.
func (m *Membership) Quorum(agrees func(id int64) bool) bool {
	type tally struct{ group, all, agreeing int64 }
	groups := make([]tally, 0, 4)
	for i := range m.Members {
		member := &m.Members[i]
		weight := member.weight()
		if weight == 0 {
			continue
		}
		at := slices.IndexFunc(groups, func(t tally) bool { return t.group == member.Group })
		if at < 0 {
			at, groups = len(groups), append(groups, tally{group: member.Group})
		}
		if groups[at].all += weight; agrees(member.ID) {
			groups[at].agreeing += weight
		}
	}
	won := 0
	for _, t := range groups {
		if 2*t.agreeing > t.all {
			won++
		}
	}
	return 2*won > len(groups)
}

// Text returns the list as Apache writes it in /zookeeper/config and sends it to
// peers. It is empty for a standalone server.
func (m *Membership) Text() string {
	if len(m.Members) == 0 {
		return ""
	}
	return fmt.Sprintf("%s\nversion=%x", strings.Join(m.lines(), "\n"), uint64(m.Version))
}

func (m *Membership) lines() []string {
	var lines, weights []string
	groups := map[int64][]string{}
	for _, member := range m.Members {
		if lines = append(lines, member.String()); member.Grouped {
			groups[member.Group] = append(groups[member.Group], strconv.FormatInt(member.ID, 10))
			weights = append(weights, fmt.Sprintf("weight.%d=%d", member.ID, member.Weight))
		}
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		lines = append(lines, fmt.Sprintf("group.%d=%s", group, strings.Join(groups[group], ":")))
	}
	return append(lines, weights...)
}

// ParseMembership reads what Text writes, with its lines in any order.
func ParseMembership(text string) (*Membership, error) {
	l := newLoader("membership")
	l.Config.MultiAddress = true
	for _, p := range parseProperties(text) {
		s := Setting{Key: trim(p.key), value: trim(p.value), Origin: Origin{l.whole.Source, p.line}}
		if !isMembershipKey(s.Key) && s.Key != "version" {
			return nil, fmt.Errorf("%q is no server, group or weight", s.Key)
		}
		l.put(s)
	}
	l.applyFrom(0)
	m := &Membership{Members: l.members(), Version: l.Config.MembershipVersion}
	if m.Voters() == 0 {
		l.fail(l.whole, "it lists no participant")
	}
	if len(l.Errors) > 0 {
		return nil, l.Errors[0]
	}
	return m, nil
}

// VersionOf returns the version in a membership's text, even if the rest cannot be parsed, or 0.
func VersionOf(text string) (version int64) {
	for _, p := range parseProperties(text) {
		if trim(p.key) == "version" {
			version, _ = strconv.ParseInt(trim(p.value), 16, 64)
		}
	}
	return version
}

// sharedAddress finds an address that two servers both have for their peers or,
// if clients count, for those.
func (m *Membership) sharedAddress(clients bool) (addr string, first, second int64) {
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
