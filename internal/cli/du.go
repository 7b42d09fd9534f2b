package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/subtree"
)

// A subtreeSize is one line of zooid du.
type subtreeSize struct {
	Path  string `json:"path"`
	Nodes int64  `json:"nodes"`
	Bytes int64  `json:"bytes"`
}

func duCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "du [PATH]", Short: "Count the nodes and bytes of a subtree and its parts", Args: cobra.MaximumNArgs(1)}
	depth := cmd.Flags().Uint("depth", 1, "show the parts down to so many `levels` below PATH")
	return clientCommand(cmd, func(ctx context.Context, j *job) error {
		// The slice `open` holds the subtrees that the walk has entered and not yet left,
		// outermost first. Each is printed when the walk leaves it.
		var open []subtreeSize
		leave := func(depth int) (err error) {
			for ; len(open) > depth; open = open[:len(open)-1] {
				size := open[len(open)-1]
				err = j.print(size, fmt.Sprintf("%9d %13d  %s", size.Nodes, size.Bytes, size.Path))
			}
			return err
		}
		err := j.walk(ctx, subtree.AnyDepth, func(n subtree.Node) error {
			if n.Depth == 0 && j.terminal && !j.asJSON {
				fmt.Fprintf(j, "%9s %13s  PATH\n", "NODES", "BYTES")
			}
			err := leave(n.Depth)
			if uint(n.Depth) <= *depth {
				open = append(open, subtreeSize{Path: n.Path})
			}
			for i := range open {
				open[i].Nodes++
				open[i].Bytes += int64(n.Stat.DataLength)
			}
			return err
		})
		if err != nil {
			return err
		}
		return leave(0)
	})
}
