package dev

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/console"
	"github.com/zooid/zooid/internal/core/quorum"
)

const restartDelay = 5 * time.Second

// A supervisor keeps the servers of a dev ensemble running, and tells the user
// what becomes of them.
type supervisor struct {
	dir       *ensembleDir
	serveArgs []string

	mu        sync.Mutex // guards the fields below, and serializes printing
	printLine func(string)
	roles     []role   // indexed by server id - 1
	handles   []handle // indexed by server id - 1
	ready     bool     // whether all servers have ever been serving at the same time
}

// supervise runs the servers and the console until the context `parent` ends or the ensemble
// fails to start. It returns after every server has stopped.
func supervise(parent context.Context, opts Options, dir *ensembleDir, members []member, page net.Listener) error {
	s := &supervisor{dir: dir, serveArgs: opts.ServeArgs, printLine: opts.Print, roles: slices.Repeat([]role{roleDown}, len(members))}
	var addrs, pages []string
	for _, m := range members {
		addrs, pages = append(addrs, m.ClientAddr), append(pages, "http://"+m.adminAddr+"/commands")
		s.handles = append(s.handles, handle{restart: make(chan struct{}, 1)})
	}
	s.say("Connect string: %s", strings.Join(addrs, ","))
	s.say("Console:        http://%s/", page.Addr())
	s.say("Admin:          %s", strings.Join(pages, " "))
	s.say("Data and logs:  %s", dir.path)

	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	var keepers sync.WaitGroup
	for _, m := range members {
		keepers.Go(func() { fail(s.keepRunning(ctx, m.Member)) })
	}
	// Do not wait for the console to return. It closes its session while the servers are
	// stopping, and may have to wait for a timeout.
	go func() {
		if err := console.Serve(ctx, page, console.Options{Addrs: addrs, Admins: adminPorts(members), Write: true, Processes: s}); err != nil {
			s.say("The console has stopped: %v", err)
		}
	}()
	keepers.Wait()
	if parent.Err() == nil {
		return context.Cause(ctx)
	}
	s.say("Stopped.")
	return nil
}

// keepRunning starts one server, and restarts it each time it ends, until ctx ends.
func (s *supervisor) keepRunning(ctx context.Context, m quorum.Member) error {
	for verb := "started"; ; verb = "restarted" {
		c, err := startChild(ctx, s.serveArgs, s.dir, m)
		if err != nil {
			return fmt.Errorf("server %d cannot be started: %w", m.ID, err)
		}
		s.attach(m.ID, c.cmd.Process)
		pid := c.cmd.Process.Pid
		s.say("server %d (pid %d) %s on %s", m.ID, pid, verb, m.ClientAddr)

		running, ended := context.WithCancel(ctx)
		var poller sync.WaitGroup
		poller.Go(func() { s.followRole(running, m, pid) })
		err = c.cmd.Wait()
		ended()
		poller.Wait()
		if ctx.Err() != nil {
			return nil
		}
		if c.cmd.ProcessState == nil {
			return fmt.Errorf("server %d: %w", m.ID, err)
		}
		if err := s.reportEnd(m, c, c.cmd.ProcessState); err != nil {
			return err
		}
		if !s.awaitRestart(ctx, m.ID) {
			return nil
		}
	}
}

// reportEnd tells the user that a server has ended. If the server exited with an error
// before the ensemble was ever ready, reportEnd returns a StartError instead, because a
// restart would only fail again.
func (s *supervisor) reportEnd(m quorum.Member, c *child, end *os.ProcessState) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &s.handles[m.ID-1]
	s.roles[m.ID-1], h.process = roleDown, nil
	if code := end.ExitCode(); code > 0 && !s.ready {
		return StartError{code, fmt.Errorf("server %d failed to start (%v)\n%s", m.ID, end, strings.Join(c.fatalErrors(), "\n"))}
	}
	s.printLocked("server %d (pid %d) ended (%v); %s", m.ID, end.Pid(), end, h.nextStep())
	for _, line := range c.fatalErrors() {
		s.printLocked("  %s", line)
	}
	return nil
}

func (s *supervisor) followRole(ctx context.Context, m quorum.Member, pid int) {
	for {
		r := askRole(ctx, m.ClientAddr)
		if ctx.Err() != nil {
			return
		}
		// A dying server refuses connections just before its exit is reported. So wait
		// before announcing that a server is not serving. If the server exits during the
		// wait, ctx ends and nothing is announced.
		wait := pollInterval
		if r.serving() {
			s.setRole(m, pid, r)
		} else {
			wait /= 4
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if !r.serving() {
			s.setRole(m, pid, r)
		}
	}
}

func (s *supervisor) setRole(m quorum.Member, pid int, r role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.roles[m.ID-1]
	s.roles[m.ID-1] = r
	if r == old || !r.serving() && old == roleDown {
		return
	}
	s.printLocked("server %d (pid %d) is %s", m.ID, pid, r)
	if !s.ready && !slices.ContainsFunc(s.roles, func(r role) bool { return !r.serving() }) {
		s.ready = true
		s.printLocked("Ready. Ctrl-C stops all servers.")
	}
}

func (s *supervisor) say(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.printLocked(format, args...)
}

// printLocked prints one line for the user. The caller must hold s.mu.
func (s *supervisor) printLocked(format string, args ...any) {
	s.printLine(fmt.Sprintf(format, args...))
}
