package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/archive"
	"github.com/zooid/zooid/internal/tools/offline"
)

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "inspect", Short: "Check and search a data directory, a backup or an archive",
		Long: `Check and search a data directory, zooid's or Apache's, a backup or an archive. It needs no
server, takes no lock and changes nothing.`,
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(inspectVerifyCommand(), inspectLogCommand(), inspectSizeCommand())
	return cmd
}

// An inspector is a subcommand of zooid inspect.
type inspector struct {
	files   func(offline.Source, *report) error
	archive func(context.Context, *archive.Archive, *report) error
}

// inspection completes a subcommand of zooid inspect. It adds the DIR argument, --log-dir
// and --json, and makes the command show a progress bar while it runs.
func inspection(cmd *cobra.Command, run inspector) *cobra.Command {
	source := sourceFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON, one object on each line")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r := &report{out: newOutput(*asJSON), bar: newProgress("reading, bytes", unknownTotal)}
		err := source.open(cmd.Context(), args[0], r.bar,
			func(a *archive.Archive) error { return run.archive(cmd.Context(), a, r) },
			func(files offline.Source) error { return run.files(files, r) })
		r.bar.clear()
		return cmp.Or(r.out.buffer.Flush(), dataError(err))
	}
	return cmd
}

// A report prints a command's results while a progress bar is showing. On a terminal it
// clears the bar before each line.
type report struct {
	out *output
	bar progress
}

func (r *report) print(object any, lines ...string) error {
	if !r.out.terminal {
		return r.out.print(object, lines...)
	}
	r.bar.clear()
	return cmp.Or(r.out.print(object, lines...), r.out.buffer.Flush())
}

func (r *report) warn(line string) {
	r.bar.clear()
	warn(line)
}

func inspectVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify DIR", Short: "Check every file, and load the history as a server would"}
	verify := func(r *report, check func(report func(offline.Finding)) error) error {
		failed := 0
		err := check(func(f offline.Finding) {
			verdict := "ok"
			if !f.OK {
				verdict = "FAILED"
				failed++
			}
			// The buffered writer remembers a write error, and the final Flush reports it.
			_ = r.print(f, fmt.Sprintf("%-6s  %-8s  %s: %s", verdict, f.Kind, printable(f.Path), printable(f.Detail)))
		})
		if err == nil && failed > 0 {
			err = fmt.Errorf("checks that failed: %d", failed)
		}
		return err
	}
	return inspection(cmd, inspector{
		files: func(source offline.Source, r *report) error { return verify(r, source.Verify) },
		archive: func(ctx context.Context, a *archive.Archive, r *report) error {
			return verify(r, func(report func(offline.Finding)) error { return a.Verify(ctx, report) })
		},
	})
}

// An eventJSON is one line of zooid inspect log.
type eventJSON struct {
	Time    string `json:"time"`
	Zxid    string `json:"zxid"`
	Session string `json:"session"`
	Op      string `json:"op"`
	Path    string `json:"path,omitempty"`
	Via     string `json:"via,omitempty"`
	Mode    string `json:"mode,omitempty"`
	Bytes   *int   `json:"dataLength,omitempty"`
	Code    int32  `json:"code,omitempty"`
	Address string `json:"address,omitempty"`
	User    string `json:"user,omitempty"`
}

func (e eventJSON) String() string {
	line := fmt.Sprintf("%s  %s  session %s  %s", e.Time, e.Zxid, e.Session, e.Op)
	if e.Path != "" {
		line += " " + printable(e.Path)
	}
	if e.Mode != "" {
		line += "  " + e.Mode
	}
	if e.Bytes != nil {
		line += fmt.Sprintf("  %d bytes", *e.Bytes)
	}
	if e.Code != 0 {
		line += fmt.Sprintf("  code %d", e.Code)
	}
	if e.Via != "" {
		line += "  via " + e.Via
	}
	if e.User != "" {
		line += "  user " + printable(e.User)
	}
	if e.Address != "" {
		line += "  from " + printable(e.Address)
	}
	return line
}

func inspectLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "log DIR", Short: "List what the logged txns did, by path, session or time",
		Example: "  zooid inspect log /var/lib/zookeeper --path /app/config",
	}
	var filter offline.Filter
	pathFlag(cmd, &filter.Path, "path", "only this `path`, all below it, and the deletes of its ancestors")
	idFlag(cmd, &filter.Session, "session", "only the session with this `id`")
	timeFlag(cmd, &filter.Since, "since", "only from this `time` on")
	timeFlag(cmd, &filter.Until, "until", "only up to this `time`")
	kept := cmd.Flags().Bool("kept", false, "read the logs that the server has set aside as zooid-kept-*")
	list := func(source offline.Source, r *report) error {
		read := source.Log
		if *kept {
			read = source.KeptLog
		}
		return read(filter, func(e offline.Event) error {
			line := eventJSON{offline.FormatTime(e.Time), e.Zxid.String(), control.FormatID(e.Session), e.Op, e.Path, e.Via, e.Mode, e.Bytes, int32(e.Code), e.Address, e.User}
			return r.print(line, line.String())
		}, r.warn)
	}
	return inspection(cmd, inspector{files: list, archive: func(ctx context.Context, a *archive.Archive, r *report) (err error) {
		for _, h := range a.Histories {
			if len(a.Histories) > 1 {
				r.warn("what follows is of " + h.String())
			}
			err = errors.Join(err, a.Read(ctx, h, filter.Since, func(source offline.Source) error { return list(source, r) }), r.out.buffer.Flush())
		}
		return err
	}})
}

func inspectSizeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "size DIR", Short: "Show which files, subtrees and writes take the space"}
	depth := cmd.Flags().Int("depth", 1, "group paths by so many `levels`")
	top := cmd.Flags().Int("top", 10, "show so many `lines` of each list")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *depth < 1 || *top < 1 {
			return exitError{exitConfig, errors.New("--depth and --top must be at least 1")}
		}
		return nil
	}
	measure := func(source offline.Source, r *report) error {
		sizes, err := source.Size(*depth, *top, r.warn)
		if err != nil {
			return err
		}
		lines := []string{fmt.Sprintf("At zxid %s: %d nodes, %d bytes of paths and values, %d sessions.", sizes.Zxid, sizes.Nodes, sizes.Bytes, sizes.Sessions)}
		table := func(unit, title string, shares []offline.Share) {
			if len(shares) > 0 {
				lines = append(lines, "", fmt.Sprintf("%9s %13s  %s", unit, "BYTES", title))
			}
			for _, s := range shares {
				lines = append(lines, fmt.Sprintf("%9d %13d  %s", s.Count, s.Bytes, printable(s.Name)))
			}
		}
		table("FILES", "KIND", sizes.Files)
		table("NODES", "SUBTREE", sizes.Subtrees)
		table("NODES", "LARGEST NODE", sizes.Largest)
		table("TXNS", "WRITTEN BELOW", sizes.Writes)
		return r.print(sizes, lines...)
	}
	return inspection(cmd, inspector{files: measure, archive: func(ctx context.Context, a *archive.Archive, r *report) error {
		return a.Read(ctx, a.Histories[len(a.Histories)-1], time.Time{}, func(source offline.Source) error { return measure(source, r) })
	}})
}
