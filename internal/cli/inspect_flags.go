package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// dataError gives err the exit code for a bad data directory. It returns nil for nil.
func dataError(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitDataDir, err}
}

// idFlag adds a flag whose value is a zxid or a session id.
func idFlag(cmd *cobra.Command, id **int64, name, usage string) {
	cmd.Flags().Func(name, usage+", as 0x...", func(text string) error {
		n, err := control.ParseID(text)
		*id = &n
		return err
	})
}

// timeFlag adds a flag whose value is a time.
func timeFlag(cmd *cobra.Command, at *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage+", as 2026-03-02T09:15:00Z, a day in UTC, or so long ago as 15m or 2d", func(text string) (err error) {
		*at, err = parseTime(text, time.Now())
		return err
	})
}

// parseTime reads an instant, a day, or a time before now. A time of day must have a zone, so that the
// same command means the same instant on members in different zones.
func parseTime(text string, now time.Time) (time.Time, error) {
	if ago, err := parseAge(text); err == nil {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)); err == nil && !at.IsZero() {
			return at, nil
		}
	}
	return time.Time{}, errors.New("write a time with its zone, as 2026-03-02T09:15:00Z or 2026-03-02T10:15:00.250+01:00, a day as 2026-03-02, or how long ago, as 90m or 2d")
}

// parseAge reads a positive duration, which may also be a number of days such as 7d.
func parseAge(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	age, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		age = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || age <= 0 {
		return 0, errors.New("write a duration such as 90m, 12h or 7d")
	}
	return age, nil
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
