package server

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"path/filepath"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// This file is a dry run of the server's startup. It binds none of the configured ports and
// changes no file, so it is safe while a server is using the same ports and files.

// DryRunSetup loads the credentials, checks that the configured addresses belong to this
// machine, and checks that the audit log can be written. It returns every problem that would
// keep the server from starting or from voting.
func DryRunSetup(cfg *config.Config) (problems []error) {
	s := &server{cfg: cfg, log: slog.New(slog.DiscardHandler), host: Host{Listen: listenOnAnyPort}}
	credentials := s.loadCredentials()
	ports, binding := s.bind()
	if binding == nil {
		ports.close()
		binding = s.checkOwnAddresses()
	}
	defer s.closeMonitoring()
	for _, err := range []error{credentials, binding, s.bindHTTP(), rehearseAudit(cfg.Monitoring.AuditFile)} {
		if err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

// listenOnAnyPort listens on the host in the given address, but on a free port. That tests
// whether the host belongs to this machine without taking the configured port.
func listenOnAnyPort(network, address string) (net.Listener, error) {
	host, _, _ := net.SplitHostPort(address)
	listener, err := net.Listen(network, net.JoinHostPort(host, "0"))
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = fmt.Errorf("listen on %s: %w", address, failure.Err)
	}
	return listener, err
}

func rehearseAudit(path string) error {
	if path == "" {
		return nil
	}
	files := vfs.DryRun()
	f, err := files.OpenWrite(path)
	if err == nil {
		return f.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = files.MkdirAll(filepath.Dir(path))
	}
	if err != nil {
		return fmt.Errorf("cannot write the audit log: %w; give another path in zooid.auditFile", err)
	}
	return nil
}

// Loaded describes the state that a server would have after loading its data directory.
type Loaded struct {
	replica.Status
	// Empty means that there is no snapshot and no txn.
	Empty bool
}

// DryRunLoad loads the data directory without changing it, and returns the state that the
// server would start with. It returns an error if the server would not start, or would not vote.
func DryRunLoad(cfg *config.Config) (loaded Loaded, err error) {
	withoutPurge := *cfg
	withoutPurge.PurgeInterval = 0
	// Try three times, because a running server can make a load fail. That server may purge a
	// file during the load, or be between two writes that belong together.
	for range 3 {
		if loaded, err = rehearseLoad(&withoutPurge); err == nil {
			break
		}
	}
	return loaded, err
}

func rehearseLoad(cfg *config.Config) (Loaded, error) {
	r, err := replica.Open(cfg, replica.Env{FS: vfs.DryRun(), Log: slog.New(slog.DiscardHandler), Limits: replica.DefaultLimits()})
	if err != nil {
		return Loaded{}, err
	}
	status := r.Status()
	_, snapshot, err := r.Store().NewestSnapshot()
	return Loaded{status, snapshot == "" && status.Zxid == 0}, errors.Join(err, r.Obstacle(), r.Close())
}
