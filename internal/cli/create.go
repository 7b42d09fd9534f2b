package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/acltext"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func createCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create PATH [VALUE]", Short: "Create a node, and print its path", Args: cobra.RangeArgs(1, 2)}
	parents := cmd.Flags().BoolP("parents", "p", false, "create missing parents, empty and open to all")
	sequential := cmd.Flags().BoolP("sequential", "s", false, "append a counter to the name")
	container := cmd.Flags().Bool("container", false, "let the node end after its last child")
	ttl := cmd.Flags().Duration("ttl", 0, "let the node end when it has no children and is not set for so long")
	aclText := cmd.Flags().String("acl", "world:anyone:cdrwa", "`scheme:id:permissions,...`")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		acl, err := acltext.Parse(*aclText)
		if err != nil {
			return err
		}
		options := []client.CreateOption{client.WithACL(acl...)}
		if *sequential {
			options = append(options, client.Sequential())
		}
		if *container {
			options = append(options, client.Container())
		}
		if cmd.Flags().Changed("ttl") {
			options = append(options, client.TTL(*ttl))
		}
		data, err := j.value()
		if err != nil {
			return err
		}
		return j.connect(ctx, func(ctx context.Context) error {
			created, stat, err := j.c.Create(ctx, j.path(), data, options...)
			if errors.Is(err, client.ErrNoNode) {
				if !*parents {
					return fmt.Errorf("%w as its parent; -p creates that", err)
				}
				if err = subtree.MakeParents(ctx, j.c, j.path()); err == nil {
					created, stat, err = j.c.Create(ctx, j.path(), data, options...)
				}
			}
			if err != nil {
				return err
			}
			return j.print(nodeJSON{Path: created, Stat: statOf(stat)}, created)
		})
	})
}
