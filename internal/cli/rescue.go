package cli

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/tools/offline"
)

func rescueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rescue [zoo.cfg]",
		Short: "Make one stopped server's surviving data the truth",
		Long: `Make one stopped server's surviving data the truth. Use it on a standalone server
whose files are damaged, or on the best survivor of an ensemble that has lost its
majority for good, or on a member that stays out and has the right data. Stop
every server first. A damaged member of a working ensemble repairs itself.

Acknowledged writes may be lost, and every session ends. Without --yes it only
says what would be lost. The old files are kept as zooid-kept-*.`,
		Example: "  zooid rescue /etc/zookeeper/zoo.cfg\n  zooid rescue --yes /etc/zookeeper/zoo.cfg",
	}
	loadConfig := configFlags(cmd)
	yes := cmd.Flags().Bool("yes", false, "do it")
	epoch := cmd.Flags().Int64("epoch", 0, "the new epoch, above any that the ensemble reached (default: one that grows with the date)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadConfig(args)
		if err != nil {
			return err
		}
		return rescue(cmd.OutOrStdout(), cfg, *epoch, *yes)
	}
	return cmd
}

// holdClientPort binds the server's client port, which proves that the server is stopped and
// keeps it from starting. Apache does not lock its data directory, so the port is the only
// sign that an Apache server is running.
func holdClientPort(cfg *config.Config) (io.Closer, error) {
	port, err := net.Listen("tcp", cmp.Or(cfg.ClientAddr, cfg.TLS.SecureClientAddr))
	if err != nil {
		return nil, fmt.Errorf("the server must be stopped first, and its client port is not free: %w", err)
	}
	return port, nil
}

func rescue(out io.Writer, cfg *config.Config, epoch int64, yes bool) error {
	port, err := holdClientPort(cfg)
	if err != nil {
		return err
	}
	defer port.Close()
	r, err := offline.PlanRescue(vfs.OS(), cfg, epoch, time.Now())
	if err != nil {
		return exitError{exitDataDir, err}
	}
	defer r.Close()
	describeRescue(out, cfg, r)
	if !yes {
		fmt.Fprintln(out, "\nNothing has been changed. To go ahead, run this again with --yes.")
		return nil
	}
	if err := r.Commit(); err != nil {
		return exitError{exitDataDir, err}
	}
	warnOfLargeTokens(r.Epoch)
	fmt.Fprintf(out, "\nDone: the history starts again in epoch %d. The old files are kept as zooid-kept-*.\n", r.Epoch)
	if len(cfg.Members) == 0 {
		fmt.Fprintln(out, "Start the server.")
		return nil
	}
	fmt.Fprintln(out, `Rescue no other server. Make sure that all the others are stopped: beside a serving
quorum this one stays out. Start this one first, and then the others, empty or not:
they take its data. To serve from this one alone, remove the other server.N lines.`)
	return nil
}

func describeRescue(out io.Writer, cfg *config.Config, r *offline.Rescue) {
	fmt.Fprintf(out, "What survives in %s: %d nodes, up to zxid %v.\n\nWhat may be lost:\n",
		printable(cfg.DataDir), r.Stats.Nodes-r.Stats.Ephemerals, r.Last)
	for _, d := range r.Damage {
		fmt.Fprintf(out, "  - %s\n", printable(d.Error()))
		if d.Beyond != 0 {
			fmt.Fprintf(out, "    It holds txns up to %v. Those after %v are lost.\n", d.Beyond, r.Last)
		}
	}
	if len(cfg.Members) > 0 {
		fmt.Fprintf(out, "  - Every write after %v that other servers acknowledged. Run this on each\n"+
			"    survivor, and choose the one with the highest zxid.\n", r.Last)
	}
	fmt.Fprintf(out, "  - All %d sessions, with their %d ephemeral nodes. Their clients are told that they expired.\n",
		r.Stats.Sessions, r.Stats.Ephemerals)
	if len(r.Damage) == 0 && len(cfg.Members) == 0 {
		fmt.Fprintln(out, "\nNo file is damaged, so this server needs no rescue.")
	}
}
