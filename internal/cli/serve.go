package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/server"
	"github.com/zooid/zooid/internal/storage/store"
)

// tetherFlag is a hidden flag that makes a server stop when its standard input ends. If the
// parent process holds the other end of that pipe, the server stops whenever the parent
// ends, even by SIGKILL.
const tetherFlag = "stop-at-end-of-input"

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [zoo.cfg]",
		Short: "Run one server in the foreground",
		Long: `Run one server in the foreground, until SIGTERM or Ctrl-C.

It is configured as Apache ZooKeeper is: by zoo.cfg, by myid in the data
directory, and by -D switches, here or in the variables that Apache reads, such as JVMFLAGS.
Without a file, it listens on 127.0.0.1:2181 and keeps its data in ./zooid-data.

Exit codes: 0 stopped, 2 bad configuration, 3 bad data directory,
4 cannot open the admin port, 1 other.`,
		Example: "  zooid serve\n  zooid serve -Djute.maxbuffer=4194304 /etc/zookeeper/zoo.cfg",
	}
	sources := settingsFlags(cmd)
	tethered := cmd.Flags().Bool(tetherFlag, false, "stop when standard input ends")
	cmd.Flag(tetherFlag).Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		if *tethered {
			go func() {
				_, _ = io.Copy(io.Discard, cmd.InOrStdin())
				stop()
			}()
		}
		src, err := sources(args)
		if err != nil {
			return err
		}
		return serve(ctx, src, cmd.ErrOrStderr())
	}
	return cmd
}

func serve(ctx context.Context, src config.Sources, stderr io.Writer) error {
	// Ignore SIGPIPE. Otherwise, once the reader of standard error has gone, the next log
	// line would end the process.
	signal.Ignore(syscall.SIGPIPE)
	report, err := config.Load(src)
	queue := newLogQueue()
	log := newLogger(queue, &report.Config.Monitoring)
	go queue.drain(stderr, func(lost int64) {
		log.Error("log lines were lost, because standard error did not take them", "lines", lost)
	})
	defer queue.close()
	for _, w := range report.Warnings {
		log.Warn(w.Text, "at", w.Origin.String())
	}
	if err != nil {
		err = exitError{exitConfig, err}
	} else if err = runServer(ctx, report.Config, src.File, log, queue.lost.Load); err == nil {
		return nil
	}
	// Send the final error through the queue too, so that a stalled reader of standard error
	// cannot keep the process from exiting.
	queue.writeLast(errorText(err))
	return exitWith(exitCode(err))
}

// runServer runs the server until ctx ends or the server fails, and attaches the matching
// exit code to its error.
func runServer(ctx context.Context, cfg *config.Config, file string, log *slog.Logger, linesLost func() int64) error {
	go manageHeap(ctx)
	err := server.Run(ctx, cfg, log, linesLost, func() {
		if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
			log.Warn("cannot tell systemd that the server has started", "error", err)
		}
	})
	if _, damaged := errors.AsType[*store.DamageError](err); damaged {
		err = fmt.Errorf("%w\nthe damaged files were not changed; put back a copy of the directory, or see what can be saved with: zooid rescue %s", err, file)
	}
	if errors.Is(err, server.ErrCredentials) {
		return exitError{exitConfig, err}
	}
	if errors.Is(err, server.ErrAdminPort) {
		return exitError{exitAdmin, err}
	}
	if errors.Is(err, server.ErrDataDir) {
		return exitError{exitDataDir, err}
	}
	return err
}

func newLogger(to io.Writer, settings *config.Monitoring) *slog.Logger {
	opts := &slog.HandlerOptions{Level: settings.LogLevel}
	if !settings.LogJSON {
		return slog.New(slog.NewTextHandler(to, opts))
	}
	// Log zxids and durations as the same strings as in the text format. As a number, a zxid
	// is too large for many JSON readers.
	opts.ReplaceAttr = func(_ []string, a slog.Attr) slog.Attr {
		if text, ok := a.Value.Any().(fmt.Stringer); ok && a.Value.Kind() != slog.KindTime {
			return slog.String(a.Key, text.String())
		}
		return a
	}
	return slog.New(slog.NewJSONHandler(to, opts))
}
