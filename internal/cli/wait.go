package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
)

// lastReadLimit is how long after --timeout the servers may take to answer a last read. Only
// that answer tells a node that has not changed from servers that have gone silent.
const lastReadLimit = 3 * time.Second

// A condition is what zooid wait waits for.
type condition struct {
	gone  bool
	value *string // nil if any value will do
}

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait PATH", Short: "Wait until a node exists, is gone or has a value", Args: cobra.ExactArgs(1),
		Long: `Wait until a node exists, is gone or has a value. The wait goes on through lost connections
and expired sessions. With --connect-timeout 0, it also waits for servers that are down.

Exit codes: 0 the condition was met, 11 it was not met at the timeout, 8 could not ask.`,
		Example: "  zooid wait /app/state --value ready --timeout 5m\n  zooid wait /app/maintenance --gone",
	}
	var want condition
	cmd.Flags().BoolVar(&want.gone, "gone", false, "wait until the node does not exist")
	cmd.Flags().Func("value", "wait until the node's value is exactly this `text`", func(text string) error {
		want.value = &text
		return nil
	})
	timeout := cmd.Flags().Duration("timeout", 0, "exit with 11 if the condition is not met after so long; 0 is never")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		switch {
		case want.gone && want.value != nil:
			return exitError{exitConfig, errors.New("--gone does not go with --value")}
		case *timeout < 0:
			return exitError{exitConfig, errors.New("--timeout must not be negative")}
		}
		var late <-chan time.Time
		if *timeout > 0 {
			late = time.After(*timeout)
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, time.Now().Add(*timeout).Add(lastReadLimit))
			defer cancel()
		}
		err := j.connect(ctx, func(ctx context.Context) error { return want.await(ctx, j.c, j.path(), late) })
		if err == nil {
			return j.print(nodeJSON{Path: j.path()})
		}
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) || exitCode(err) == exitUnreachable {
			return exitError{exitUnreachable, fmt.Errorf("could not ask about %q: %w", j.path(), err)}
		}
		return err
	})
}

// await returns nil once the condition has been met. After the channel `late` has fired, it
// reads the node once more, and reports what it found.
func (want condition) await(ctx context.Context, c *client.Client, node string, late <-chan time.Time) error {
	for last := false; ; {
		// Cancelling the context removes the watch that this round has set.
		round, endRound := context.WithCancel(ctx)
		unmet, events, err := want.read(round, c, node)
		var again <-chan time.Time
		switch {
		case errors.Is(err, client.ErrConnectionLost), errors.Is(err, client.ErrSessionExpired), errors.Is(err, client.ErrOverloaded):
			again = time.After(100 * time.Millisecond)
		case err != nil || unmet == "":
			endRound()
			return err
		case last:
			endRound()
			return exitError{exitTimedOut, fmt.Errorf("timed out: %q %s", node, unmet)}
		}
		var event client.Event
		select {
		case event = <-events:
		case <-late:
			last = true
		case <-again:
		case <-ctx.Done():
		}
		endRound()
		// The event itself proves these conditions, even if the next read would come too late.
		if event.Type == client.Deleted && want.gone || event.Type == client.Created && !want.gone && want.value == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// read returns how the node falls short of the condition, or "" if it meets the condition. It
// also sets a watch for the node's next change.
func (want condition) read(ctx context.Context, c *client.Client, node string) (unmet string, _ <-chan client.Event, _ error) {
	// A server that lags could otherwise call a node gone that the script has just created.
	if c.Status().State != client.ConnectedReadOnly {
		if err := c.Sync(ctx); err != nil {
			return "", nil, err
		}
	}
	exists, _, watcher, err := c.ExistsAndWatch(ctx, node)
	if err != nil {
		return "", nil, err
	}
	events := make(chan client.Event, 1)
	go func() {
		defer watcher.Close()
		if event, err := watcher.Next(ctx); err == nil {
			events <- event
		}
	}()
	var data []byte
	if exists && want.value != nil {
		if data, _, err = c.Get(ctx, node); errors.Is(err, client.ErrNoNode) {
			exists, err = false, nil
		}
	}
	switch {
	case err != nil:
		return "", nil, err
	case exists && want.gone:
		unmet = "still exists"
	case !exists && !want.gone:
		unmet = "does not exist"
	case want.value != nil && string(data) != *want.value:
		unmet = fmt.Sprintf("has another value, of %d bytes", len(data))
	}
	return unmet, events, nil
}
