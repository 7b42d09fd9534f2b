package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set PATH VALUE", Short: "Replace a node's value; - reads it from standard input", Args: cobra.ExactArgs(2),
		Example: "  zooid set /app/config - < config.json\n  zooid set --if-version 3 /app/limit -- -1\n  zooid set --create -p /app/state ready",
	}
	version := versionFlag(cmd, "value")
	create := cmd.Flags().Bool("create", false, "create the node, open to all, if it is missing")
	parents := cmd.Flags().BoolP("parents", "p", false, "with --create, create missing parents, empty and open to all")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		switch {
		case *parents && !*create:
			return exitError{exitConfig, errors.New("-p needs --create")}
		case *create && *version != client.AnyVersion:
			return exitError{exitConfig, errors.New("--if-version does not go with --create, because a missing node has no version")}
		}
		data, err := j.value()
		if err != nil {
			return err
		}
		return j.connect(ctx, func(ctx context.Context) (err error) {
			var stat client.Stat
			if *create {
				stat, err = setOrCreate(ctx, j.c, j.path(), data, *parents)
			} else {
				stat, err = j.c.Set(ctx, j.path(), data, *version)
			}
			if err != nil {
				return err
			}
			return j.print(nodeJSON{Path: j.path(), Stat: statOf(stat)})
		})
	})
}

// setOrCreate writes the value exactly once. If another client creates or deletes the node or
// a parent between two steps, it starts again.
func setOrCreate(ctx context.Context, c *client.Client, node string, data []byte, parents bool) (stat client.Stat, err error) {
	const attempts = 100
	for range attempts {
		if stat, err = c.Set(ctx, node, data, client.AnyVersion); !errors.Is(err, client.ErrNoNode) {
			return stat, err
		}
		if parents {
			if err = subtree.MakeParents(ctx, c, node); errors.Is(err, client.ErrNoNode) {
				continue
			} else if err != nil {
				return stat, err
			}
		}
		_, stat, err = c.Create(ctx, node, data)
		if errors.Is(err, client.ErrNoNode) && !parents {
			return stat, fmt.Errorf("%w as its parent; -p creates that", err)
		}
		if !errors.Is(err, client.ErrNoNode) && !errors.Is(err, client.ErrNodeExists) {
			break
		}
	}
	return stat, err
}
