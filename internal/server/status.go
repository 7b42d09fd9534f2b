package server

import (
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/server/admin"
)

// figures is for the loop.
func (s *server) figures() admin.Shell {
	shell := s.shell
	shell.Fsync, shell.SlowFsyncs = s.disk.times, s.disk.slow
	s.refusalsMu.Lock()
	defer s.refusalsMu.Unlock()
	for i, count := range s.counts {
		shell.Closed = append(shell.Closed, admin.Count{Reason: refusal.Reason(i).String(), Count: count})
	}
	shell.Rejected = s.counts[refusal.MaxClientCnxns] + s.counts[refusal.MaxCnxns]
	return shell
}

// ready returns the reasons not to be ready that the replica cannot see.
func (s *server) ready() error {
	if s.files.waiting.Load() > 0 {
		return errNoDescriptor
	}
	return s.checkIdentity()
}

// fail is for the loop.
func (s *server) fail(err error) {
	s.shell.Failures++
	s.failed <- err
}
