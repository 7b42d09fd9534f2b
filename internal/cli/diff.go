package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

// A diff holds the flags and the verdict of zooid diff.
type diff struct {
	noACL, sequences, shareCredentials bool
	different                          bool
}

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "diff A B", Short: "Compare subtrees, ensembles or exports", Args: cobra.ExactArgs(2),
		Long: `Compare the nodes, values and ACLs of two subtrees. Each of A and B is one of:

  /PATH                    a subtree on --server
  zk://HOST:PORT,.../PATH  a subtree on another ensemble
  FILE, file:/FILE or -    an export

It exits with 0 if they are the same, with 1 if they differ, and with another code if it could
not find out. It leaves out ephemeral nodes and /zookeeper.`,
		Example: "  zooid diff /app /staging\n  zooid diff app.jsonl /app\n  zooid diff / zk://standby:2181/",
	}
	d := new(diff)
	cmd.Flags().BoolVar(&d.noACL, "no-acl", false, "leave out the ACLs")
	cmd.Flags().BoolVar(&d.sequences, "sequences", false, "also compare the sequence counters")
	cmd.Flags().BoolVar(&d.shareCredentials, "share-credentials", false, "also log in to zk:// ensembles with the passwords and certificate for --server")
	run := unconnectedCommand(cmd, d.run).RunE
	// Exit code 1 must mean only that the subtrees differ, even if writing the output fails.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		switch {
		case err != nil && exitCode(err) == exitFailure:
			return dataError(err)
		case err == nil && d.different:
			return exitWith(exitFailure)
		}
		return err
	}
	return cmd
}

func (d *diff) run(ctx context.Context, j *job) error {
	if j.args[0] == "-" && j.args[1] == "-" {
		return exitError{exitConfig, errors.New("only one side can be standard input")}
	}
	aspects := subtree.InValue | subtree.InKind
	if !d.noACL {
		aspects |= subtree.InACL
	}
	if d.sequences {
		aspects |= subtree.InSequence
	}
	var sides [2]subtree.Summary
	for i, name := range j.args {
		var err error
		sides[i], err = d.read(ctx, j.conn, name)
		switch {
		case err != nil:
			return exitError{exitCode(err), fmt.Errorf("%s: %w", name, err)}
		case d.sequences && sides[i].NoSequences:
			return fmt.Errorf("%s is an export of version 1, which has no counters; leave out --sequences", name)
		case !d.noACL && sides[i].NoACLs:
			return fmt.Errorf("%s has nodes without ACLs; add --no-acl to compare the rest", name)
		}
	}
	all, err := subtree.Compare(&sides[0], &sides[1], aspects)
	if err != nil {
		return fmt.Errorf("%w, or use --no-acl", err)
	}
	d.different = len(all) > 0
	return j.printDifferences("/", all)
}

// read summarizes the side that an argument names.
func (d *diff) read(ctx context.Context, conn *connection, name string) (subtree.Summary, error) {
	if servers, ok := strings.CutPrefix(name, "zk://"); ok {
		other := *conn
		other.server, other.anonymous = servers, !d.shareCredentials
		s, err := d.readLive(ctx, &other, "/")
		if other.anonymous && exitCode(err) == exitDenied {
			err = fmt.Errorf("%w; no credentials were sent there, and --share-credentials sends them", err)
		}
		return s, err
	}
	if strings.HasPrefix(name, "/") {
		s, err := d.readLive(ctx, conn, name)
		if _, missing := os.Stat(name); errors.Is(err, client.ErrNoNode) && missing == nil {
			err = fmt.Errorf("%w; for the file of that name, write file:%s", err, name)
		}
		return s, err
	}
	from := os.Stdin
	if name != "-" {
		f, err := os.Open(strings.TrimPrefix(name, "file:"))
		if err != nil {
			return subtree.Summary{}, err
		}
		defer f.Close()
		from = f
	}
	return subtree.SummarizeExport(from, func() {})
}

func (d *diff) readLive(ctx context.Context, conn *connection, node string) (s subtree.Summary, err error) {
	root, err := conn.fullPath(node)
	if err != nil {
		return s, err
	}
	err = conn.withoutChroot().session(ctx, func(ctx context.Context, c *client.Client) (err error) {
		s, err = subtree.Summarize(ctx, c, root, !d.noACL)
		return err
	})
	return s, err
}

// printDifferences prints one line for each difference, with its path below root.
func (o *output) printDifferences(root string, all []subtree.Difference) error {
	signs := map[subtree.Change]string{subtree.Added: "+ ", subtree.Removed: "- ", subtree.Changed: "~ "}
	for _, d := range all {
		object := struct {
			Path   string         `json:"path"`
			Change subtree.Change `json:"change"`
			In     []string       `json:"in,omitempty"`
		}{subtree.Join(root, d.Path), d.Change, d.In.Names()}
		line := signs[d.Change] + object.Path
		if d.In != 0 {
			line += "  (" + strings.Join(object.In, ", ") + ")"
		}
		if err := o.print(object, line); err != nil {
			return err
		}
	}
	return nil
}
