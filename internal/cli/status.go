package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/probe"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show an ensemble's members, and whether one more may be stopped",
		Long: `Show an ensemble's members, and whether one more may be stopped.
One address is enough if the membership names the client ports; otherwise list every member.
It works on Apache ZooKeeper too, and needs no word in 4lw.commands.whitelist.

Exit codes: 0 there is a quorum, 1 there is none or a server needs an operator, as with
a full disk. With --wait: 0 a server may be stopped, 1 none may.`,
		Example: "  zooid status --server zk1:2181,zk2:2181,zk3:2181 --wait",
		Args:    cobra.NoArgs,
	}
	conn := serverFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	wait := cmd.Flags().Bool("wait", false, "return once one more server may be stopped")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long --wait waits")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		addrs := serverAddresses(conn.server)
		if len(addrs) == 0 {
			return exitError{exitConfig, errors.New("--server names no server")}
		}
		opts, err := conn.options()
		if err != nil {
			return err
		}
		var maxWait time.Duration
		if *wait {
			maxWait = *timeout
		}
		e := awaitSafeToStop(cmd.Context(), addrs, opts, maxWait)
		if !*asJSON {
			printEnsemble(cmd.OutOrStdout(), e)
		} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(e); err != nil {
			return err
		}
		switch {
		case e.Health() == probe.NoAnswer:
			return fmt.Errorf("no server answers, so no quorum is seen; %s: %s", e.Members[0].Address, e.Members[0].Hint)
		case !e.Quorum:
			return errors.New("there is no quorum")
		case *wait && !e.SafeToStop:
			return errors.New("no server can be spared")
		case !*wait && slices.ContainsFunc(e.Members, func(m probe.Member) bool { return m.NeedsOperator }):
			return errors.New("a server is not ready, and needs an operator")
		}
		return nil
	}
	return cmd
}

// serverAddresses returns the host:port of each server in a connect string, with 2181 as the
// default port. It drops any chroot.
func serverAddresses(connect string) (addrs []string) {
	hosts, _, _ := strings.Cut(connect, "/")
	for addr := range strings.FieldsSeq(strings.ReplaceAll(hosts, ",", " ")) {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			addr = net.JoinHostPort(strings.Trim(addr, "[]"), "2181")
		}
		addrs = append(addrs, addr)
	}
	return addrs
}

func awaitSafeToStop(ctx context.Context, addrs []string, opts client.Options, maxWait time.Duration) probe.Ensemble {
	for deadline := time.Now().Add(maxWait); ; time.Sleep(250 * time.Millisecond) {
		// Stop waiting once every voter is up, because more waiting cannot then make it safe
		// to stop a server.
		e := probe.Survey(ctx, addrs, opts)
		if e.SafeToStop || e.Quorum && e.VotersUp == e.Voters || time.Now().After(deadline) {
			return e
		}
	}
}

func printEnsemble(out io.Writer, e probe.Ensemble) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVER\tROLE\tKIND\tVERSION\tZXID\tLAG\tNODES\tSESSIONS")
	for _, m := range e.Members {
		fmt.Fprintf(table, "%s\t%s\t", printable(m.Address), printable(m.Role))
		if m.Zxid == "" {
			fmt.Fprintln(table, "-\t-\t-\t-\t-\t-")
		} else {
			fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\n", m.Kind, printable(m.Version), m.Zxid, m.Lag, m.Nodes, m.Sessions)
		}
	}
	table.Flush()
	fmt.Fprintln(out)
	for _, m := range e.Members {
		if m.Error != "" {
			fmt.Fprintf(out, "%s: %s; %s\n", printable(m.Address), printable(m.Error), m.Hint)
		}
		if m.NotReady != "" {
			fmt.Fprintf(out, "%s: not ready: %s\n", printable(m.Address), printable(m.NotReady))
		}
	}
	for _, warning := range e.Warnings {
		fmt.Fprintln(out, "Warning:", printable(warning))
	}
	verdict := "Do not stop another server."
	if e.SafeToStop {
		verdict = "One more server may be stopped."
	}
	fmt.Fprintf(out, "%d of %d voters serve and have caught up. %s\n", e.VotersUp, e.Voters, verdict)
}
