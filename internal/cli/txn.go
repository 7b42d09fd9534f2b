package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
)

func txnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "txn [ENTRY...]", Short: "Make several changes at once: all of them, or none",
		Long: `Make several changes at once: all of them, or none. Each argument is one entry. With no
argument, or with -, each line of standard input is one. An entry is one of these:

  create PATH [VALUE] [-s] [--acl ACL]
  set PATH VALUE [--if-version N]
  delete PATH [--if-version N]
  check PATH [--if-version N]

Put a value that has spaces in quotes. An entry can also be JSON, which can hold any value:

  {"op":"set","path":"/a","data":"text","ifVersion":3}

Its other fields are base64, in place of data, and sequential and acl.`,
		Example: "  zooid txn 'check /app/schema --if-version 3' 'set /app/primary db2' 'delete /app/standby'\n  zooid txn < changes.txt",
	}
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) (err error) {
		var entries []txnEntry
		if len(j.args) == 0 || slices.Equal(j.args, []string{"-"}) {
			entries, err = readTxnEntries(os.Stdin, j.conn.maxRequest)
		} else {
			entries, err = parseTxnArguments(j.args)
		}
		if err != nil {
			return err
		}
		return j.connect(ctx, func(ctx context.Context) error { return j.commit(ctx, entries) })
	})
}

// A txnResultJSON is the form in which --json prints the outcome of one entry.
type txnResultJSON struct {
	Entry int       `json:"entry"`
	Op    string    `json:"op"`
	Path  string    `json:"path"`
	Zxid  string    `json:"zxid,omitempty"`
	Stat  *statJSON `json:"stat,omitempty"`
	Error string    `json:"error,omitempty"`
}

func (j *job) commit(ctx context.Context, entries []txnEntry) error {
	ops := make([]client.Op, len(entries))
	for i, e := range entries {
		ops[i] = e.op
	}
	results, err := j.c.Multi(ctx, ops...)
	if refused, ok := errors.AsType[*client.MultiError](err); ok && refused.Index < len(entries) {
		e := entries[refused.Index]
		return errors.Join(
			fmt.Errorf("nothing was changed, because %s (%s %q) failed: %w", e.origin, e.verb, e.path, refused.Err),
			j.print(txnResultJSON{Entry: refused.Index + 1, Op: e.verb, Path: e.path, Error: refused.Err.Error()}))
	}
	if err != nil {
		return err
	}
	for i, r := range results {
		result := txnResultJSON{Entry: i + 1, Op: entries[i].verb, Path: entries[i].path, Zxid: control.FormatID(r.Zxid)}
		var created []string
		switch result.Op {
		case "create":
			result.Path, created = r.Path, []string{r.Path}
		case "set":
			result.Stat = statOf(r.Stat)
		}
		if err := j.print(result, created...); err != nil {
			return err
		}
	}
	return nil
}
