package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/tools/subtree"
)

func changesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "changes PATH", Short: "Print every change at or below a path, in order", Args: cobra.ExactArgs(1),
		Long: `Print every change at or below a path, in order, with its zxid and value, until it is stopped.
Unlike watch it misses nothing. It moves to another member when one fails, and with --from it
resumes after the last zxid that it printed. It exits with 12 if the servers no longer have that history.
It needs the same permission as zooid backup.`,
		Example: "  zooid changes /app --from 0x300000a41 --json",
	}
	var from *int64
	idFlag(cmd, &from, "from", "begin after this `zxid`, and not at the present")
	count := cmd.Flags().Uint("count", 0, "end after the txn with so many `changes`")
	withProgress := cmd.Flags().Bool("progress", false, "also print how far the feed has come, at most twice a second")
	return adminCommand(cmd, func(ctx context.Context, o *operation) error {
		enough, printed, reached := errors.New("enough"), uint(0), ""
		path := o.args[0]
		if o.chroot != "" && path != "" && path[0] == '/' {
			path = subtree.Join(o.chroot, path)
		}
		err := o.ensemble.Changes(ctx, path, (*txn.Zxid)(from), func(changes []control.Change) error {
			first := changes[0]
			if reached == "" && from == nil {
				warn("following the changes after " + first.Zxid)
			}
			isProgress, moved := first.Op == control.OpProgress, first.Zxid != reached
			if reached = first.Zxid; isProgress && (!*withProgress || !moved) {
				return nil
			}
			if err := printTxn(o, changes); err != nil || isProgress {
				return err
			}
			if printed += uint(len(changes)); *count > 0 && printed >= *count {
				return enough
			}
			return nil
		})
		if errors.Is(err, enough) || ctx.Err() != nil {
			return nil
		}
		return err
	})
}

// printTxn prints the changes of one txn in one write. So the last zxid that was printed is that of a whole
// txn, even if the command is killed.
func printTxn(o *operation, changes []control.Change) error {
	var gathered bytes.Buffer
	o.buffer.Reset(&gathered)
	for _, c := range changes {
		if o.chroot != "" && c.Path != "" {
			c.Path = subtree.Join("/", c.Path[len(o.chroot):])
		}
		if err := o.print(c, changeText(c)); err != nil {
			return err
		}
	}
	err := o.buffer.Flush()
	if err == nil {
		_, err = gathered.WriteTo(os.Stdout)
	}
	return err
}

func changeText(c control.Change) string {
	line := c.Zxid + " " + c.Op
	switch c.Op {
	case control.OpProgress:
	case control.OpEndSession:
		line += " " + c.Session
	case control.OpSetACL:
		line += fmt.Sprintf(" %s %q", printable(c.Path), c.ACL)
	case control.OpDelete:
		line += " " + printable(c.Path)
	default:
		line += " " + printable(c.Path) + " " + strconv.Quote(string(c.Value()))
	}
	return line
}
