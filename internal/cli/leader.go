package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func leaderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "leader [ID]", Short: "Show the leader, or make another member the leader", Args: cobra.MaximumNArgs(1),
		Long: `Show the leader, or make another member the leader. Clients stay connected, and their requests
wait for the moment that it takes. Every member that is up must run a zooid that has this command.`,
	}
	return adminCommand(cmd, func(ctx context.Context, o *operation) error {
		if len(o.args) == 1 {
			id, err := serverID(o.args[0])
			if err != nil {
				return err
			}
			if err := o.ensemble.MoveLeader(ctx, id); err != nil {
				return err
			}
		}
		leader, err := o.ensemble.Leader()
		if err != nil {
			return err
		}
		return o.print(map[string]int64{"leader": leader.ID}, fmt.Sprintf("Server %d leads.", leader.ID))
	})
}

func serverID(text string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimPrefix(text, "server."), 10, 64)
	if err != nil {
		return 0, exitError{exitConfig, fmt.Errorf("%q is not the id of a member; see zooid member list", text)}
	}
	return id, nil
}
