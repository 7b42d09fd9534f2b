package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/backup"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup DEST", Short: "Save a running server's data in a file", Args: cobra.ExactArgs(1),
		Long: `Save a running server's data in a file, while it goes on serving. The file is a
ZooKeeper snapshot. It holds every value and ACL, so only its owner may read it,
and it needs a super user or all permissions on /. It is verified before it gets its name.`,
		Example: "  zooid backup monday.snapshot\n  zooid backup monday.snapshot --admin zk1:8080 --digest-file super.txt",
	}
	ports, flags := adminFlags(cmd), cmd.Flags()
	var opts backup.Options
	flags.BoolVar(&opts.Overwrite, "overwrite", false, "replace DEST if it exists")
	flags.BoolVar(&opts.AllowInexact, "allow-inexact", false, "keep a snapshot that Apache took during writes")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given, err := ports.given()
		if err != nil {
			return err
		}
		var bar progress
		opts.Stage = func(what string, total int64) func(int) {
			bar.clear()
			bar = newProgress(what, total)
			return bar.add
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		taken, err := backup.Take(ctx, given[0], args[0], opts)
		bar.clear()
		if err != nil {
			return err
		}
		warnAll(taken.Warnings)
		return printOne(*asJSON, struct {
			File  string `json:"file"`
			Zxid  string `json:"zxid"`
			Nodes int    `json:"nodes"`
			Bytes int64  `json:"bytes"`
		}{args[0], taken.Zxid.String(), taken.Nodes, taken.Bytes},
			fmt.Sprintf("%s: %d nodes at zxid %v, %d bytes, verified", printable(args[0]), taken.Nodes, taken.Zxid, taken.Bytes))
	}
	return cmd
}
