package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/cli/dev"
)

func devCommand() *cobra.Command {
	opts := dev.Options{ServeArgs: []string{"serve", "--" + tetherFlag}}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run an ensemble on this machine",
		Long: `Run a real ensemble on 127.0.0.1, one process for each server, and a web console,
until Ctrl-C.

Kill a server to watch the others carry on: it is started again after five seconds.
One that is killed in the console stays down until it is restarted there.`,
		Example: "  zooid dev\n  zooid dev --servers 5 --observers 1 --dir ./ensemble",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			dev.StopWithGoRun(ctx, stop)
			opts.ServersGiven, opts.ObserversGiven = cmd.Flags().Changed("servers"), cmd.Flags().Changed("observers")
			opts.Print = func(line string) { fmt.Fprintln(cmd.OutOrStdout(), printable(line)) }
			return devError(dev.Run(ctx, opts))
		},
	}
	cmd.Flags().IntVar(&opts.Servers, "servers", 3, "number of voting servers")
	cmd.Flags().IntVar(&opts.Observers, "observers", 0, "number of observers")
	cmd.Flags().IntVar(&opts.Port, "port", dev.DefaultClientPort, "client port of the first server; the others follow it")
	cmd.Flags().StringVar(&opts.Dir, "dir", "", "directory in which to keep the data (default: a temporary one)")
	return cmd
}

// devError attaches the exit code to an error from dev.Run. If a server failed to start,
// zooid dev exits with that server's code.
func devError(err error) error {
	if _, ok := errors.AsType[dev.OptionsError](err); ok {
		return exitError{exitConfig, err}
	}
	if _, ok := errors.AsType[dev.DirError](err); ok {
		return exitError{exitDataDir, err}
	}
	if failed, ok := errors.AsType[dev.StartError](err); ok {
		return exitError{failed.ExitCode, err}
	}
	return err
}
