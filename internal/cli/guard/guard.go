// Package guard runs a command that must not outlive a context, or its supervisor.
//
// The command gets a process group of its own, whose first member is a watchdog.
// The supervisor keeps writing to the watchdog's pipe. If it dies or freezes, the
// watchdog kills the group.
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

// ErrStopped means that the command was not let run to its end.
var ErrStopped = errors.New("the command was stopped")

// Options say how a command is stopped.
type Options struct {
	// Watchdog is a process that calls Watch with Silence.
	Watchdog *exec.Cmd
	Silence  time.Duration
	// Grace is the time from SIGTERM to SIGKILL once the context has ended.
	Grace time.Duration
}

// Run returns cmd's exit code, or 128 plus the signal that ended it. It passes on
// the signals that would end this process. No process of the group survives it.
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
	// The watchdog is reaped last, so that the group's id cannot have been reused.
	group := opts.Watchdog.Process.Pid
	send := func(s syscall.Signal) { _ = syscall.Kill(-group, s) } // they may all have ended
	defer func() {
		send(syscall.SIGKILL)
		_ = opts.Watchdog.Wait() // it was killed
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
			_, _ = keepalive.Write([]byte{0}) // the watchdog may just have struck
		case s := <-signals:
			send(s.(syscall.Signal))
		case <-lost:
			send(syscall.SIGTERM)
			lost, late = nil, time.After(opts.Grace)
		case <-late:
			send(syscall.SIGKILL)
			_ = cmd.Process.Kill() // in case it has left the group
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

// lendTerminal lets the command read the terminal that is this process's input.
func lendTerminal(attr *syscall.SysProcAttr) (takeBack func()) {
	own := syscall.Getpgrp()
	if foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP); err != nil || foreground != own {
		return func() {}
	}
	attr.Foreground, attr.Ctty = true, syscall.Stdin
	// The command inherits this. Were it suspended, it would keep the terminal.
	signal.Ignore(syscall.SIGTSTP)
	return func() {
		signal.Ignore(syscall.SIGTTOU)
		_ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCSPGRP, own) // the terminal may be gone
	}
}

// Watch is the watchdog. When its input ends or falls silent, it kills its own
// process group. It writes one byte when it is ready, and one before it strikes.
func Watch(silence time.Duration) error {
	if syscall.Getpgrp() != os.Getpid() {
		return errors.New("a watchdog must lead its process group")
	}
	signal.Ignore() // what is meant for the command reaches the whole group
	kill := func() {
		_, _ = os.Stdout.Write([]byte{1}) // the supervisor may be dead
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
