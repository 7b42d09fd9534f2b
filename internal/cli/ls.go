package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/subtree"
)

func lsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls [PATH]", Short: "List a node's children", Args: cobra.MaximumNArgs(1)}
	recursive := cmd.Flags().BoolP("recursive", "R", false, "list the paths of all nodes below")
	return clientCommand(cmd, func(ctx context.Context, j *job) error {
		if *recursive {
			return j.walk(ctx, subtree.AnyDepth, func(n subtree.Node) error {
				if n.Depth == 0 {
					return nil
				}
				return j.print(nodeJSON{Path: n.Path}, n.Path)
			})
		}
		names, _, err := j.c.Children(ctx, j.path())
		slices.Sort(names)
		for _, name := range names {
			err = j.print(nodeJSON{Path: subtree.Join(j.path(), name)}, name)
		}
		return err
	})
}
