package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/cli/guard"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/recipes"
)

// If the user's command cannot be run, zooid lock exits with the code that a POSIX shell
// would use.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func lockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "lock PATH -- COMMAND [ARG...]", Short: "Run a command while holding a lock",
		Long: `Run a command while holding a lock, and return its exit code. ZOOID_LOCK_TOKEN holds the
fencing token, a number that is larger for each later holder.

If the lock may be lost, the command's process group is killed before another can
get the lock, and the exit code is 10. The group also ends when the command or zooid does.

For a cron job that starts on several machines, give --try and --min-hold. A machine whose
clock is behind then finds the lock held, though the job has already ended elsewhere.`,
		Example: "  zooid lock /locks/backup --try -- ./backup.sh\n  zooid lock /locks/report --try --min-hold 1m -- ./report.sh",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("write zooid lock PATH -- COMMAND")
			}
			return nil
		},
	}
	try := cmd.Flags().Bool("try", false, "exit with 6 if the lock is held")
	wait := cmd.Flags().Duration("timeout", 0, "exit with 6 if the lock is still held after so long; 0 is never")
	formerName(cmd, "wait", "timeout")
	minHold := cmd.Flags().Duration("min-hold", 0, "keep the lock for at least so long, even if the command ends sooner")
	return unconnectedCommand(cmd, func(ctx context.Context, j *job) error {
		if *minHold < 0 {
			return exitError{exitConfig, errors.New("--min-hold must not be negative")}
		}
		if _, err := exec.LookPath(j.args[1]); errors.Is(err, fs.ErrPermission) {
			return exitError{exitCannotRun, err}
		} else if err != nil {
			return exitError{exitNotFound, err}
		}
		label := processLabel()
		signalled, stop := untilSignal(ctx)
		defer stop()
		return j.connect(signalled, func(ctx context.Context) error {
			lock := recipes.NewLock(j.c, j.path()).WithLabel(label)
			hold, err := acquire(ctx, lock, *try, *wait)
			if errors.Is(err, recipes.ErrHeld) {
				return fmt.Errorf("lock %q: %w: %s", j.path(), recipes.ErrHeld, describeHolder(ctx, lock))
			} else if err != nil {
				return fmt.Errorf("lock: %w", err)
			}
			heldLongEnough := time.After(*minHold)
			defer func() {
				ctx, cancel := context.WithTimeout(context.Background(), time.Second)
				defer cancel()
				// An error can be ignored, because closing the session releases the lock
				// too.
				_ = hold.Release(ctx)
			}()
			code, err := j.runHolding(hold)
			if err != nil {
				return err
			}
			if *minHold > 0 {
				select {
				case <-heldLongEnough:
				case <-signalled.Done():
				case <-hold.Context().Done():
					warn(fmt.Sprintf("the command has ended, but the lock %q may be lost before --min-hold has passed", j.path()))
				}
			}
			return exitWith(code)
		})
	})
}

// processLabel returns the value of this process's node, which tells others who holds the lock.
func processLabel() string {
	host, err := os.Hostname()
	if err != nil {
		host = "unknown"
	}
	return fmt.Sprintf("host %s, process %d, started %s", host, os.Getpid(), time.Now().UTC().Format(time.RFC3339))
}

func describeHolder(ctx context.Context, lock *recipes.Lock) string {
	ctx, cancel := context.WithTimeout(ctx, lastReadLimit)
	defer cancel()
	holder, held, err := lock.Holder(ctx)
	switch {
	case err != nil:
		return fmt.Sprintf("could not find out who: %v", err)
	case !held:
		return "it has been released since"
	}
	session := fmt.Sprintf("session %s, which asked for it at %s", control.FormatID(holder.Session), holder.Asked.UTC().Format(time.RFC3339))
	if holder.Label == "" {
		return session
	}
	// The label is another program's text, so it is quoted and cut short.
	return fmt.Sprintf("%.400q, in %s", holder.Label, session)
}

func acquire(ctx context.Context, lock *recipes.Lock, try bool, wait time.Duration) (*recipes.Hold, error) {
	if try {
		return lock.TryAcquire(ctx)
	}
	if wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, wait, recipes.ErrHeld)
		defer cancel()
	}
	hold, err := lock.Acquire(ctx)
	if err != nil && errors.Is(context.Cause(ctx), recipes.ErrHeld) && !errors.Is(err, client.ErrConnectionLost) {
		err = recipes.ErrHeld
	}
	return hold, err
}

// runHolding runs the user's command, and returns its exit code.
func (j *job) runHolding(hold *recipes.Hold) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	token := strconv.FormatInt(hold.Token(), 10)
	// The JSON goes to standard error, because standard output belongs to the user's
	// command.
	if j.asJSON {
		if err := json.NewEncoder(os.Stderr).Encode(map[string]string{"path": j.path(), "token": token}); err != nil {
			return 0, err
		}
	}
	command := exec.Command(j.args[1], j.args[2:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.Env = append(os.Environ(), "ZOOID_LOCK_TOKEN="+token)
	// The command must be dead before the session can expire. hold.Context() ends at least
	// 1/15 of the session timeout before then, so Grace, the time from SIGTERM to SIGKILL,
	// must be shorter than 1/15.
	//
	// If this process freezes, a watchdog process kills the command after Silence, which is
	// 1/3 of the timeout. That is soon enough, because a healthy session always has more
	// than 1/3 of its timeout left.
	timeout := j.c.Status().Timeout
	opts := guard.Options{Grace: timeout / 25, Silence: max(timeout/3, time.Millisecond)}
	opts.Watchdog = exec.Command(self, watchdogName, opts.Silence.String())
	switch code, err := guard.Run(hold.Context(), command, opts); {
	case errors.Is(err, guard.ErrStopped):
		return 0, exitError{exitLockLost, fmt.Errorf("the lock %q may be lost, so %w", j.path(), err)}
	case err != nil:
		return 0, exitError{exitCannotRun, err}
	default:
		return code, nil
	}
}

const watchdogName = "lock-watchdog"

// watchdogCommand returns the hidden command that zooid lock starts beside the user's
// command. This watchdog kills the user's command if zooid lock dies or freezes.
func watchdogCommand() *cobra.Command {
	return &cobra.Command{Use: watchdogName + " SILENCE", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		silence, err := time.ParseDuration(args[0])
		if err != nil {
			return err
		}
		return guard.Watch(silence)
	}}
}
