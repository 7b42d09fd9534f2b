package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/tools/archive"
	"github.com/zooid/zooid/internal/tools/backup"
	"github.com/zooid/zooid/internal/tools/objects"
	"github.com/zooid/zooid/internal/tools/remote"
)

type backupOptions struct {
	backup.Options
	follow, asJSON bool
	keep           time.Duration
	metrics        string
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup DEST", Short: "Save a running ensemble's data, once or continuously",
		Long: `Save a running server's data in a file, while it goes on serving. The file is a
ZooKeeper snapshot. It holds every value and ACL, so only its owner may read it,
and it needs a super user or all permissions on /. It is verified before it gets its name.
DEST may also be an S3 URL, or - for standard output.

With --follow it runs until it is stopped, and keeps an archive in the directory or at the
S3 URL DEST: a snapshot, and every txn that commits after it.`,
		Example: `  zooid backup monday.snapshot --admin zk1:8080 --digest-file super.txt
  zooid backup --follow s3://backups/zookeeper --keep 7d --metrics :9141`,
	}
	var opts backupOptions
	ports, flags := adminFlags(cmd), cmd.Flags()
	flags.BoolVar(&opts.Overwrite, "overwrite", false, "replace DEST if it exists")
	flags.BoolVar(&opts.AllowInexact, "allow-inexact", false, "keep a snapshot that Apache took during writes")
	flags.BoolVar(&opts.asJSON, "json", false, "print JSON")
	flags.BoolVar(&opts.follow, "follow", false, "keep an archive up to date")
	flags.Func("keep", "with --follow, remove what is not needed to go back for this `long`, such as 7d", func(text string) (err error) {
		opts.keep, err = parseAge(text)
		return err
	})
	flags.StringVar(&opts.metrics, "metrics", "", "with --follow, serve Prometheus metrics at this `host:port`")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) != 1 || args[0] == "":
			return errors.New("give one DEST")
		case !opts.follow && (opts.keep != 0 || opts.metrics != ""):
			return errors.New("--keep and --metrics go with --follow")
		case opts.follow && (opts.Overwrite || opts.AllowInexact || args[0] == "-"):
			return errors.New("--follow takes a directory or an S3 URL, and neither --overwrite nor --allow-inexact")
		case args[0] == "-" && isTerminal(os.Stdout):
			return errors.New("a backup is binary; send standard output to a pipe or a file")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given, err := ports.given()
		if err != nil {
			return err
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		if opts.follow {
			return opts.keepArchive(ctx, given, args[0])
		}
		return opts.takeOne(ctx, given, args[0])
	}
	return cmd
}

func (opts *backupOptions) takeOne(ctx context.Context, given []remote.Admin, dest string) (err error) {
	var bar progress
	opts.Stage = func(what string, total int64) func(int) {
		bar.clear()
		bar = newProgress(what, total)
		return bar.add
	}
	var taken backup.Taken
	for _, admin := range given {
		if taken, err = opts.takeFrom(ctx, admin, dest); exitCode(err) != exitUnreachable {
			break
		}
	}
	bar.clear()
	if err != nil {
		return err
	}
	warnAll(taken.Warnings)
	out := newOutput(opts.asJSON)
	if dest == "-" {
		out = newOutputTo(os.Stderr, opts.asJSON)
	}
	return errors.Join(out.print(struct {
		File  string `json:"file"`
		Zxid  string `json:"zxid"`
		Nodes int    `json:"nodes"`
		Bytes int64  `json:"bytes"`
	}{dest, taken.Zxid.String(), taken.Nodes, taken.Bytes},
		fmt.Sprintf("%s: %d nodes at zxid %v, %d bytes, verified", printable(dest), taken.Nodes, taken.Zxid, taken.Bytes)), out.buffer.Flush())
}

func (opts *backupOptions) takeFrom(ctx context.Context, admin remote.Admin, dest string) (taken backup.Taken, err error) {
	switch {
	case dest == "-":
		return backup.Fetch(ctx, admin, "", opts.Options, func(file *os.File, _ backup.Taken) error {
			_, err := io.Copy(os.Stdout, file)
			return err
		})
	case objects.IsURL(dest):
		return backup.Upload(ctx, admin, dest, opts.Options)
	}
	return backup.Take(ctx, admin, dest, opts.Options)
}

func (opts *backupOptions) keepArchive(ctx context.Context, given []remote.Admin, dest string) error {
	store, err := objects.At(dest)
	if err != nil {
		return exitError{exitConfig, err}
	}
	var lines slog.Handler = slog.NewTextHandler(os.Stderr, nil)
	if opts.asJSON {
		lines = slog.NewJSONHandler(os.Stderr, nil)
	}
	follower := &archive.Follower{Servers: given, Store: store, Keep: opts.keep, Log: slog.New(lines)}
	if opts.metrics != "" {
		listener, err := net.Listen("tcp", opts.metrics)
		if err != nil {
			return exitError{exitConfig, fmt.Errorf("--metrics: %w", err)}
		}
		const limit = 10 * time.Second
		server := &http.Server{Handler: follower, ReadTimeout: limit, WriteTimeout: limit}
		defer server.Close()
		go func() { _ = server.Serve(listener) }() // It ends only with Close.
	}
	return follower.Run(ctx)
}
