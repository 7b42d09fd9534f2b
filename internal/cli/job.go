package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/subtree"
)

// A job is one run of a client command.
type job struct {
	*output
	conn *connection
	c    *client.Client // nil until job.connect has opened a session
	args []string
	// denied counts the nodes that a walk of a subtree was not allowed to read.
	denied int
}

// clientCommand adds the connection flags and --json to cmd, and makes the command open a
// session and then call the function `run`.
func clientCommand(cmd *cobra.Command, run func(context.Context, *job) error) *cobra.Command {
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		return j.connect(ctx, func(ctx context.Context) error { return run(ctx, j) })
	})
}

// unconnectedCommand adds the connection flags and --json to cmd, and makes the command call
// the function `run` without a session. That function can then check its input before it
// calls job.connect.
func unconnectedCommand(cmd *cobra.Command, run func(context.Context, *job) error) *cobra.Command {
	conn := connectionFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON, one object on each line")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j := &job{output: newOutput(*asJSON), conn: conn, args: args}
		err := run(cmd.Context(), j)
		if flushed := j.buffer.Flush(); err == nil {
			err = flushed
		}
		if err == nil && j.denied > 0 {
			err = exitWith(exitDenied)
		}
		return err
	}
	return cmd
}

func (j *job) connect(ctx context.Context, work func(context.Context) error) error {
	return j.conn.session(ctx, func(ctx context.Context, c *client.Client) error {
		j.c = c
		return work(ctx)
	})
}

// path returns the first argument, or the root.
func (j *job) path() string {
	if len(j.args) == 0 {
		return "/"
	}
	return j.args[0]
}

// value returns the second argument, or the contents of standard input if that argument is
// "-". It returns an empty value if there is no second argument.
func (j *job) value() ([]byte, error) {
	if len(j.args) < 2 {
		return []byte{}, nil
	}
	if j.args[1] != "-" {
		return append([]byte{}, j.args[1]...), nil
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, int64(j.conn.maxRequest)+1))
	if err == nil && len(data) > j.conn.maxRequest {
		err = fmt.Errorf("standard input: %w: the limit is %d bytes; see --max-request", client.ErrTooLarge, j.conn.maxRequest)
	}
	return data, err
}

// walk visits the subtree at the command's path. Like find(1), it warns about a node that it
// may not read and carries on. An unreadable root is an error.
func (j *job) walk(ctx context.Context, maxDepth int, visit func(subtree.Node) error) error {
	return subtree.Walk(ctx, j.c, j.path(), maxDepth, func(n subtree.Node) error {
		switch {
		case n.Denied != nil && n.Depth == 0:
			return n.Denied
		case n.Denied != nil:
			j.denied++
			warn(n.Denied.Error())
		}
		return visit(n)
	})
}

// versionFlag adds --if-version, which makes a write conditional. The parameter `of` goes
// into the help text, and says what has the version: "value" or "ACL".
func versionFlag(cmd *cobra.Command, of string) *int32 {
	return cmd.Flags().Int32("if-version", client.AnyVersion, "fail unless the "+of+" has this `version`")
}

// depthFlag adds --depth, which limits how far below the path a command goes.
func depthFlag(cmd *cobra.Command) *int {
	return cmd.Flags().Int("depth", subtree.AnyDepth, "go at most so many `levels` below PATH")
}
