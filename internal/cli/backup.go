package cli

import (
	"errors"
	"fmt"
	"os"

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
	conn, flags := serverFlags(cmd), cmd.Flags()
	_ = flags.MarkHidden("sasl-file") // cannot fail, because serverFlags has just added the flag
	address := flags.String("admin", "", "the AdminServer's `host:port` or URL; also ZOOID_ADMIN (default: port 8080 of the first --server)")
	var opts backup.Options
	flags.BoolVar(&opts.Overwrite, "overwrite", false, "replace DEST if it exists")
	flags.BoolVar(&opts.AllowInexact, "allow-inexact", false, "keep a snapshot that Apache took during writes")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !flags.Changed("admin") && !flags.Changed("server") {
			*address = os.Getenv("ZOOID_ADMIN")
		}
		admin, err := conn.admin(*address)
		if err != nil {
			return exitError{exitConfig, err}
		}
		var bar progress
		opts.Stage = func(what string, total int64) func(int) {
			bar.clear()
			bar = newProgress(what, total)
			return bar.add
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		taken, err := backup.Take(ctx, admin, args[0], opts)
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

// admin returns the address and credentials with which to reach an AdminServer. If address
// is empty, it uses the default admin port on the host of the first --server.
func (conn *connection) admin(address string) (admin backup.Admin, err error) {
	opts, err := conn.options()
	switch {
	case err != nil:
		return admin, err
	case conn.saslFile != "":
		return admin, errors.New("the AdminServer has no SASL; use --digest-file or --tls-cert")
	case len(opts.Digest) > 1:
		return admin, errors.New("the AdminServer takes one user:password, and more are given")
	case address == "":
		admin, err = backup.Beside(conn.server, opts.TLS)
	default:
		admin, err = backup.At(address, opts.TLS)
	}
	if len(opts.Digest) == 1 {
		admin.Digest = &opts.Digest[0]
	}
	return admin, err
}
