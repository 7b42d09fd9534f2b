package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "purge [zoo.cfg]",
		Short: "Remove a server's old snapshots and logs",
		Long: `Remove a server's old snapshots and logs. It keeps the newest snapshots and the logs
that they need, and verifies the oldest of those snapshots before it removes anything.
It needs no free space, and is safe beside a running server.

Exit codes: 0 done, 2 bad configuration, 3 bad data directory, 1 try again later.`,
		Example: "  zooid purge /etc/zookeeper/zoo.cfg\n  zooid purge --retain 1 --dry-run /etc/zookeeper/zoo.cfg",
	}
	loadConfig := configFlags(cmd)
	retain := cmd.Flags().Int("retain", 0, "how many `snapshots` to keep (default: autopurge.snapRetainCount)")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say what would be removed")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadConfig(args)
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("retain") {
			*retain = cfg.SnapRetainCount
		} else if *retain < 1 {
			return exitError{exitConfig, errors.New("--retain must be 1 or more")}
		}
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		purged, err := store.PurgeFiles(replica.StoreOptions(cfg, vfs.OS(), log), *retain, *dryRun)
		switch {
		case errors.Is(err, store.ErrInstallPending):
			return err
		case errors.Is(err, fs.ErrNotExist):
			return exitError{exitDataDir, fmt.Errorf("%w; check dataDir and dataLogDir, or try again if the server has just changed its files", err)}
		case err != nil:
			return exitError{exitDataDir, err}
		}
		out := newOutput(*asJSON)
		return errors.Join(printPurge(out, purged, *dryRun), out.buffer.Flush())
	}
	return cmd
}

func printPurge(out *output, purged store.Purged, dryRun bool) error {
	result := struct {
		DryRun   bool     `json:"dryRun"`
		Removed  []string `json:"removed"`
		Retained []string `json:"retained"`
		Bytes    int64    `json:"bytes"`
	}{dryRun, pathsOf(purged.Removed), pathsOf(purged.Retained), purged.Bytes}
	verb := "removed"
	if dryRun {
		verb = "would remove"
	}
	var lines []string
	for _, path := range result.Removed {
		lines = append(lines, verb+" "+printable(path))
	}
	summary := fmt.Sprintf("%s %d files of %d bytes; snapshots kept: %d", verb, len(result.Removed), result.Bytes, len(result.Retained))
	if len(result.Retained) == 0 {
		summary = "nothing can be removed, because there is no whole snapshot"
	}
	return out.print(result, append(lines, summary)...)
}

func pathsOf(files []store.File) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	return paths
}
