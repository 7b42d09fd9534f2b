// Package guard runs a command, and kills it when a context ends or when the calling process
// ends. The calling process is known here as the supervisor.
//
// The command runs in a new process group, led by a watchdog process. The supervisor writes
// to the watchdog's standard input at regular intervals. If the supervisor dies or freezes,
// the watchdog kills the whole group. The caller provides the watchdog's executable.
package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrStopped means that the command was stopped early or never started, because the context
// ended or the watchdog process killed it.
var ErrStopped = errors.New("the command was stopped")

// Options say how a command is stopped.
type Options struct {
	// Watchdog is a command, not yet started, whose process calls Watch(Silence).
	Watchdog *exec.Cmd
	// Silence is how long the watchdog process waits to hear from the process that called
	// Run, before it kills the command's process group.
	Silence time.Duration
	// Grace is the time from SIGTERM to SIGKILL once the context has ended.
	Grace time.Duration
}

// Run runs cmd and returns its exit code, or 128 plus the number of the signal that ended
// it. It forwards SIGINT, SIGTERM, SIGHUP and SIGQUIT to the command's process group. Before
// it returns, it kills every process that is left in that group.
func Run(ctx context.Context, cmd *exec.Cmd, opts Options) (int, error) {
	signals := make(chan os.Signal, 4)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)

	keepalive, report, err := startWatchdog(opts.Watchdog)
	if err != nil {
		return 0, fmt.Errorf("start the watchdog: %w", err)
	}
	// The group's id is the watchdog's pid. The watchdog is reaped last, so the id cannot be
	// reused while Run is still sending signals to the group.
	group := opts.Watchdog.Process.Pid
	send := func(s syscall.Signal) { _ = syscall.Kill(-group, s) } // fails if the group has ended
	defer func() {
		send(syscall.SIGKILL)
		_ = opts.Watchdog.Wait() // always fails, because the watchdog was killed
	}()
	if ctx.Err() != nil {
		return 0, ErrStopped
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	defer dieWithParent(cmd.SysProcAttr)()
	defer lendTerminal(cmd.SysProcAttr)()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	beat := time.NewTicker(opts.Silence / 8)
	defer beat.Stop()
	var late <-chan time.Time
	for lost := ctx.Done(); ; {
		select {
		case <-beat.C:
			_, _ = keepalive.Write([]byte{0}) // fails if the watchdog has just killed the group
		case s := <-signals:
			send(s.(syscall.Signal))
		case <-lost:
			send(syscall.SIGTERM)
			lost, late = nil, time.After(opts.Grace)
		case <-late:
			send(syscall.SIGKILL)
			_ = cmd.Process.Kill() // in case the command has left the process group
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 0, err
			}
			status := cmd.ProcessState.Sys().(syscall.WaitStatus)
			send(syscall.SIGKILL)
			if fired, _ := report.Read(make([]byte, 1)); ctx.Err() != nil || fired > 0 {
				return 0, ErrStopped
			}
			if status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return status.ExitStatus(), nil
		}
	}
}

func startWatchdog(cmd *exec.Cmd) (keepalive io.Writer, report io.Reader, err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if keepalive, err = cmd.StdinPipe(); err != nil {
		return nil, nil, err
	}
	ready, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, nil, err
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return nil, nil, errors.Join(err, cmd.Wait())
	}
	return keepalive, ready, nil
}

// lendTerminal sets attr so that the command's group becomes the terminal's foreground group
// and can read from the terminal. It changes attr only if standard input is a terminal on
// which this process is in the foreground. Call takeBack after the command has ended.
func lendTerminal(attr *syscall.SysProcAttr) (takeBack func()) {
	own := syscall.Getpgrp()
	if foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP); err != nil || foreground != own {
		return func() {}
	}
	attr.Foreground, attr.Ctty = true, syscall.Stdin
	// Ignore Ctrl-Z, and let the command inherit that. A suspended command would remain the
	// foreground group and block the terminal.
	signal.Ignore(syscall.SIGTSTP)
	return func() {
		signal.Ignore(syscall.SIGTTOU)
		_ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCSPGRP, own) // fails if the terminal is gone
	}
}

// Watch is the body of the watchdog process. It kills its own process group when its
// standard input ends, or has been silent for the given time. It writes one byte to standard
// output when it is ready, and another just before it kills the group.
func Watch(silence time.Duration) error {
	if syscall.Getpgrp() != os.Getpid() {
		return errors.New("a watchdog must lead its process group")
	}
	// Ignore all signals. Signals for the command go to the whole process group, which
	// includes this watchdog.
	signal.Ignore()
	kill := func() {
		_, _ = os.Stdout.Write([]byte{1}) // fails if the process that called Run is dead
		_ = syscall.Kill(0, syscall.SIGKILL)
	}
	timer := time.AfterFunc(silence, kill)
	_, err := os.Stdout.Write([]byte{0})
	for beats := make([]byte, 64); err == nil; timer.Reset(silence) {
		_, err = os.Stdin.Read(beats)
	}
	kill()
	return err
}
