package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func findCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "find [PATH]", Short: "Print the nodes of a subtree that pass every test", Args: cobra.MaximumNArgs(1),
		Example: "  zooid find /app --name 'job-*' --older 24h",
	}
	name := cmd.Flags().String("name", "*", "the name matches this `pattern`, with *, ? and [...]")
	contains := cmd.Flags().String("contains", "", "the value contains this `text`")
	ephemeral := cmd.Flags().Bool("ephemeral", false, "the node is ephemeral")
	minSize := cmd.Flags().Int32("min-size", 0, "the value has at least so many `bytes`")
	older := cmd.Flags().Duration("older", 0, "the value was set longer ago than this")
	newer := cmd.Flags().Duration("newer", 0, "the value was set within this time")
	depth := depthFlag(cmd)
	return clientCommand(cmd, func(ctx context.Context, j *job) error {
		if _, err := path.Match(*name, ""); err != nil {
			return exitError{exitConfig, fmt.Errorf("--name %q: %w", *name, err)}
		}
		values := subtree.Reader{Client: j.c, Visit: func(n subtree.Contents) error {
			if n.Err != nil && !errors.Is(n.Err, client.ErrNoNode) {
				return n.Err
			}
			if !bytes.Contains(n.Data, []byte(*contains)) {
				return nil
			}
			return j.printNode(n.Node, n.Path)
		}}
		now := time.Now()
		err := j.walk(ctx, *depth, func(n subtree.Node) error {
			_, base := path.Split(n.Path)
			named, _ := path.Match(*name, base)
			switch age := now.Sub(time.UnixMilli(n.Stat.Mtime)); {
			case n.Denied != nil, !named, *ephemeral && n.Stat.EphemeralOwner == 0, n.Stat.DataLength < *minSize,
				*older != 0 && age <= *older, *newer != 0 && age > *newer:
				return nil
			case *contains != "":
				return values.Add(ctx, n)
			}
			return j.printNode(n, n.Path)
		})
		if err != nil {
			return err
		}
		return values.Flush(ctx)
	})
}
