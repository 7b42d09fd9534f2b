package remote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/protocol/control"
)

// This file merges what the members say into views of the whole ensemble. Each view lists the members
// that could not be asked.

// Top is the usage of the whole ensemble during one sample.
type Top struct {
	By      string  `json:"by"`
	Seconds float64 `json:"seconds"`
	// Rows is sorted by server time, and then by watches.
	control.Top
	Total   control.Usage `json:"total"`
	Missing []Missing     `json:"missing"`
}

// Top samples the members for the given time. The parameter `by` is session, user or path. A depth
// other than 0 cuts paths after so many levels.
func (e *Ensemble) Top(ctx context.Context, by string, depth int, length time.Duration) (Top, error) {
	query := url.Values{"by": {by}, "depth": {fmt.Sprint(depth)}, "duration": {length.String()}}
	answers, missing, err := askAll[control.Top](ctx, e, length, func(*Member) route { return route{name: "top", query: query} })
	top := Top{By: by, Seconds: length.Seconds(), Total: control.Usage{Name: "total"}, Missing: missing}
	rows := map[string]control.Usage{}
	for _, answer := range answers {
		top.MoreWatches = top.MoreWatches || answer.MoreWatches
		for _, row := range answer.Rows {
			rows[row.Name], top.Total = plus(row, rows[row.Name]), plus(top.Total, row)
		}
	}
	top.Rows = slices.AppendSeq([]control.Usage{}, maps.Values(rows))
	slices.SortFunc(top.Rows, func(a, b control.Usage) int {
		return cmp.Or(cmp.Compare(b.ServerMs, a.ServerMs), cmp.Compare(b.Watches, a.Watches), strings.Compare(a.Name, b.Name))
	})
	return top, err
}

// plus returns u with the figures of `other` added.
func plus(u, other control.Usage) control.Usage {
	u.Requests += other.Requests
	u.Writes += other.Writes
	u.BytesIn += other.BytesIn
	u.BytesOut += other.BytesOut
	u.ServerMs += other.ServerMs
	u.Watches += other.Watches
	return u
}

// Sessions lists the sessions of the whole ensemble.
type Sessions struct {
	// A session without a server is between connections, or connected to a member in Missing.
	Sessions []control.Session `json:"sessions"`
	Missing  []Missing         `json:"missing"`
}

// Sessions asks each member for its clients, and one for the sessions that have no connection.
func (e *Ensemble) Sessions(ctx context.Context) (Sessions, error) {
	lister := e.First
	if leader, err := e.Leader(); err == nil {
		lister = leader.ID
	}
	answers, missing, err := askAll[[]control.Session](ctx, e, 0, func(m *Member) route {
		if m.ID == lister {
			return route{name: "sessions", query: url.Values{"all": {"true"}}}
		}
		return route{name: "sessions"}
	})
	byID := map[string]control.Session{}
	for _, s := range slices.Concat(answers...) {
		if known, ok := byID[s.ID]; !ok || s.Connected.After(known.Connected) {
			byID[s.ID] = s
		}
	}
	list := slices.AppendSeq([]control.Session{}, maps.Values(byID))
	slices.SortFunc(list, func(a, b control.Session) int {
		return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), strings.Compare(a.ID, b.ID))
	})
	return Sessions{list, missing}, err
}

// Limits lists the limits that are in force.
type Limits struct {
	Limits  []control.Limit `json:"limits"`
	Missing []Missing       `json:"missing"`
}

// Limits returns the leader's limits, with the delayed requests of all members. Without a leader it
// returns those of the first member.
func (e *Ensemble) Limits(ctx context.Context) (Limits, error) {
	ordered := Ensemble{Members: slices.Clone(e.Members), First: e.First}
	if i := slices.IndexFunc(ordered.Members, func(m Member) bool { return m.leads() }); i > 0 {
		ordered.Members[0], ordered.Members[i] = ordered.Members[i], ordered.Members[0]
	}
	answers, missing, err := askAll[[]control.Limit](ctx, &ordered, 0, func(*Member) route { return route{name: "limits"} })
	if err != nil {
		return Limits{}, err
	}
	for _, other := range slices.Concat(answers[1:]...) {
		for i, l := range answers[0] {
			if l.Kind == other.Kind && l.Target == other.Target {
				answers[0][i].Delayed += other.Delayed
			}
		}
	}
	return Limits{answers[0], missing}, nil
}

// Slow lists recent slow requests, oldest first.
type Slow struct {
	Requests []control.SlowRequest `json:"requests"`
	Missing  []Missing             `json:"missing"`
}

// Slow returns the slow requests that the members have kept, from the given time on.
func (e *Ensemble) Slow(ctx context.Context, since time.Time) (Slow, error) {
	answers, missing, err := askAll[[]control.SlowRequest](ctx, e, 0, func(*Member) route { return route{name: "slow", query: from(since)} })
	list := append([]control.SlowRequest{}, slices.Concat(answers...)...)
	slices.SortStableFunc(list, func(a, b control.SlowRequest) int { return a.Time.Compare(b.Time) })
	return Slow{list, missing}, err
}

// History has each member's recent figures and events.
type History struct {
	Servers []control.History `json:"servers"`
	Missing []Missing         `json:"missing"`
}

// History returns what the members have kept, from the given time on. It needs no credentials.
func (e *Ensemble) History(ctx context.Context, since time.Time) (History, error) {
	answers, missing, err := askAll[control.History](ctx, e, 0, func(*Member) route { return route{name: "history", query: from(since), public: true} })
	return History{answers, missing}, err
}

func from(since time.Time) url.Values {
	return url.Values{"since": {since.UTC().Format(time.RFC3339Nano)}}
}
