package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/remote"
)

func drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "drain [ID]", Short: "Move a member's clients to the others, before maintenance", Args: cobra.MaximumNArgs(1),
		Long: `Move a member's clients to the others, before maintenance. The member refuses new clients, closes its
connections a few at a time, and reports that it is not ready. It goes on voting. The command returns
when no client is left. A restart or --cancel ends the drain. Without ID it drains the server at --admin.`,
		Example: "  zooid drain 2 --duration 1m && ssh zk2 systemctl restart zooid",
	}
	flags := cmd.Flags()
	over := flags.Duration("duration", 10*time.Second, "how long the closing takes")
	cancel := flags.Bool("cancel", false, "accept clients again")
	force := flags.Bool("force", false, "drain even if no other member is known to take clients")
	return adminCommand(cmd, func(ctx context.Context, o *operation) error {
		m, err := memberToDrain(o)
		if err != nil {
			return err
		}
		line := fmt.Sprintf("Server %d accepts clients.", m.ID)
		if *cancel {
			err = m.EndDrain(ctx)
		} else {
			line = fmt.Sprintf("Server %d has no clients, and refuses new ones until a restart or zooid drain --cancel.", m.ID)
			bar, left := newProgress("closing connections", int64(m.Sessions)), m.Sessions
			err = o.ensemble.Drain(ctx, m, *over, *force, func(now int) {
				bar.add(max(0, left-now))
				left = min(left, now)
			})
			bar.clear()
		}
		if ctx.Err() != nil && !*cancel {
			return fmt.Errorf("interrupted; server %d goes on draining until zooid drain --cancel", m.ID)
		} else if err != nil {
			return err
		}
		return o.print(map[string]any{"server": m.ID, "draining": !*cancel}, line)
	})
}

func memberToDrain(o *operation) (*remote.Member, error) {
	if len(o.args) == 0 && o.given > 1 {
		return nil, exitError{exitConfig, errors.New("several servers are given; say which ID to drain")}
	} else if len(o.args) == 0 {
		return o.ensemble.Member(o.ensemble.First), nil
	}
	id, err := serverID(o.args[0])
	m := o.ensemble.Member(id)
	if err == nil && m == nil {
		err = exitError{exitConfig, fmt.Errorf("server %d is not a member; see zooid member list", id)}
	}
	return m, err
}
