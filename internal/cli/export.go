package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/subtree"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export PATH", Short: "Write a subtree to standard output as JSON Lines", Args: cobra.ExactArgs(1),
		Long: `Write a subtree to standard output as JSON Lines, with its values, ACLs and sequence counters.
It leaves out ephemeral nodes and /zookeeper. Writes that happen meanwhile may or may not
be in it.`,
		Example: "  zooid export /app --server old:2181 | zooid import /app --server new:2181",
	}
	noACL := cmd.Flags().Bool("no-acl", false, "leave out the ACLs, so that imported nodes are open to all")
	return clientCommand(cmd, func(ctx context.Context, j *job) error {
		keeper, err := subtree.IsKeeper(ctx, j.c)
		if err != nil {
			return err
		}
		var bar progress
		// Keeper closes the connection when it is asked for the number of descendants.
		if !keeper && !j.terminal && isTerminal(os.Stderr) {
			below, err := j.c.Descendants(ctx, j.path())
			if err != nil {
				return err
			}
			bar = newProgress("exporting", int64(below)+1)
		}
		opts := subtree.ExportOptions{NoACL: *noACL, FromKeeper: keeper, Progress: bar.step}
		if j.conn.chroot() == "" {
			opts.Skip = "/zookeeper"
		}
		var out io.Writer = j.buffer
		if j.terminal {
			out = &wholeLines{to: j}
		}
		ephemerals, err := subtree.Export(ctx, j.c, j.path(), out, opts)
		bar.clear()
		if err == nil && ephemerals > 0 {
			warn(fmt.Sprintf("ephemeral nodes left out: %d", ephemerals))
		}
		return err
	})
}

// wholeLines is a writer that passes on only complete lines. It feeds an escape.Writer,
// which needs each multi-byte character to arrive in one write.
type wholeLines struct {
	to   io.Writer
	rest []byte
}

func (w *wholeLines) Write(text []byte) (int, error) {
	w.rest = append(w.rest, text...)
	end := bytes.LastIndexByte(w.rest, '\n') + 1
	_, err := w.to.Write(w.rest[:end])
	w.rest = w.rest[end:]
	return len(text), err
}
