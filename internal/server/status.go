package server

import (
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/server/admin"
)

// processStats returns the stats that the server keeps outside the replica. It must be called in
// the event loop.
func (s *server) processStats() admin.ProcessStats {
	stats := s.stats
	stats.Fsync, stats.SlowFsyncs = s.disk.times, s.disk.slow
	s.refusalsMu.Lock()
	defer s.refusalsMu.Unlock()
	for i, count := range s.counts {
		stats.Closed = append(stats.Closed, admin.Count{Reason: refusal.Reason(i).String(), Count: count})
	}
	stats.Rejected = s.counts[refusal.MaxClientCnxns] + s.counts[refusal.MaxCnxns]
	return stats
}

// ready returns an error if the server is not ready for a reason that the replica cannot see: it
// is out of file descriptors, or cannot bind its own peer addresses.
func (s *server) ready() error {
	if s.files.waiting.Load() > 0 {
		return errNoDescriptor
	}
	return s.checkOwnAddresses()
}

// fail makes Run stop the server and return err. It must be called in the event loop.
func (s *server) fail(err error) {
	s.stats.Failures++
	select {
	case s.failed <- err:
	default: // An earlier failure is already stopping the server, and the event loop must not block.
	}
}
