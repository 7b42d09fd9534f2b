package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/remote"
)

// An adminPorts holds the flags of a command that talks to the servers' admin ports.
type adminPorts struct {
	cmd     *cobra.Command
	conn    *connection
	address string
}

// adminFlags adds --admin and the flags for the credentials to cmd.
func adminFlags(cmd *cobra.Command) *adminPorts {
	a := addAdminFlag(cmd, flagsBesideKerberos(cmd))
	_ = cmd.Flags().MarkHidden("sasl-file") // cannot fail, because the flag has just been added
	return a
}

// addAdminFlag adds --admin to a command that has the flags of conn.
func addAdminFlag(cmd *cobra.Command, conn *connection) *adminPorts {
	a := &adminPorts{cmd: cmd, conn: conn}
	cmd.Flags().StringVar(&a.address, "admin", "", "admin ports, as `host:port,...` or URLs; also ZOOID_ADMIN (default: port 8080 of each --server)")
	return a
}

// given returns the admin ports that the flags name, with the credentials for them.
func (a *adminPorts) given() ([]remote.Admin, error) {
	if a.conn.saslFile != "" {
		return nil, exitError{exitConfig, errors.New("the AdminServer has no SASL; use --digest-file or --tls-cert")}
	}
	opts, err := a.conn.options()
	if err != nil {
		return nil, err
	}
	if len(opts.Digest) > 1 {
		return nil, exitError{exitConfig, errors.New("the AdminServer takes one user:password, and more are given")}
	}
	return a.givenBesideSASL(opts)
}

// givenBesideSASL is `given` for a command that also opens a session with opts, which may use SASL or
// several digests. The admin ports get the first digest.
func (a *adminPorts) givenBesideSASL(opts client.Options) (all []remote.Admin, err error) {
	addresses, find := a.address, remote.At
	if flags := a.cmd.Flags(); !flags.Changed("admin") && !flags.Changed("server") {
		addresses = os.Getenv("ZOOID_ADMIN")
	}
	if addresses == "" {
		addresses, find = strings.Join(serverAddresses(a.conn.server), ","), remote.Beside
	}
	for address := range strings.SplitSeq(addresses, ",") {
		admin, err := find(address, opts.TLS)
		if errors.Is(err, remote.ErrCredentialsInAddress) {
			err = fmt.Errorf("%w; use --digest-file or ZOOID_DIGEST", err)
		}
		if err != nil {
			return nil, exitError{exitConfig, err}
		}
		if len(opts.Digest) > 0 {
			admin.Digest = &opts.Digest[0]
		}
		all = append(all, admin)
	}
	return all, nil
}

// An operation is one run of a command that talks to the admin ports of a whole ensemble.
type operation struct {
	*output
	ensemble *remote.Ensemble
	args     []string
	// given is how many admin ports the flags name.
	given int
	// chroot is that of --server, or empty.
	chroot string
}

// adminCommand completes a command. It adds the flags of adminFlags and --json, and makes the command
// find the ensemble's members and then run the callback `run`.
func adminCommand(cmd *cobra.Command, run func(context.Context, *operation) error) *cobra.Command {
	ports, asJSON := adminFlags(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given, err := ports.given()
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		o := &operation{output: newOutput(*asJSON), args: args, given: len(given), chroot: ports.conn.chroot()}
		if o.ensemble, err = remote.Discover(ctx, given); err != nil {
			return err
		}
		err = run(ctx, o)
		return errors.Join(err, o.buffer.Flush())
	}
	return cmd
}

// incomplete returns the error for an answer that lacks some members' parts, or nil if it lacks none.
func incomplete(missing []remote.Missing) error {
	var problems []error
	for _, m := range missing {
		problems = append(problems, errors.New(m.String()))
	}
	if len(problems) == 0 {
		return nil
	}
	return exitError{exitUnreachable, errors.Join(problems...)}
}

// A table is text in columns. Its cells may hold users' text.
type table struct {
	text   strings.Builder
	writer *tabwriter.Writer
}

func newTable(headings ...any) *table {
	t := new(table)
	t.writer = tabwriter.NewWriter(&t.text, 0, 0, 2, ' ', 0)
	t.add(headings...)
	return t
}

func (t *table) add(cells ...any) {
	var line []string
	for _, cell := range cells {
		text := printable(strings.ToValidUTF8(fmt.Sprint(cell), "\ufffd"))
		if text == "" {
			text = "-"
		}
		line = append(line, text)
	}
	fmt.Fprintln(t.writer, strings.Join(line, "\t"))
}

func (t *table) lines() []string {
	t.writer.Flush()
	return strings.Split(strings.TrimSuffix(t.text.String(), "\n"), "\n")
}

// needsSubcommand makes a command that only groups others say so.
func needsSubcommand(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(subcommands...)
	var names []string
	for _, sub := range subcommands {
		names = append(names, cmd.Name()+" "+sub.Name())
	}
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error {
		last := len(names) - 1
		return exitError{exitConfig, fmt.Errorf("say %s or %s", strings.Join(names[:last], ", "), names[last])}
	}
	return cmd
}
