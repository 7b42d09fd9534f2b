// Package admin shows a server to its operators, in the forms that tools expect
// from Apache: four-letter words, the AdminServer's commands and Prometheus metrics.
//
// It reads the replica in short turns of the loop, and does all else outside.
package admin

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/server/audit"
)

// Options give a Monitor its server.
type Options struct {
	Config  *config.Config
	Replica *replica.Replica
	// Turn runs a function as a turn of the replica's loop, unless the server has ended.
	Turn func(func())
	// Shell and ShellReady are called in a turn. An error of ShellReady makes the server not ready.
	Shell      func() Shell
	ShellReady func() error
	FreeSpace  func() (int64, error)
	// Started is the zero of the replica's clock.
	Started time.Time
	Log     *slog.Logger
	Audit   *audit.Log // may be nil
	// LogLinesLost may be nil.
	LogLinesLost func() int64
}

// Shell holds the figures that are kept outside the replica.
type Shell struct {
	Fsync, Load metrics.Distribution
	// Rejected counts the connections over a limit, and Failures the errors that end the process.
	Rejected, Failures int64
	SlowFsyncs         int64
	// Closed has an entry for every reason to turn a connection away.
	Closed []Count
}

// A Count is how often something happened for one reason.
type Count struct {
	Reason string
	Count  int64
}

// A Monitor answers for one server. It is for any goroutine.
type Monitor struct {
	Options
	status    func() status
	traceMask atomic.Int64
	// listing is held while a long list is made and sent, so that one at a time takes memory.
	listing             sync.Mutex
	snapshots, restores gate
	denied              atomic.Int64
}

// New returns a Monitor.
func New(opts Options) *Monitor {
	const apacheTraceMask = 306
	m := &Monitor{Options: opts, snapshots: gate{busy: make(chan struct{}, 1)}, restores: gate{busy: make(chan struct{}, 1)}}
	m.status = m.readStatus
	m.traceMask.Store(apacheTraceMask)
	return m
}

// status is a server's state at one moment.
type status struct {
	replica.Status
	shell    Shell
	extremes tree.Extremes
	ready    bool
}

func (m *Monitor) readStatus() (s status) {
	m.Turn(func() {
		t, _ := m.Replica.Tree()
		s = status{Status: m.Replica.Status(), shell: m.Shell(), extremes: t.Extremes(), ready: m.ready() == nil}
	})
	return s
}

// mode is empty while the server is not serving.
func (s *status) mode() string {
	if s.ReadOnly {
		return "read-only"
	}
	return s.Zab.Mode
}

func (s *status) isLeader() bool { return s.mode() == "leader" }

// nodeCount counts the root twice, as Apache does, so that the members of a
// mixed ensemble show the same number.
func (s *status) nodeCount() int { return s.Tree.Nodes + 1 }

func (s *status) latency() *metrics.Summary {
	all := s.Clients.Reads.Summary
	all.Merge(s.Clients.Updates.Summary)
	return &all
}

func (m *Monitor) standalone() bool { return len(m.Config.Members) == 0 }

// member returns a server's present line, which is empty if it has been removed.
func (s *status) member(id int64) quorum.Member {
	member, _ := s.Zab.Membership.Find(id)
	return member
}

// unixMs converts a reading of the replica's clock.
func (m *Monitor) unixMs(at time.Duration) int64 { return m.Started.Add(at).UnixMilli() }
