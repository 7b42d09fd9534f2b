package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func rmCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rm PATH", Short: "Delete a node", Args: cobra.ExactArgs(1)}
	recursive := cmd.Flags().BoolP("recursive", "r", false, "delete all below it too")
	force := cmd.Flags().BoolP("force", "f", false, "succeed if there is no such node")
	version := versionFlag(cmd, "value")
	return clientCommand(cmd, func(ctx context.Context, j *job) (err error) {
		result := struct {
			Path    string `json:"path"`
			Deleted int    `json:"deleted"`
		}{Path: j.path()}
		switch {
		case !*recursive:
			if err = j.c.Delete(ctx, j.path(), *version); err == nil {
				result.Deleted++
			}
		case *version != client.AnyVersion:
			err = fmt.Errorf("%w: --if-version does not go with -r", client.ErrBadArguments)
		case j.conn.chroot()+j.path() == "/zookeeper":
			err = fmt.Errorf("%w: /zookeeper belongs to the servers", client.ErrBadArguments)
		default:
			bar := newProgress("deleting", unknownTotal)
			err = subtree.Delete(ctx, j.c, j.path(), func() { result.Deleted++; bar.step() })
			bar.clear()
		}
		if err == nil || *force && errors.Is(err, client.ErrNoNode) {
			return j.print(result)
		}
		return err
	})
}
