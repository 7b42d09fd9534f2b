package admin

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/usage"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/control"
)

// This file has the routes that show what the clients are doing.

const (
	// maxTops limits how many samples run at once, because each adds to the cost of a request.
	maxTops   = 8
	maxSample = 10 * time.Minute
)

func (m *Monitor) serveTop(c *call) (any, error) {
	query := c.r.URL.Query()
	tally := &usage.Tally{By: usage.By(query.Get("by"))}
	if !slices.Contains([]usage.By{usage.BySession, usage.ByUser, usage.ByPath}, tally.By) {
		return nil, refuse(http.StatusBadRequest, "by must be session, user or path")
	}
	length, err := c.duration("duration", maxSample)
	if err != nil {
		return nil, err
	}
	if query.Has("depth") {
		if tally.Depth, err = strconv.Atoi(query.Get("depth")); err != nil || tally.Depth < 0 {
			return nil, refuse(http.StatusBadRequest, "depth must be a number of levels")
		}
	}
	defer m.tops.Add(-1)
	if m.tops.Add(1) > maxTops {
		return nil, refuse(http.StatusTooManyRequests, "%d samples are running already", maxTops)
	}

	hub := m.Replica.Hub()
	c.setDeadline(time.Now().Add(length + stallLimit))
	if err := m.inLoop(func() { hub.BeginTally(tally) }); err != nil {
		return nil, err
	}
	pace.Sleep(c.r.Context(), length)
	var conns []*conn.Conn
	if err := m.inLoop(func() { hub.EndTally(tally); conns = slices.Clone(hub.Conns()) }); err != nil {
		return nil, err
	}
	m.describing.Lock()
	defer m.describing.Unlock()
	top := control.Top{MoreWatches: !hub.CountWatches(tally, conns), Rows: []control.Usage{}}
	for _, row := range tally.Rows() {
		u := control.Usage{
			Name: row.Name, User: row.Client.User, Requests: row.Requests, Writes: row.Writes,
			BytesIn: row.BytesIn, BytesOut: row.BytesOut, ServerMs: control.Millis(row.Work), Watches: row.Watches,
		}
		if row.Client.Addr.IsValid() {
			u.Client = row.Client.Addr.String()
		}
		top.Rows = append(top.Rows, u)
	}
	return top, nil
}

// serveSessions lists the sessions that are connected to this server. With the parameter `all` it adds
// the other sessions of the ensemble.
func (m *Monitor) serveSessions(c *call) (any, error) {
	m.describing.Lock()
	defer m.describing.Unlock()
	var conns []*conn.Conn
	var timeouts map[int64]int32
	if err := m.inLoop(func() {
		conns = slices.Clone(m.Replica.Hub().Conns())
		if t, _ := m.Replica.Tree(); c.r.URL.Query().Has("all") {
			timeouts = maps.Collect(t.Sessions())
		}
	}); err != nil {
		return nil, err
	}
	sessions := map[int64]*control.Session{}
	for id, timeoutMs := range timeouts {
		sessions[id] = &control.Session{ID: control.FormatID(id), TimeoutMs: timeoutMs}
	}
	for _, c := range conns {
		if d := c.Describe(); d.Session != 0 {
			sessions[d.Session] = &control.Session{
				ID: control.FormatID(d.Session), Server: new(m.id()), TimeoutMs: d.TimeoutMs, Client: d.Addr.String(), User: d.User,
				Connected: m.wallTime(d.Opened), Requests: d.Received, Queued: d.Queued, Watches: c.Watches(),
			}
		}
	}
	list := []*control.Session{}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(sessions)), turnEntries) {
		m.Turn(func() {
			t, _ := m.Replica.Tree()
			for _, id := range ids {
				sessions[id].Ephemerals = t.EphemeralCount(id)
				list = append(list, sessions[id])
			}
		})
	}
	return list, nil
}

func (m *Monitor) serveSlow(c *call) (any, error) {
	since, err := c.since()
	if err != nil {
		return nil, err
	}
	if m.Config.Monitoring.SlowRequest == 0 {
		return nil, refuse(http.StatusConflict, "zooid.slowRequest is 0, so no slow request is recorded")
	}
	list, ms := []control.SlowRequest{}, control.Millis
	for _, r := range m.Replica.Hub().Slow().Recent() {
		s := control.SlowRequest{
			Time: m.wallTime(r.At), Server: m.id(), Session: control.FormatID(r.Session), Client: r.Addr.String(), User: r.User,
			Op: r.Op.Name(), Path: r.Path, TookMs: ms(r.Took),
			QueueMs: ms(r.Queue), NoQuorumMs: ms(r.NoQuorum), LeaderMs: ms(r.Leader), DiskMs: ms(r.Disk), QuorumMs: ms(r.Quorum), UnreadMs: ms(r.Client),
		}
		if r.Zxid != 0 {
			s.Zxid = r.Zxid.String()
		}
		if r.Followed {
			s.Follower = &r.Follower
		}
		if !s.Time.Before(since) {
			list = append(list, s)
		}
	}
	return list, nil
}

// wallTime converts a time on the replica's clock. It counts back from the present, because the wall
// clock may have been set since the start.
func (m *Monitor) wallTime(at time.Duration) time.Time {
	now := time.Now()
	return now.Add(at - now.Sub(m.Started)).UTC().Truncate(time.Millisecond)
}
