// Package dev runs the local ensemble behind "zooid dev": one child process for each
// server, and a web console that can kill, pause and restart them.
//
// It chooses the ports, writes each server's zoo.cfg and restarts a server that ends. The
// servers stop when this process ends, even if it is killed. The caller parses the flags,
// handles signals and turns errors into exit codes.
package dev

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// maxServers is the highest server id that ZooKeeper allows when TTL nodes are enabled.
const maxServers = 254

// Options describe the ensemble to run.
type Options struct {
	Shape
	// ServersGiven and ObserversGiven report whether the user chose those numbers. If the
	// user did not choose a number and Dir already holds an ensemble, Run uses that
	// ensemble's number.
	ServersGiven, ObserversGiven bool
	// Port is the client port of the first server. The others take the ports after it.
	Port int
	// Dir holds the servers' data. If it is empty, Run uses a temporary directory.
	Dir string
	// ServeArgs are the arguments that make this program run one server until its standard
	// input ends. The path of the server's zoo.cfg is appended to them.
	ServeArgs []string
	// Print shows one line to the user. It is never called concurrently.
	Print func(line string)
}

// An OptionsError means that the Options are out of range, or disagree with the ensemble
// that is already in Dir.
type OptionsError struct{ error }

// A DirError means that the ensemble's directory cannot be created, locked, read or written.
type DirError struct{ error }

// A StartError means that a server exited with an error before the ensemble was ever ready.
type StartError struct {
	ExitCode int
	error
}

// Run runs an ensemble and its console until ctx ends or the ensemble fails to start. It
// returns after every server has stopped.
func Run(ctx context.Context, opts Options) error {
	if err := opts.check(); err != nil {
		return OptionsError{err}
	}
	if opts.Dir == "" {
		temp, err := os.MkdirTemp("", "zooid-dev-")
		if err != nil {
			return DirError{err}
		}
		defer os.RemoveAll(temp)
		opts.Dir = temp
	}
	dir, err := openEnsembleDir(opts.Dir)
	if err != nil {
		return DirError{err}
	}
	defer dir.close()

	if kept := dir.previous; kept != nil {
		if !opts.ServersGiven {
			opts.Servers = kept.Servers
		}
		if !opts.ObserversGiven {
			opts.Observers = kept.Observers
		}
		// Refuse to resize an existing ensemble. New, empty voters could outvote the old
		// voters and discard their data.
		if opts.Shape != *kept {
			return OptionsError{fmt.Errorf("%s holds an ensemble made with --servers %d --observers %d; use those, or another --dir",
				opts.Dir, kept.Servers, kept.Observers)}
		}
		if err := opts.check(); err != nil {
			return OptionsError{err}
		}
	}
	page, err := listenForConsole(opts.Port)
	if err != nil {
		return err
	}
	defer page.Close()
	members, err := assignPorts(opts.Shape, opts.Port)
	if err != nil {
		return err
	}
	if err := dir.write(opts.Shape, members); err != nil {
		return DirError{err}
	}
	return supervise(ctx, opts, dir, members, page)
}

func (o Options) check() error {
	switch {
	case o.Servers < 1 || o.Observers < 0:
		return errors.New("--servers must be 1 or more, and --observers 0 or more")
	case o.Servers > maxServers-o.Observers:
		return fmt.Errorf("--servers and --observers must add up to %d or fewer", maxServers)
	case o.Port < 1 || o.Port > 65536-o.size():
		return fmt.Errorf("--port must be from 1 to %d, to leave a port for each server", 65536-o.size())
	}
	return nil
}

// StopWithGoRun watches the parent process if it is "go run", and runs the callback `stop`
// when that parent ends. This is needed because "go run" does not pass SIGTERM on to the
// program that it started. Other parents are not watched: a shell that used nohup, for
// example, is expected to end first.
func StopWithGoRun(ctx context.Context, stop func()) {
	if startedByGo() {
		go stopWithParent(ctx, stop)
	}
}

func stopWithParent(ctx context.Context, stop func()) {
	parent := os.Getppid()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for os.Getppid() == parent {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
	stop()
}
