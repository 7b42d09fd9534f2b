package dev

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/zooid/zooid/internal/console"
	"github.com/zooid/zooid/internal/tools/remote"
)

// listenForConsole opens the console's listener. An ensemble on the default client port
// tries the console's default address first. Otherwise, or if that address is busy, any free
// port is used.
func listenForConsole(firstClientPort int) (net.Listener, error) {
	if firstClientPort == DefaultClientPort {
		if l, err := net.Listen("tcp", console.DefaultAddr); err == nil {
			return l, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// adminPorts returns the members' admin ports, which need no credentials.
func adminPorts(members []member) (all []remote.Admin) {
	for _, m := range members {
		all = append(all, remote.Admin{URL: &url.URL{Scheme: "http", Host: m.adminAddr, Path: "/commands"}})
	}
	return all
}

// A handle is the state through which the console's buttons control one server's process.
type handle struct {
	process *os.Process // nil between runs
	paused  bool
	// killed means that the server was killed from the console. It then stays down until the
	// user restarts it.
	killed bool
	// restart holds a pending request to restart the server. If the server is waiting out
	// restartDelay, the request ends that wait.
	restart chan struct{}
}

// State reports whether the server with this index is running, paused or stopped. It
// implements console.Processes.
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

// Do kills, pauses, resumes or restarts the server with this index. It implements
// console.Processes.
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
	// The signals fail harmlessly if the process has just ended.
	if h.process != nil {
		_ = h.process.Signal(syscall.SIGTERM)
		_ = h.process.Signal(syscall.SIGCONT)
	}
}

// attach records the new process of a server. It discards any pending restart request, which
// this start has satisfied.
func (s *supervisor) attach(id int64, process *os.Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handles[id-1] = handle{process: process, restart: make(chan struct{}, 1)}
}

// nextStep returns the text that tells the user what will happen to a server that has just
// ended.
func (h *handle) nextStep() string {
	switch {
	case len(h.restart) > 0:
		return "restarting it"
	case h.killed:
		return "restart it in the console"
	}
	return fmt.Sprint("restarting it in ", restartDelay)
}

// awaitRestart waits until a server that has ended should be started again. It returns false
// if ctx ends first.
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
