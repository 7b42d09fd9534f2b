package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/core/quorum"
)

// A locatedNumber is a server's group id or weight, together with the place where it was set.
type locatedNumber struct {
	value  int64
	origin Origin
}

func addGroup(l *loader, s *Setting) {
	group, err := strconv.ParseInt(strings.TrimPrefix(s.Key, "group."), 10, 64)
	for field := range strings.SplitSeq(s.value, ":") {
		id, idErr := strconv.ParseInt(trim(field), 10, 64)
		if err != nil || idErr != nil {
			l.fail(s.Origin, "%q is no group; write group.G=N:N:N, with a number and its servers' ids", s.Key)
			return
		}
		if other, taken := l.groups[id]; taken {
			l.fail(s.Origin, "server %d is already in the group at %s; list it once", id, other.origin)
		}
		l.groups[id] = locatedNumber{group, s.Origin}
	}
}

func addWeight(l *loader, s *Setting) {
	id, err := strconv.ParseInt(strings.TrimPrefix(s.Key, "weight."), 10, 64)
	if err != nil {
		l.fail(s.Origin, "%q has no server id; write weight.N", s.Key)
		return
	}
	number(0, maxInt, func(l *loader, n int64) { l.weights[id] = locatedNumber{n, s.Origin} })(l, s)
}

// members combines the server.N, group.N and weight.N lines into a list of members, in order of id.
func (l *loader) members() []quorum.Member {
	hierarchical := len(l.groups)+len(l.weights) > 0
	var members []quorum.Member
	var total int64
	for _, id := range slices.Sorted(maps.Keys(l.memberLines)) {
		line := l.memberLines[id]
		group, grouped := l.groups[id]
		weight, weighted := l.weights[id]
		if !weighted {
			weight.value = 1
		}
		switch {
		case grouped && line.Observer && weight.value > 0:
			l.fail(group.origin, "server %d is an observer, and cannot vote in a group; take it out", id)
		case grouped:
			line.Grouped, line.Group, line.Weight = true, group.value, weight.value
		case hierarchical && !line.Observer:
			l.fail(line.origin, "server %d is in no group; with group or weight lines, each participant must be in one", id)
		}
		if strings.Contains(line.QuorumAddr, "|") && !l.Config.MultiAddress {
			l.fail(line.origin, "server.%d has several addresses; set multiAddress.enabled=true, or give it one", id)
		}
		members, total = append(members, line.Member), total+line.VotingWeight()
	}
	for _, id := range slices.Sorted(maps.Keys(l.groups)) {
		if _, listed := l.memberLines[id]; !listed {
			l.fail(l.groups[id].origin, "there is no server.%d; add that line, or take it out of this group", id)
		}
	}
	if hierarchical && total == 0 {
		l.fail(l.fileOrigin, "no server has a vote; give one a weight above 0")
	}
	return members
}
