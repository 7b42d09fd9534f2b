// Package quorum holds an ensemble's membership, and the rule that says which sets
// of its servers are a quorum.
//
// Any two quorums of one membership have a server in common. All of Zab's safety
// rests on that, so no other package counts votes. Package config parses memberships.
package quorum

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
	// Version is the zxid of the reconfig that made this membership. It is 0 for a
	// list that an operator wrote.
	Version int64
}

// Find returns the member with the given id.
func (m *Membership) Find(id int64) (Member, bool) {
	for i := range m.Members {
		if m.Members[i].ID == id {
			return m.Members[i], true
		}
	}
	return Member{}, false
}

// IsVoter reports whether a server is listed and is not an observer.
func (m *Membership) IsVoter(id int64) bool {
	member, ok := m.Find(id)
	return ok && !member.Observer
}

// CanLead reports whether a server is a voter whose vote has weight.
func (m *Membership) CanLead(id int64) bool {
	member, ok := m.Find(id)
	return ok && member.VotingWeight() > 0
}

// Voters counts the servers that are not observers.
func (m *Membership) Voters() (n int) {
	for i := range m.Members {
		if !m.Members[i].Observer {
			n++
		}
	}
	return n
}

// VotingWeight returns how much the member's vote counts in its group.
func (m *Member) VotingWeight() int64 {
	switch {
	case m.Observer:
		return 0
	case m.Grouped:
		return m.Weight
	}
	return 1
}

// Quorum reports whether the voters that agree are enough to decide. They must
// have more than half of the weight in more than half of the groups. An ensemble without
// group lines is one group in which each voter weighs 1, so this is a plain majority.
func (m *Membership) Quorum(agrees func(id int64) bool) bool {
	type tally struct{ group, all, agreeing int64 }
	groups := make([]tally, 0, 4)
	for i := range m.Members {
		member := &m.Members[i]
		weight := member.VotingWeight()
		if weight == 0 {
			continue
		}
		at := slices.IndexFunc(groups, func(t tally) bool { return t.group == member.Group })
		if at < 0 {
			at, groups = len(groups), append(groups, tally{group: member.Group})
		}
		groups[at].all += weight
		if agrees(member.ID) {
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
	return fmt.Sprintf("%s\nversion=%x", strings.Join(m.Lines(), "\n"), uint64(m.Version))
}

// Lines returns the server, group and weight lines, without the version.
func (m *Membership) Lines() []string {
	var lines, weights []string
	groups := map[int64][]string{}
	for _, member := range m.Members {
		lines = append(lines, member.String())
		if member.Grouped {
			groups[member.Group] = append(groups[member.Group], strconv.FormatInt(member.ID, 10))
			weights = append(weights, fmt.Sprintf("weight.%d=%d", member.ID, member.Weight))
		}
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		lines = append(lines, fmt.Sprintf("group.%d=%s", group, strings.Join(groups[group], ":")))
	}
	return append(lines, weights...)
}
