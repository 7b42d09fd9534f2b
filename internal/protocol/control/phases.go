package control

import (
	"cmp"
	"fmt"
	"slices"
)

// A Phase is one part of a slow request's time.
type Phase struct {
	Name string  `json:"name"`
	Ms   float64 `json:"ms"`
}

// Phases returns the phases that took at least a twentieth of the request's time, the longest first.
func (r SlowRequest) Phases() []Phase {
	quorum := "quorum"
	if r.Follower != nil {
		quorum = fmt.Sprint("follower ", *r.Follower)
	}
	phases := []Phase{{"queue", r.QueueMs}, {"no quorum", r.NoQuorumMs}, {"leader", r.LeaderMs}, {"disk", r.DiskMs}, {quorum, r.QuorumMs}, {"unread", r.UnreadMs}}
	slices.SortStableFunc(phases, func(a, b Phase) int { return cmp.Compare(b.Ms, a.Ms) })
	return slices.DeleteFunc(phases, func(p Phase) bool { return p.Ms < r.TookMs/20 })
}
