package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/offline"
)

func slowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "slow", Short: "List recent slow requests, and where their time went", Args: cobra.NoArgs,
		Long: `List recent slow requests, and where their time went. A request is slow from zooid.slowRequest on,
which is 100 ms by default. It needs the same permission as zooid backup.

  queue       on the client's own server, behind other requests
  disk        until the leader had the write on its disk
  follower N  then until that follower's acknowledgement made a quorum
  quorum      until a quorum had confirmed the leader, for a sync
  leader      on the way to the leader and back, or in its queue
  no quorum   while the server could not answer, as in an election
  unread      while the client had not read its earlier replies`,
		Example: "  zooid slow --since 15m",
	}
	var period period
	period.addFlags(cmd)
	most := cmd.Flags().Int("top", 50, "show so many `lines`, the slowest")
	return adminCommand(cmd, func(ctx context.Context, o *operation) error {
		if *most < 1 {
			return exitError{exitConfig, errors.New("--top must be at least 1")}
		}
		found, err := o.ensemble.Slow(ctx, period.since)
		if err != nil {
			return err
		}
		all := slices.DeleteFunc(found.Requests, func(r control.SlowRequest) bool { return period.endsBefore(r.Time) })
		if len(all) > *most {
			warn(fmt.Sprintf("these are the slowest %d of %d; --top shows more", *most, len(all)))
			slices.SortStableFunc(all, func(a, b control.SlowRequest) int { return cmp.Compare(b.TookMs, a.TookMs) })
			all = all[:*most]
			slices.SortStableFunc(all, func(a, b control.SlowRequest) int { return a.Time.Compare(b.Time) })
		}
		found.Requests = all
		lines := []string{"The servers that answered have recorded no slow request in that time."}
		if len(all) > 0 {
			t := newTable("TIME", "TOOK", "WHERE", "SERVER", "SESSION", "CLIENT", "USER", "OP", "PATH")
			for _, r := range all {
				t.add(offline.FormatTime(r.Time.UnixMilli()), millisText(r.TookMs), whereText(r), r.Server, r.Session, r.Client, r.User, r.Op, r.Path)
			}
			lines = t.lines()
		}
		return errors.Join(o.print(found, lines...), incomplete(found.Missing))
	})
}

// whereText says where a request's time went.
func whereText(r control.SlowRequest) string {
	var parts []string
	for _, p := range r.Phases() {
		parts = append(parts, p.Name+": "+millisText(p.Ms))
	}
	return strings.Join(parts, ", ")
}

func millisText(ms float64) string { return rateText(ms) + "ms" }

// A period is the time between --since and --until. A zero time means no bound.
type period struct{ since, until time.Time }

func (p *period) addFlags(cmd *cobra.Command) {
	timeFlag(cmd, &p.since, "since", "only from this `time` on")
	timeFlag(cmd, &p.until, "until", "only up to this `time`")
}

func (p *period) endsBefore(at time.Time) bool { return !p.until.IsZero() && at.After(p.until) }
