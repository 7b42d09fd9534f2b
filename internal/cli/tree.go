package cli

import (
	"context"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/subtree"
)

func treeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tree [PATH]", Short: "Draw a subtree", Args: cobra.MaximumNArgs(1)}
	depth := depthFlag(cmd)
	return clientCommand(cmd, func(ctx context.Context, j *job) error {
		var margin []string
		return j.walk(ctx, *depth, func(n subtree.Node) error {
			line := n.Path
			if n.Depth > 0 {
				branch, below := "├── ", "│   "
				if n.Last {
					branch, below = "└── ", "    "
				}
				line = strings.Join(margin[:n.Depth-1], "") + branch + path.Base(n.Path)
				margin = append(margin[:n.Depth-1], below)
			}
			if n.Stat.EphemeralOwner != 0 {
				line += " (ephemeral)"
			}
			return j.printNode(n, line)
		})
	})
}
