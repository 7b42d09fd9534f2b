package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/zooid/zooid/internal/tools/remote"
)

type topOptions struct {
	by          string
	depth, rows int
	duration    time.Duration
}

func topCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "top", Short: "Show which sessions, users or paths load the ensemble", Args: cobra.NoArgs,
		Long: `Show which sessions, users or paths load the ensemble, the heaviest first. On a terminal it
takes one sample after another until Ctrl-C. In a pipe, or with --json, it prints one sample.
It needs the same permission as zooid backup.`,
		Example: "  zooid top --admin zk1:8080 --digest-file super.txt\n  zooid top --by path --depth 2",
	}
	var opts topOptions
	flags := cmd.Flags()
	flags.StringVar(&opts.by, "by", "session", "one line for each `session`, user or path")
	flags.DurationVar(&opts.duration, "duration", 2*time.Second, "the length of a sample")
	flags.IntVar(&opts.depth, "depth", 0, "group paths by so many `levels` (default: whole paths)")
	flags.IntVar(&opts.rows, "top", 20, "show so many `lines`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case !slices.Contains([]string{"session", "user", "path"}, opts.by):
			return exitError{exitConfig, errors.New("--by must be session, user or path")}
		case opts.duration < 100*time.Millisecond, opts.rows < 1, opts.depth < 1 && cmd.Flags().Changed("depth"):
			return exitError{exitConfig, errors.New("--duration must be at least 100ms, and --top and --depth at least 1")}
		case opts.depth > 0 && opts.by != "path":
			return exitError{exitConfig, errors.New("--depth goes with --by path")}
		}
		return nil
	}
	return adminCommand(cmd, func(ctx context.Context, o *operation) error {
		if o.terminal && !o.asJSON {
			return opts.showLive(ctx, o)
		}
		top, err := opts.sample(ctx, o.ensemble)
		if err != nil {
			return err
		}
		return errors.Join(o.print(top, topLines(top)...), incomplete(top.Missing))
	})
}

func (opts *topOptions) sample(ctx context.Context, e *remote.Ensemble) (remote.Top, error) {
	top, err := e.Top(ctx, opts.by, opts.depth, opts.duration)
	top.Rows = top.Rows[:min(len(top.Rows), opts.rows)]
	return top, err
}

// showLive draws one sample after another until ctx is cancelled.
func (opts *topOptions) showLive(ctx context.Context, o *operation) error {
	const clearScreen = "\x1b[H\x1b[2J"
	for {
		top, err := opts.sample(ctx, o.ensemble)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		lines := []string{fmt.Sprintf("%s, each second over the last %v. Ctrl-C ends.", time.Now().Format(time.TimeOnly), opts.duration)}
		for _, m := range top.Missing {
			lines = append(lines, "Warning: "+printable(m.String()))
		}
		lines = append(lines, topLines(top)...)
		if _, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && height > 1 {
			lines = lines[:min(len(lines), height-1)]
		}
		_, _ = o.buffer.WriteString(clearScreen) // Flush reports a failure.
		if err := errors.Join(o.print(nil, lines...), o.buffer.Flush()); err != nil {
			return err
		}
		if fresh, err := o.ensemble.Rediscover(ctx); err == nil {
			o.ensemble = fresh
		}
	}
}

func topLines(top remote.Top) []string {
	headings := []any{"REQUESTS/S", "WRITES/S", "IN/S", "OUT/S", "SERVER MS/S", "WATCHES"}
	t := newTable(append(headings, map[string][]any{"session": {"SESSION", "CLIENT", "USER"}, "user": {"USER"}, "path": {"PATH"}}[top.By]...)...)
	top.Total.Name = "(total)"
	for _, u := range append(slices.Clone(top.Rows), top.Total) {
		each := func(n int64) float64 { return float64(n) / top.Seconds }
		cells := []any{
			rateText(each(u.Requests)), rateText(each(u.Writes)), sizeText(each(u.BytesIn)), sizeText(each(u.BytesOut)),
			fmt.Sprintf("%.1f", u.ServerMs/top.Seconds), u.Watches, u.Name,
		}
		if top.By == "session" {
			cells = append(cells, u.Client, u.User)
		}
		t.add(cells...)
	}
	if top.MoreWatches {
		return append(t.lines(), "There are more watches than are counted here; --by session counts them all.")
	}
	return t.lines()
}

// rateText rounds a rate, but never a low one down to 0.
func rateText(rate float64) string {
	if rate < 10 {
		return fmt.Sprintf("%.2g", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}

func sizeText(bytes float64) string {
	switch {
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1fMiB", bytes/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.1fKiB", bytes/(1<<10))
	}
	return fmt.Sprintf("%.0fB", bytes)
}
