package dev

import (
	"context"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/zooid/zooid/internal/console"
)

// listenForConsole takes any free port if the usual one is busy. Only the
// ensemble on the usual client ports tries that.
func listenForConsole(firstClientPort int) (net.Listener, error) {
	if firstClientPort == DefaultClientPort {
		if l, err := net.Listen("tcp", console.DefaultAddr); err == nil {
			return l, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// A handle is the console's hold on one server.
type handle struct {
	process *os.Process // nil between runs
	paused  bool
	// killed keeps the server down until restart gets an element, which also
	// cuts short the delay after any other end.
	killed  bool
	restart chan struct{}
}

// State is for the console.
func (s *supervisor) State(server int) console.ProcessState {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch h := s.handles[server]; {
	case h.process == nil || h.killed:
		return console.Stopped
	case h.paused:
		return console.Paused
	}
	return console.Running
}

// Do is for the console's buttons.
func (s *supervisor) Do(server int, action console.Action) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &s.handles[server]
	if action == console.Restart {
		h.askRestart()
		return nil
	}
	if h.process == nil {
		return fmt.Errorf("server %d is not running", server+1)
	}
	switch action {
	case console.Kill:
		h.killed = true
		return h.process.Kill()
	case console.Pause:
		h.paused = true
		s.printLocked("server %d (pid %d) is paused", server+1, h.process.Pid)
		return h.process.Signal(syscall.SIGSTOP)
	case console.Resume:
		h.paused = false
		s.printLocked("server %d (pid %d) is resumed", server+1, h.process.Pid)
		return h.process.Signal(syscall.SIGCONT)
	}
	return fmt.Errorf("%q is not an action", action)
}

func (h *handle) askRestart() {
	if len(h.restart) > 0 {
		return
	}
	h.restart <- struct{}{}
	if h.process != nil { // which may have ended just now
		_ = h.process.Signal(syscall.SIGTERM)
		_ = h.process.Signal(syscall.SIGCONT)
	}
}

// attach begins a run, which meets any request for a restart made so far.
func (s *supervisor) attach(id int64, process *os.Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handles[id-1] = handle{process: process, restart: make(chan struct{}, 1)}
}

// plan says what follows the end of a run.
func (h *handle) nextStep() string {
	switch {
	case len(h.restart) > 0:
		return "restarting it"
	case h.killed:
		return "restart it in the console"
	}
	return fmt.Sprint("restarting it in ", restartDelay)
}

// awaitRestart reports false if ctx ends first.
func (s *supervisor) awaitRestart(ctx context.Context, id int64) bool {
	s.mu.Lock()
	h := s.handles[id-1]
	s.mu.Unlock()
	var due <-chan time.Time
	if !h.killed {
		due = time.After(restartDelay)
	}
	select {
	case <-ctx.Done():
	case <-due:
	case <-h.restart:
	}
	return ctx.Err() == nil
}
