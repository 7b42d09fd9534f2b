package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/tools/offline"
	"github.com/zooid/zooid/internal/tools/subtree"
)

// An undo holds the flags of zooid undo.
type undo struct {
	source                      *sources
	sourcePath                  string
	to                          offline.Target
	yes, dryRun, keepNew, force bool
}

func undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo PATH --source SOURCE --before TIME|ZXID", Short: "Make a live subtree what it was before a mistake", Args: cobra.ExactArgs(1),
		Long: `Make a live subtree what it was just before a txn or a time. It prints what it would change,
and then does it. On a terminal it asks first. It never touches an ephemeral node, and stops
rather than write over a change that was made after it printed its plan.`,
		Example: "  zooid undo /app --source /var/lib/zookeeper --before 0x300000a42\n  zooid undo /app --source /var/lib/zookeeper --before 15m --dry-run",
	}
	u, flags := &undo{source: sourceFlags(cmd)}, cmd.Flags()
	flags.StringVar(&u.sourcePath, "source", "", "the `path` of the old tree: a data directory, an archive or a backup")
	flags.Func("before", "the `zxid or time` of the mistake, as 0x..., 2026-03-02T09:15:00Z, or so long ago as 15m", u.parseBefore)
	flags.BoolVar(&u.yes, "yes", false, "do it without asking")
	flags.BoolVar(&u.dryRun, "dry-run", false, "only show what would change")
	flags.BoolVar(&u.keepNew, "keep-new", false, "leave the nodes that did not exist then")
	flags.BoolVar(&u.force, "force", false, "go on even if the source is of another ensemble")
	flags.BoolVar(&u.to.AllowInexact, "allow-inexact", false, "accept a tree that may never have existed")
	return unconnectedCommand(cmd, u.run)
}

func (u *undo) parseBefore(text string) error {
	u.to.Before, u.to.Time = nil, time.Time{}
	if strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), "0x") {
		zxid, err := control.ParseID(text)
		u.to.Before = new(txn.Zxid(zxid))
		return err
	}
	at, err := parseTime(text, time.Now())
	if err != nil {
		return fmt.Errorf("%w, or a zxid as 0x300000a42", err)
	}
	// A Target includes the txns at its time, and the time that the user gives is the mistake's own.
	u.to.Time = at.Add(-time.Nanosecond)
	return nil
}

func (u *undo) run(ctx context.Context, j *job) error {
	root, err := j.conn.fullPath(j.path())
	if err != nil {
		return err
	}
	if u.sourcePath == "" {
		return exitError{exitConfig, errors.New("name a data directory, an archive or a backup with --source")}
	}
	if info, err := os.Stat(u.sourcePath); u.to.IsEnd() && (err != nil || !info.Mode().IsRegular() || u.source.logDir != "") {
		return exitError{exitConfig, errors.New("give the mistake's zxid or time with --before, which only a backup file does not need; zooid inspect log --path finds it")}
	}
	st, err := u.source.load(ctx, u.sourcePath, u.to, newProgress("loading, bytes", unknownTotal))
	if err != nil {
		return err
	}
	defer st.Close()
	input, err := oldSubtree(st, root)
	if err != nil {
		return err
	}
	defer input.Close()
	if err := input.CheckSizes(root, j.conn.maxRequest); err != nil {
		return err
	}
	return j.connectAboveChroot(ctx, func(ctx context.Context) error {
		plan, err := input.Plan(ctx, j.c, root, subtree.PlanOptions{Overwrite: true, Prune: !u.keepNew, Guard: true, MaxRequest: j.conn.maxRequest})
		if err != nil {
			return err
		}
		if err := u.checkOrigin(ctx, plan, st); err != nil {
			return err
		}
		if err := errors.Join(j.printDifferences(j.path(), plan.Changes), j.buffer.Flush()); err != nil {
			return err
		}
		j.warnNotes(plan.Notes)
		if u.dryRun || len(plan.Changes) == 0 {
			return j.printCounts(plan.Counts, plan.Notes, u.dryRun)
		}
		if !u.yes && isTerminal(os.Stdin) && !agrees(plan.Counts, st.Zxid) {
			return errors.New("nothing was written")
		}
		ctx, stop := untilSignal(ctx)
		defer stop()
		inexact, err := j.apply(ctx, plan, input)
		j.warnNotes(inexact)
		if err != nil {
			return err
		}
		return j.printCounts(plan.Counts, slices.Concat(inexact, plan.Notes), false)
	})
}

// oldSubtree returns the subtree at root as st has it. That is empty if root did not exist.
func oldSubtree(st *offline.State, root string) (*subtree.Input, error) {
	from, to := io.Pipe()
	exported := make(chan error, 1)
	go func() {
		err := st.Export(root, to)
		to.CloseWithError(err)
		exported <- err
	}()
	input, err := subtree.ReadInput(from, func() {})
	from.Close()
	switch cause := <-exported; {
	case errors.Is(cause, client.ErrNoNode):
		return new(subtree.Input), nil
	case cause != nil && !errors.Is(cause, io.ErrClosedPipe):
		return nil, cause
	}
	return input, err
}

func (u *undo) checkOrigin(ctx context.Context, plan *subtree.Plan, st *offline.State) error {
	confirmed, err := plan.CheckOrigin(ctx, int64(st.Zxid), st.Created)
	switch foreign := errors.Is(err, subtree.ErrForeign); {
	case foreign && !u.force:
		return exitError{exitConflict, fmt.Errorf("%w; check --server and --source, or add --force", err)}
	case foreign:
		warn(err.Error())
	case err != nil:
		return err
	case !confirmed:
		warn("could not confirm that the source is of this ensemble, because no live node that was read is as old as the source")
	}
	return nil
}

// agrees asks the user at the terminal whether to carry out the plan.
func agrees(counts subtree.Counts, at txn.Zxid) bool {
	fmt.Fprintf(os.Stderr, "Create %d, change %d and delete %d nodes, to go back to zxid %v? [y/N] ", counts.Created, counts.Changed, counts.Deleted, at)
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	return err == nil && slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
