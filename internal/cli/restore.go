package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/tools/offline"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore SOURCE DIR", Short: "Build a new data directory from a backup, an archive or an old directory",
		Long: `Build a new data directory from a backup, or from an archive or a data directory up to a txn or a time.
A backup or an archive may be at an S3 URL.
It drops sessions and ephemeral nodes, starts a new epoch, and never writes over data.
For an ensemble, restore every member with the same --epoch before any starts.

With --export and no DIR it writes one subtree to standard output, for zooid import.`,
		Example: `  zooid restore monday.snapshot /var/lib/zookeeper
  zooid restore /var/lib/zookeeper.old /var/lib/zookeeper --to-time 2026-03-02T09:15:00Z
  zooid restore /var/lib/zookeeper --to-zxid 0x300000a41 --export /app | zooid import /app`,
	}
	var (
		to           offline.Target
		zxid, before *int64
		root         string
	)
	source, flags := sourceFlags(cmd), cmd.Flags()
	idFlag(cmd, &zxid, "to-zxid", "stop after the txn with this `zxid`")
	idFlag(cmd, &before, "before-zxid", "stop before the txn with this `zxid`")
	timeFlag(cmd, &to.Time, "to-time", "stop before the first txn after this `time`")
	pathFlag(cmd, &root, "export", "write the subtree at this `path` to standard output")
	flags.BoolVar(&to.AllowInexact, "allow-inexact", false, "take a tree that the files cannot prove to have existed")
	epoch := flags.Int64("epoch", 0, "the new epoch, above any that the ensemble reached (default: one that grows with the date)")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case zxid != nil && before != nil, (zxid != nil || before != nil) && !to.Time.IsZero():
			return errors.New("give only one of --to-zxid, --before-zxid and --to-time")
		case flags.Changed("epoch") && *epoch <= 0:
			return errors.New("--epoch must be above 0")
		case root != "" && (len(args) != 1 || *epoch != 0):
			return errors.New("--export takes SOURCE alone, with no DIR and no --epoch")
		case root == "" && (len(args) != 2 || args[1] == ""):
			return errors.New("give SOURCE and DIR, or SOURCE and --export")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if root == "" {
			if err := offline.CheckUnused(args[1]); err != nil {
				return dataError(err)
			}
		}
		if zxid != nil {
			to.Zxid = new(txn.Zxid(*zxid))
		}
		if before != nil {
			to.Before = new(txn.Zxid(*before))
		}
		bar := newProgress("restoring, bytes", unknownTotal)
		st, err := source.load(cmd.Context(), args[0], to, bar)
		if err != nil {
			return dataError(fmt.Errorf("%w\nnothing was written", err))
		}
		defer st.Close()
		if root != "" {
			defer bar.clear()
			return exportState(st, root)
		}
		done, err := st.Restore(args[1], *epoch, time.Now())
		bar.clear()
		if err != nil {
			return dataError(err)
		}
		warnOfLargeTokens(done.Epoch)
		return printRestored(*asJSON, args[1], st.Zxid, done)
	}
	return cmd
}

// warnOfLargeTokens warns if the zxids of an epoch are too large for a double.
func warnOfLargeTokens(epoch int64) {
	if epoch >= offline.LargeEpoch {
		warn(fmt.Sprintf("from epoch %d on, zxids and fencing tokens exceed 2^53, so compare them as 64-bit integers; jq, awk and JavaScript may take different ones for equal", offline.LargeEpoch))
	}
}

func exportState(st *offline.State, root string) error {
	out := newOutput(false)
	var to io.Writer = out.buffer
	if out.terminal {
		to = &wholeLines{to: out}
	}
	err := errors.Join(st.Export(root, to), out.buffer.Flush())
	if errors.Is(err, client.ErrNoNode) {
		err = fmt.Errorf("%w; zooid inspect log --path shows when it existed", err)
	}
	return err
}

func printRestored(asJSON bool, dir string, z txn.Zxid, done offline.Restored) error {
	lines := []string{
		fmt.Sprintf("Restored %d nodes, as of zxid %v, to %s in epoch %d.", done.Nodes, z, printable(dir), done.Epoch),
		fmt.Sprintf("Dropped %d sessions and %d ephemeral nodes.", done.Sessions, done.Ephemerals),
		"If the server has a dataLogDir, move the old version-2 out of that too.",
	}
	if done.TTLNodes > 0 {
		lines = append(lines, fmt.Sprintf("There are %d TTL nodes, so the server needs extendedTypesEnabled=true.", done.TTLNodes))
	}
	lines = append(lines, "",
		"For an ensemble, give every other member the same SOURCE and flags before any starts, with",
		fmt.Sprintf("    --epoch %d", done.Epoch),
		"A member in a higher epoch that starts late stays out.")
	return printOne(asJSON, struct {
		Dir        string `json:"dir"`
		Zxid       string `json:"zxid"`
		Epoch      int64  `json:"epoch"`
		Nodes      int    `json:"nodes"`
		Sessions   int    `json:"droppedSessions"`
		Ephemerals int    `json:"droppedEphemerals"`
		Digest     string `json:"digest"`
	}{dir, z.String(), done.Epoch, done.Nodes, done.Sessions, done.Ephemerals, control.FormatID(int64(done.Digest))}, lines...)
}
