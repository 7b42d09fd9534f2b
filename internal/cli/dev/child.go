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

// A role is what srvr calls a server's mode, or one of these.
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
	logStart int64 // where this run's part of the log begins
}

// startChild runs this same program as a server, until ctx ends.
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
	// Outside the terminal's process group, a server does not die of Ctrl-C
	// before dev knows that it is meant to.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	tether, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	cmd.WaitDelay = stopGrace
	cmd.Cancel = func() error {
		_ = cmd.Process.Signal(syscall.SIGCONT) // a paused server would not see its tether close
		return tether.Close()
	}
	return &child{cmd, log.Name(), logStart}, cmd.Start()
}

// fatalErrors returns the errors with which this run of the server ended.
func (c *child) fatalErrors() []string {
	log, _ := os.ReadFile(c.logFile)
	log = log[min(c.logStart, int64(len(log))):]
	var lines []string
	for _, match := range regexp.MustCompile(`(?m)^(?:zooid: (.*)|((?:panic|fatal error): .*))$`).FindAllSubmatch(log, 10) {
		lines = append(lines, string(match[1])+string(match[2]))
	}
	return lines
}

// askRole sends srvr to a server.
func askRole(ctx context.Context, addr string) role {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, _ := probe.Word(ctx, addr, "srvr", nil)
	if match := regexp.MustCompile(`\nMode: ([a-z-]+)\n`).FindStringSubmatch(reply); match != nil {
		return role(match[1])
	}
	return roleNotServing
}
