package admin

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/control"
)

const (
	historyInterval = 5 * time.Second
	historyLength   = int(2 * time.Hour / historyInterval)
)

// A figureHistory holds a server's main figures for each recent interval.
type figureHistory struct {
	// mu is held while the status is read too, so that readings are used in the order of their making.
	mu        sync.Mutex
	intervals []control.Interval
	// last is the reading at which the present interval began.
	last reading
}

// A reading has the totals from which an interval's figures are the difference.
type reading struct {
	at                      time.Time
	reads, writes, fsyncs   metrics.Histogram
	bytesIn, bytesOut, slow int64
}

// KeepHistory records the server's figures until ctx is cancelled.
func (m *Monitor) KeepHistory(ctx context.Context) {
	for h := &m.history; pace.Sleep(ctx, historyInterval); {
		h.mu.Lock()
		s := m.status()
		h.record(&s, time.Now())
		h.mu.Unlock()
	}
}

// record ends the present interval.
func (h *figureHistory) record(s *status, now time.Time) {
	if len(h.intervals) == historyLength {
		h.intervals = slices.Delete(h.intervals, 0, 1)
	}
	h.intervals = append(h.intervals, h.present(s, now))
	c := &s.Clients
	h.last = reading{now, c.Reads.All, c.Updates.All, s.process.Fsync.All, c.BytesReceived, c.BytesSent, c.Slow}
}

// present returns the figures of the interval that is under way.
func (h *figureHistory) present(s *status, now time.Time) control.Interval {
	c, last := &s.Clients, &h.last
	return control.Interval{
		Time: now.UTC(), Seconds: now.Sub(last.at).Round(time.Microsecond).Seconds(),
		Reads: latencySince(&c.Reads, &last.reads), Writes: latencySince(&c.Updates, &last.writes), Fsyncs: latencySince(&s.process.Fsync, &last.fsyncs),
		BytesIn: gain(c.BytesReceived, last.bytesIn), BytesOut: gain(c.BytesSent, last.bytesOut), Slow: c.Slow - last.slow,
		Role: s.mode(), Sessions: c.Sessions, Queued: c.Queued, Watches: c.Watches, Nodes: s.nodeCount(), TreeBytes: s.TreeMemory,
	}
}

// gain returns how much a counter has grown. The command srst may have set it back to zero meanwhile.
func gain(now, before int64) int64 {
	if now < before {
		return now
	}
	return now - before
}

func latencySince(d *metrics.Distribution, earlier *metrics.Histogram) control.Latency {
	h := d.All.Since(earlier)
	return control.Latency{Count: h.Count(), P50Ms: control.Millis(h.Quantile(0.5)), P99Ms: control.Millis(h.Quantile(0.99)), MaxMs: control.Millis(h.Quantile(1))}
}

func (m *Monitor) serveHistory(c *call) (any, error) {
	since, err := c.since()
	if err != nil {
		return nil, err
	}
	h := &m.history
	h.mu.Lock()
	defer h.mu.Unlock()
	first, _ := slices.BinarySearchFunc(h.intervals, since, func(in control.Interval, at time.Time) int { return in.Time.Compare(at) })
	s := m.status()
	return control.History{
		Server: m.id(), Intervals: append(slices.Clone(h.intervals[first:]), h.present(&s, time.Now())), Events: m.Events.since(since),
	}, nil
}

// since returns the time in the request's parameter of that name, or the zero time.
func (c *call) since() (at time.Time, err error) {
	if text := c.r.URL.Query().Get("since"); text != "" {
		if at, err = time.Parse(time.RFC3339, text); err != nil {
			return at, refuse(http.StatusBadRequest, "since must be a time such as 2026-03-02T09:15:00Z")
		}
	}
	return at, nil
}
