package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/tools/remote"
)

func limitCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the limits", Args: cobra.NoArgs}
	cmd := &cobra.Command{Use: "limit", Short: "Slow down or ban a user, an address or a subtree"}
	return needsSubcommand(cmd, limitSetCommand(), adminCommand(list, listLimits), limitLiftCommand())
}

func limitSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set", Short: "Set a limit, in place of any for the same target", Args: cobra.NoArgs,
		Long: `Set a limit, in place of any for the same target. All matching requests on one member share the
rate. A client that exceeds it waits, and keeps its session. A ban refuses new connections, and
leaves the present ones to zooid session kill. Limits survive restarts and elections.`,
		Example: `  zooid limit set --user batch --rate 100
  zooid limit set --path /jobs --byte-rate 1000000
  zooid limit set --address 10.1.0.0/16 --ban`,
	}
	l, flags := targetFlags(cmd), cmd.Flags()
	flags.Float64Var(&l.Requests, "rate", 0, "`requests` per second")
	flags.Float64Var(&l.Bytes, "byte-rate", 0, "`bytes` of requests and replies per second")
	flags.BoolVar(&l.Ban, "ban", false, "refuse new connections")
	return adminCommand(cmd, func(ctx context.Context, o *operation) error {
		if err := o.ensemble.SetLimit(ctx, *l); err != nil {
			return err
		}
		for _, m := range o.ensemble.Members {
			if errors.Is(m.Err, remote.ErrUnsupported) {
				warn(fmt.Sprintf("server %d may not apply limits: %v", m.ID, m.Err))
			}
		}
		return o.print(l, fmt.Sprintf("The limit for %s %s is set.", l.Kind, printable(l.Target)))
	})
}

func limitLiftCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "lift", Short: "Lift a limit", Args: cobra.NoArgs, Example: "  zooid limit lift --user batch"}
	l := targetFlags(cmd)
	return adminCommand(cmd, func(ctx context.Context, o *operation) error {
		if err := o.ensemble.LiftLimit(ctx, *l); err != nil {
			return err
		}
		return o.print(l, fmt.Sprintf("The limit for %s %s is lifted.", l.Kind, printable(l.Target)))
	})
}

// targetFlags adds the flags of which one says whom a limit is for.
func targetFlags(cmd *cobra.Command) *control.Limit {
	l, given := new(control.Limit), 0
	for kind, usage := range map[string]string{
		"user":    "a digest or SASL user's `name`, or a certificate's subject",
		"address": "a client's IP `address`, or a network",
		"path":    "this `path`, and all below it",
	} {
		cmd.Flags().Func(kind, usage, func(target string) error {
			l.Kind, l.Target, given = kind, target, given+1
			return nil
		})
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if given != 1 {
			return exitError{exitConfig, errors.New("give one --user, --address or --path")}
		}
		return nil
	}
	return l
}

func listLimits(ctx context.Context, o *operation) error {
	found, err := o.ensemble.Limits(ctx)
	if err != nil {
		return err
	}
	lines := []string{"No limit is set."}
	if len(found.Limits) > 0 {
		rate := func(n float64) string {
			if n == 0 {
				return ""
			}
			return fmt.Sprintf("%.12g", n)
		}
		t := newTable("KIND", "TARGET", "REQUESTS/S", "BYTES/S", "BAN", "DELAYED")
		for _, l := range found.Limits {
			t.add(l.Kind, l.Target, rate(l.Requests), rate(l.Bytes), map[bool]string{true: "banned"}[l.Ban], l.Delayed)
		}
		lines = t.lines()
	}
	return errors.Join(o.print(found, lines...), incomplete(found.Missing))
}
