package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/remote"
)

// topSample is the length of one sample of the Top view.
const topSample = 2 * time.Second

// The type activity holds the answers of the admin ports that the pages share. It has one sample
// for each grouping, so a console takes at most three of the eight that a server allows at once.
type activity struct {
	history map[time.Duration]*shared[remote.History]
	top     map[string]*shared[remote.Top]
	slow    shared[remote.Slow]
}

func newActivity() *activity {
	return &activity{
		history: map[time.Duration]*shared[remote.History]{5 * time.Minute: {}, 30 * time.Minute: {}, 2 * time.Hour: {}},
		top:     map[string]*shared[remote.Top]{"session": {}, "user": {}, "path": {}},
	}
}

func (c *console) history(ctx context.Context, r *http.Request) (any, error) {
	span, err := time.ParseDuration(r.URL.Query().Get("span"))
	if err != nil || c.activity.history[span] == nil {
		return nil, httpError{http.StatusBadRequest, "span must be 5m, 30m or 2h"}
	}
	return askAdmin(ctx, c, c.activity.history[span], span/600, func(e *remote.Ensemble, ctx context.Context) (remote.History, error) {
		return e.History(ctx, time.Now().Add(-span))
	})
}

func (c *console) top(ctx context.Context, r *http.Request) (any, error) {
	by := r.URL.Query().Get("by")
	if c.activity.top[by] == nil {
		return nil, httpError{http.StatusBadRequest, "by must be session, user or path"}
	}
	top, err := askAdmin(ctx, c, c.activity.top[by], ensembleCacheTime, func(e *remote.Ensemble, ctx context.Context) (remote.Top, error) {
		return e.Top(ctx, by, 0, topSample)
	})
	all := len(top.Rows)
	top.Rows = top.Rows[:min(all, maxRows)]
	return struct {
		remote.Top
		All int `json:"all"`
	}{top, all}, err
}

type slowRequest struct {
	control.SlowRequest
	Where []control.Phase `json:"where"`
}

type slowReport struct {
	Requests []slowRequest    `json:"requests"`
	All      int              `json:"all"`
	Missing  []remote.Missing `json:"missing"`
}

// slow lists up to maxRows slow requests: the newest, or else the slowest.
func (c *console) slow(ctx context.Context, r *http.Request) (any, error) {
	found, err := askAdmin(ctx, c, &c.activity.slow, time.Second, func(e *remote.Ensemble, ctx context.Context) (remote.Slow, error) {
		return e.Slow(ctx, time.Time{})
	})
	if err != nil {
		return nil, err
	}
	all := slices.Clone(found.Requests)
	slices.Reverse(all)
	if r.URL.Query().Get("order") == "slowest" {
		slices.SortStableFunc(all, func(a, b control.SlowRequest) int { return cmp.Compare(b.TookMs, a.TookMs) })
	}
	report := slowReport{Requests: []slowRequest{}, All: len(all), Missing: found.Missing}
	for _, request := range all[:min(len(all), maxRows)] {
		report.Requests = append(report.Requests, slowRequest{request, request.Phases()})
	}
	return report, nil
}

// limits shares no answer, so that the list shows a change at once.
func (c *console) limits(ctx context.Context, _ *http.Request) (any, error) {
	return askAdmin(ctx, c, new(shared[remote.Limits]), 0, (*remote.Ensemble).Limits)
}
