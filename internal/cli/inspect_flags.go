package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/tools/offline"
)

// sourceFlags is for a command that reads a data directory or a backup.
func sourceFlags(cmd *cobra.Command) func(path string, bar progress) offline.Source {
	logDir := cmd.Flags().String("log-dir", "", "the dataLogDir of the `directory` that is read, if it has one")
	return func(path string, bar progress) offline.Source {
		return offline.Source{Path: path, LogDir: *logDir, Progress: bar.add}
	}
}

// dataError gives an error the exit code for files.
func dataError(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitDataDir, err}
}

// idFlag takes a zxid or a session id. It demands the 0x, because file names
// have hexadecimal without it and Apache's JSON has decimal.
func idFlag(cmd *cobra.Command, id **int64, name, usage string) {
	cmd.Flags().Func(name, usage+", as 0x...", func(text string) error {
		digits, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "0x")
		n, err := strconv.ParseUint(digits, 16, 64)
		if !ok || err != nil {
			return errors.New("write it in hexadecimal with 0x, as zooid inspect log does")
		}
		*id = new(int64(n))
		return nil
	})
}

// timeFlag demands a zone, since members in different ones must agree.
func timeFlag(cmd *cobra.Command, at *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage+", as 2026-03-02T09:15:00Z", func(text string) (err error) {
		*at, err = time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1))
		if err != nil || at.IsZero() {
			return errors.New("write a time with its zone, as 2026-03-02T09:15:00Z or 2026-03-02T10:15:00.250+01:00")
		}
		return nil
	})
}

func pathFlag(cmd *cobra.Command, path *string, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		*path = text
		if !wire.ValidPath([]byte(text)) {
			return errors.New("write a node's full path, such as /app/config, with no slash at the end")
		}
		return nil
	})
}
