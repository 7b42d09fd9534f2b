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

// sourceFlags adds --log-dir to a command that reads a data directory or a backup. It
// returns a function that builds the offline.Source for a path.
func sourceFlags(cmd *cobra.Command) func(path string, bar progress) offline.Source {
	logDir := cmd.Flags().String("log-dir", "", "the dataLogDir of the `directory` that is read, if it has one")
	return func(path string, bar progress) offline.Source {
		return offline.Source{Path: path, LogDir: *logDir, Progress: bar.add}
	}
}

// dataError gives err the exit code for a bad data directory. It returns nil for nil.
func dataError(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitDataDir, err}
}

// idFlag adds a flag whose value is a zxid or a session id. The value must start with 0x.
// Without the prefix it would be ambiguous, because file names show ids in bare hexadecimal
// and Apache's JSON shows them in decimal.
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

// timeFlag adds a flag whose value is a time. The value must include a time zone, so that
// the same command means the same instant on members in different zones.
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
