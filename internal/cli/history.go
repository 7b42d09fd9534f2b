package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/offline"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "history", Short: "Show the load, latency and events of the last two hours", Args: cobra.NoArgs,
		Long: `Show the load, latency and events of the last two hours, or since each server's start. A line sums up
all members. Its latencies are the worst 99th percentile of any member in any 5 seconds.
With --json it prints every member's figures for each 5 seconds. It needs no credentials.`,
		Example: "  zooid history --since 15m",
	}
	var period period
	period.addFlags(cmd)
	return adminCommand(cmd, func(ctx context.Context, o *operation) error {
		found, err := o.ensemble.History(ctx, period.since)
		if err != nil {
			return err
		}
		for i := range found.Servers {
			h := &found.Servers[i]
			h.Intervals = slices.DeleteFunc(h.Intervals, func(in control.Interval) bool { return period.endsBefore(beginningOf(in)) })
			h.Events = slices.DeleteFunc(h.Events, func(e control.Event) bool { return period.endsBefore(e.Time) })
		}
		return errors.Join(o.print(found, slices.Concat(figureLines(found.Servers), []string{""}, eventLines(found.Servers))...), incomplete(found.Missing))
	})
}

func beginningOf(in control.Interval) time.Time {
	return in.Time.Add(-time.Duration(in.Seconds * float64(time.Second)))
}

// A figureRow sums up the intervals of all members that began in one step of time.
type figureRow struct {
	// reads and writes are rates. The latencies are the worst 99th percentiles.
	reads, writes, readMs, writeMs, fsyncMs float64
	slow                                    int64
	sessions                                int
}

// add adds one member's intervals.
func (r *figureRow) add(intervals []control.Interval) {
	var seconds, reads, writes float64
	for _, in := range intervals {
		seconds, reads, writes = seconds+in.Seconds, reads+float64(in.Reads.Count), writes+float64(in.Writes.Count)
		r.readMs, r.writeMs, r.fsyncMs = max(r.readMs, in.Reads.P99Ms), max(r.writeMs, in.Writes.P99Ms), max(r.fsyncMs, in.Fsyncs.P99Ms)
		r.slow += in.Slow
	}
	if seconds > 0 {
		r.reads, r.writes = r.reads+reads/seconds, r.writes+writes/seconds
		r.sessions += intervals[len(intervals)-1].Sessions
	}
}

func figureLines(servers []control.History) []string {
	const mostLines = 30
	var begins []time.Time
	for _, h := range servers {
		for _, in := range h.Intervals {
			begins = append(begins, beginningOf(in))
		}
	}
	if len(begins) == 0 {
		return []string{"No server that answered was running at that time."}
	}
	slices.SortFunc(begins, time.Time.Compare)
	var step time.Duration
	for _, step = range []time.Duration{10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute} {
		if begins[len(begins)-1].Sub(begins[0]) < mostLines*step {
			break
		}
	}
	for i := range begins {
		begins[i] = begins[i].Truncate(step)
	}
	t := newTable("FROM", "READS/S", "WRITES/S", "READ P99", "WRITE P99", "FSYNC P99", "SLOW", "SESSIONS")
	for _, from := range slices.CompactFunc(begins, time.Time.Equal) {
		var r figureRow
		for _, h := range servers {
			r.add(slices.DeleteFunc(slices.Clone(h.Intervals), func(in control.Interval) bool { return !beginningOf(in).Truncate(step).Equal(from) }))
		}
		t.add(from.Format(time.RFC3339), rateText(r.reads), rateText(r.writes), millisText(r.readMs), millisText(r.writeMs), millisText(r.fsyncMs), r.slow, r.sessions)
	}
	return t.lines()
}

func eventLines(servers []control.History) []string {
	type event struct {
		control.Event
		server int64
	}
	var all []event
	for _, h := range servers {
		for _, e := range h.Events {
			all = append(all, event{e, h.Server})
		}
	}
	slices.SortStableFunc(all, func(a, b event) int { return a.Time.Compare(b.Time) })
	t := newTable("TIME", "SERVER", "EVENT", "DETAIL")
	for _, e := range all {
		if e.Repeats > 0 {
			e.Text += fmt.Sprintf(" (%d times)", e.Repeats+1)
		}
		t.add(offline.FormatTime(e.Time.UnixMilli()), e.server, e.Kind, e.Text)
	}
	return t.lines()
}
