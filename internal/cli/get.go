package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/export"
)

func getCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "get PATH", Short: "Print a node's value; in a pipe, its exact bytes", Args: cobra.ExactArgs(1)}
	return clientCommand(cmd, func(ctx context.Context, j *job) error {
		data, stat, err := j.c.Get(ctx, j.path())
		switch {
		case err != nil:
			return err
		case j.asJSON:
			return j.print(nodeJSON{Path: j.path(), Value: export.ValueOf(data), Stat: statOf(stat)})
		case j.terminal && len(data) > 0 && data[len(data)-1] != '\n':
			data = append(slices.Clip(data), '\n')
		}
		_, err = j.Write(data)
		return err
	})
}
