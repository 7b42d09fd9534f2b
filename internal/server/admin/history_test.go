package admin

import (
	"log/slog"
	"testing"
	"time"
)

func TestHistoryKeepsHoursAndEachIntervalsOwnPercentiles(t *testing.T) {
	var h figureHistory
	var s status
	now := time.Unix(0, 0)
	for i := range 2 * historyLength {
		took := time.Millisecond
		if i == 2*historyLength-120 {
			took = time.Second
		}
		s.Clients.Updates.Add(took, 50)
		now = now.Add(historyInterval)
		h.record(&s, now)
	}
	if kept := now.Sub(h.intervals[0].Time); kept < time.Hour || len(h.intervals) > historyLength {
		t.Errorf("%d intervals cover %v", len(h.intervals), kept)
	}
	for _, in := range h.intervals {
		tenMinutesAgo := now.Sub(in.Time) == 119*historyInterval
		if in.Writes.Count != 50 || in.Writes.P99Ms > 900 != tenMinutesAgo {
			t.Errorf("%v ago: %+v", now.Sub(in.Time), in.Writes)
		}
	}
}

func TestEventsAreKeptAtAnyLogLevelAndAFloodIsCounted(t *testing.T) {
	var e Events
	log := e.Tap(slog.New(slog.DiscardHandler))
	log.Info("leading", "epoch", 2, eventKey, "election")
	log.Info("no event", "path", "/secret")
	for range 2 * maxEvents {
		log.Warn("the disk is slow", eventKey, "disk")
	}
	if got := e.since(time.Time{}); len(got) != 2 || got[0].Text != "leading; epoch: 2" || got[1].Repeats != 2*maxEvents-1 {
		t.Errorf("got %+v", got)
	}
}
