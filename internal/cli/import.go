package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/subtree"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import PATH", Short: "Create a subtree from an export on standard input", Args: cobra.ExactArgs(1),
		Long: `Create a subtree from an export on standard input. It writes nothing until it has read the
input to its end and found it whole, nor, without --overwrite, if one of its nodes exists.
It never deletes a node.`,
		Example: "  zooid import /app < app.jsonl",
	}
	overwrite := cmd.Flags().Bool("overwrite", false, "replace the values and ACLs of nodes that exist")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		if isTerminal(os.Stdin) {
			return exitError{exitConfig, errors.New("import reads standard input; give it a pipe or < FILE")}
		}
		// overhead reserves room in each request for the create's fixed fields, and for the
		// temporary ACL entry that the import may add to a node.
		const overhead = 64
		var bar progress
		// Show progress only for a file. A pipe may come from zooid export, which draws its
		// own bar on the same terminal.
		if stat, err := os.Stdin.Stat(); err == nil && stat.Mode().IsRegular() {
			bar = newProgress("checking", unknownTotal)
		}
		input, err := subtree.ReadInput(os.Stdin, j.conn.maxRequest-overhead-len(j.conn.chroot()+j.path()), bar.step)
		bar.clear()
		if err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
		defer input.Close()
		ctx, stop := untilSignal(ctx)
		defer stop()
		return j.connect(ctx, func(ctx context.Context) error {
			bar := newProgress("importing", int64(input.Nodes))
			counts, err := input.Import(ctx, j.c, j.path(), *overwrite, bar.step)
			bar.clear()
			if err != nil {
				return err
			}
			return j.print(counts, fmt.Sprintf("%d created, %d changed, %d unchanged", counts.Created, counts.Changed, counts.Unchanged))
		})
	})
}
