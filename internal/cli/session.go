package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/internal/protocol/control"
)

func sessionCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the sessions, with their clients and users", Args: cobra.NoArgs}
	kill := &cobra.Command{
		Use: "kill ID", Short: "End a session, as if it had expired", Args: cobra.ExactArgs(1),
		Long: `End a session, as if it had expired. Its ephemeral nodes go at once, and with them its locks,
while its client may still be acting on them. Most clients then open a new session; zooid limit keeps one out.`,
	}
	return needsSubcommand(&cobra.Command{Use: "session", Short: "List sessions, or end one"},
		adminCommand(list, listSessions), adminCommand(kill, killSession))
}

func listSessions(ctx context.Context, o *operation) error {
	found, err := o.ensemble.Sessions(ctx)
	if err != nil {
		return err
	}
	t := newTable("SESSION", "SERVER", "CLIENT", "USER", "CONNECTED", "TIMEOUT", "REQUESTS", "EPHEMERALS", "WATCHES")
	for _, s := range found.Sessions {
		timeout := time.Duration(s.TimeoutMs) * time.Millisecond
		switch {
		case s.Server != nil:
			t.add(s.ID, *s.Server, s.Client, s.User, s.Connected.Format(time.RFC3339), timeout, s.Requests, s.Ephemerals, s.Watches)
		case len(found.Missing) > 0:
			t.add(s.ID, "unknown", "", "", "", timeout, "", s.Ephemerals, "")
		default:
			t.add(s.ID, "none", "", "", "", timeout, "", s.Ephemerals, "")
		}
	}
	return errors.Join(o.print(found, t.lines()...), incomplete(found.Missing))
}

func killSession(ctx context.Context, o *operation) error {
	id, err := control.ParseID(o.args[0])
	if err != nil {
		return exitError{exitConfig, fmt.Errorf("%q is not a session's id; %w", o.args[0], err)}
	}
	if err := o.ensemble.Kill(ctx, id); err != nil {
		return fmt.Errorf("session %s: %w", control.FormatID(id), err)
	}
	return o.print(map[string]string{"killed": control.FormatID(id)}, "Session "+control.FormatID(id)+" has ended.")
}
