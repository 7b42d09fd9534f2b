package dev

import (
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/tools/probe"
)

const (
	pollInterval = 200 * time.Millisecond
	// stopGrace is how long a server may take to stop before it is killed.
	stopGrace = 10 * time.Second
)

// A role is the mode that a server reports in its answer to the four-letter word srvr, such
// as "leader", or else roleDown or roleNotServing.
type role string

const (
	roleDown       role = "down"
	roleNotServing role = "not serving"
)

func (r role) serving() bool { return r != roleDown && r != roleNotServing }

// A child is one run of one server of a dev ensemble.
type child struct {
	cmd      *exec.Cmd
	logFile  string
	logStart int64 // the offset in logFile at which this run's output begins
}

// startChild starts this program's own executable as the server m. The server is stopped
// when ctx ends.
func startChild(ctx context.Context, serveArgs []string, dir *ensembleDir, m quorum.Member) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(dir.logFile(m.ID), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}

	cmd := exec.CommandContext(ctx, self, append(slices.Clip(serveArgs), dir.configFile(m.ID))...)
	cmd.Stdout, cmd.Stderr = log, log
	// Give the server its own process group, so that Ctrl-C does not reach it. Otherwise the
	// server could exit before the supervisor has seen the signal, which would look like a
	// crash.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	tether, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	cmd.WaitDelay = stopGrace
	cmd.Cancel = func() error {
		// Resume the server first, because a paused server would not notice that its
		// standard input has closed.
		_ = cmd.Process.Signal(syscall.SIGCONT)
		return tether.Close()
	}
	return &child{cmd, log.Name(), logStart}, cmd.Start()
}

// fatalErrors returns up to ten lines from this run's log that say why the server exited:
// zooid's own final errors, panics and fatal runtime errors.
func (c *child) fatalErrors() []string {
	log, _ := os.ReadFile(c.logFile)
	log = log[min(c.logStart, int64(len(log))):]
	var lines []string
	for _, match := range regexp.MustCompile(`(?m)^(?:zooid: (.*)|((?:panic|fatal error): .*))$`).FindAllSubmatch(log, 10) {
		lines = append(lines, string(match[1])+string(match[2]))
	}
	return lines
}

// askRole asks a server for its role with srvr. It returns roleNotServing if the answer has
// no mode.
func askRole(ctx context.Context, addr string) role {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, _ := probe.Word(ctx, addr, "srvr", nil)
	if match := regexp.MustCompile(`\nMode: ([a-z-]+)\n`).FindStringSubmatch(reply); match != nil {
		return role(match[1])
	}
	return roleNotServing
}
