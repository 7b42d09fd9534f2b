package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import PATH", Short: "Create a subtree from an export on standard input", Args: cobra.ExactArgs(1),
		Long: `Create a subtree from an export on standard input. It writes nothing until it has read the
input to its end and found it whole, nor, without --overwrite, if one of its nodes exists.
It deletes nodes only with --prune.`,
		Example: "  zooid import /app < app.jsonl\n  zooid import /app --prune --dry-run < app.jsonl",
	}
	overwrite := cmd.Flags().Bool("overwrite", false, "replace the values and ACLs of nodes that exist")
	prune := cmd.Flags().Bool("prune", false, "overwrite, and also delete the nodes that the export lacks")
	dryRun := cmd.Flags().Bool("dry-run", false, "only show what would change")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		root, err := j.conn.fullPath(j.path())
		if err != nil {
			return err
		}
		if isTerminal(os.Stdin) {
			return exitError{exitConfig, errors.New("import reads standard input; give it a pipe or < FILE")}
		}
		var bar progress
		// Show progress only for a file. A pipe may come from zooid export, which draws its
		// own bar on the same terminal.
		if stat, err := os.Stdin.Stat(); err == nil && stat.Mode().IsRegular() {
			bar = newProgress("checking", unknownTotal)
		}
		input, err := subtree.ReadInput(os.Stdin, bar.step)
		bar.clear()
		if err == nil {
			defer input.Close()
			err = input.CheckSizes(root, j.conn.maxRequest)
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
		ctx, stop := untilSignal(ctx)
		defer stop()
		return j.connectAboveChroot(ctx, func(ctx context.Context) error {
			plan, err := input.Plan(ctx, j.c, root, subtree.PlanOptions{Overwrite: *overwrite || *prune, Prune: *prune, MaxRequest: j.conn.maxRequest})
			if err != nil {
				return err
			}
			if *dryRun {
				j.warnNotes(plan.Notes)
				return errors.Join(j.printDifferences(j.path(), plan.Changes), j.printCounts(plan.Counts, plan.Notes, true))
			}
			inexact, err := j.apply(ctx, plan, input)
			if err != nil {
				return err
			}
			inexact = slices.Concat(inexact, plan.Notes)
			j.warnNotes(inexact)
			return j.printCounts(plan.Counts, inexact, false)
		})
	})
}

// fullPath returns the path that a node has on the servers, which includes the chroot.
func (conn *connection) fullPath(node string) (string, error) {
	full := subtree.Join("/"+strings.TrimPrefix(conn.chroot(), "/"), node)
	if !wire.ValidPath([]byte(node)) || !wire.ValidPath([]byte(full)) {
		return "", fmt.Errorf("%q: %w: a path or chroot starts with a slash, does not end with one, and has no empty, . or .. part", node, client.ErrBadArguments)
	}
	return full, nil
}

// withoutChroot returns the same connection, but to the root of the tree.
func (conn *connection) withoutChroot() *connection {
	whole := *conn
	whole.server, _, _ = strings.Cut(conn.server, "/")
	return &whole
}

// connectAboveChroot is like job.connect, but the session has no chroot, so the callback `work` must
// use full paths. A chroot that does not exist is still an error, unless it is the command's path.
func (j *job) connectAboveChroot(ctx context.Context, work func(context.Context) error) error {
	return j.conn.withoutChroot().session(ctx, func(ctx context.Context, c *client.Client) error {
		j.c = c
		if chroot := j.conn.chroot(); chroot != "" && j.path() != "/" {
			exists, _, err := c.Exists(ctx, chroot)
			if err == nil && !exists {
				err = fmt.Errorf("the chroot %q: %w", chroot, client.ErrNoNode)
			}
			if err != nil && !errors.Is(err, client.ErrNoAuth) {
				return err
			}
		}
		return work(ctx)
	})
}

func (j *job) apply(ctx context.Context, plan *subtree.Plan, input *subtree.Input) ([]subtree.Note, error) {
	bar := newProgress("writing", int64(max(1, input.Len())))
	defer bar.clear()
	return plan.Apply(ctx, bar.step)
}

// warnNotes says on standard error how the subtree still differs from what was asked for.
func (j *job) warnNotes(notes []subtree.Note) {
	for _, n := range notes {
		warn(fmt.Sprintf("%q: %s", subtree.Join(j.path(), n.Path), n.Text))
	}
}

// printCounts prints the last line of an import or an undo.
func (j *job) printCounts(counts subtree.Counts, notes []subtree.Note, dryRun bool) error {
	result := struct {
		subtree.Counts
		Inexact []subtree.Note `json:"inexact,omitempty"`
		DryRun  bool           `json:"dryRun,omitempty"`
	}{Counts: counts, DryRun: dryRun}
	for _, n := range notes {
		result.Inexact = append(result.Inexact, subtree.Note{Path: subtree.Join(j.path(), n.Path), Text: n.Text})
	}
	line := fmt.Sprintf("%d created, %d changed, %d unchanged", counts.Created, counts.Changed, counts.Unchanged)
	if counts.Deleted > 0 {
		line += fmt.Sprintf(", %d deleted", counts.Deleted)
	}
	if dryRun {
		line = "dry run: " + line
	}
	return j.print(result, line)
}
