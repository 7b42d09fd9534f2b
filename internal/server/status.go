package server

import (
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/server/admin"
)

// refusalReasons is the bounded set of labels for the connections that a server
// turns away, each with phrases of the explanations that it stands for. The first match wins.
var refusalReasons = [...]struct{ label, phrases string }{
	{"max_client_cnxns", "maxClientCnxns"},
	{"max_cnxns", "maxCnxns"},
	{"client_ahead", "has seen zxid"},
	{"read_only", "read-only"},
	{"tls", "TLS|tls:|certificate"},
	{"auth", "auth|Auth|SASL|Kerberos"},
	{"handshake", "handshake"},
	{"too_large", "jute.maxbuffer|more than"},
	{"slow_client", "does not read|stalled"},
	{"other", ""},
}

const (
	// overLimit is how many of the first reasons are a limit on connections.
	overLimit = 2
	// serverFull is the reason max_cnxns, which also stands for the limit on descriptors.
	serverFull = 1
)

func reasonOf(why string) int {
	return slices.IndexFunc(refusalReasons[:], func(r struct{ label, phrases string }) bool {
		return slices.ContainsFunc(strings.Split(r.phrases, "|"), func(phrase string) bool { return strings.Contains(why, phrase) })
	})
}

// figures is for the loop.
func (s *server) figures() admin.Shell {
	shell := s.shell
	shell.Fsync, shell.SlowFsyncs = s.disk.times, s.disk.slow
	s.refusalsMu.Lock()
	defer s.refusalsMu.Unlock()
	for i, count := range s.counts {
		shell.Closed = append(shell.Closed, admin.Count{Reason: refusalReasons[i].label, Count: count})
		if i < overLimit {
			shell.Rejected += count
		}
	}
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
