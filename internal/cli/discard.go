package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/tools/offline"
)

func discardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard [zoo.cfg]",
		Short: "Set one stopped server's data aside, so that it copies the leader's",
		Long: `Set one stopped server's data aside, so that it copies the leader's when it starts.
Use it on a member that stays out, if the ensemble's data is the right one.

Without --yes it only says what would be set aside. The files are kept as zooid-kept-*.`,
		Example: "  zooid discard /etc/zookeeper/zoo.cfg\n  zooid discard --yes /etc/zookeeper/zoo.cfg",
	}
	loadConfig := configFlags(cmd)
	yes := cmd.Flags().Bool("yes", false, "do it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadConfig(args)
		if err != nil {
			return err
		}
		return discard(cmd.OutOrStdout(), cfg, *yes)
	}
	return cmd
}

func discard(out io.Writer, cfg *config.Config, yes bool) error {
	port, err := holdClientPort(cfg)
	if err != nil {
		return err
	}
	defer port.Close()
	d, err := offline.PlanDiscard(vfs.OS(), cfg)
	if err != nil {
		return exitError{exitDataDir, err}
	}
	defer d.Close()
	fmt.Fprintf(out, "To be set aside in %s: %d nodes, up to zxid %v.\n", printable(cfg.DataDir), d.Stats.Nodes, d.Last)
	if d.Damaged {
		fmt.Fprintln(out, "Some files are damaged, and may hold more.")
	}
	if len(cfg.Members) == 0 {
		fmt.Fprintln(out, "This server stands alone, so it has no leader to copy: it would start empty.")
	} else {
		fmt.Fprintln(out, "Writes that only this server has are lost to the ensemble. Discard no majority of the servers.")
	}
	if !yes {
		fmt.Fprintln(out, "\nNothing has been changed. To go ahead, run this again with --yes.")
		return nil
	}
	if err := d.Commit(); err != nil {
		return exitError{exitDataDir, err}
	}
	fmt.Fprintln(out, "\nDone. The old files are kept as zooid-kept-*, and zooid inspect log --kept reads them. Start the server.")
	return nil
}
