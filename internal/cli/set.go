package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set PATH VALUE", Short: "Replace a node's value; - reads it from standard input", Args: cobra.ExactArgs(2),
		Example: "  zooid set /app/config - < config.json\n  zooid set --if-version 3 /app/limit -- -1",
	}
	version := versionFlag(cmd, "value")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		data, err := j.value()
		if err != nil {
			return err
		}
		return j.connect(ctx, func(ctx context.Context) error {
			stat, err := j.c.Set(ctx, j.path(), data, *version)
			if err != nil {
				return err
			}
			return j.print(nodeJSON{Path: j.path(), Stat: statOf(stat)})
		})
	})
}
