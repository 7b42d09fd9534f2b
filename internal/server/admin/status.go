// Package admin reports a server's state to operators, in the forms that tools expect from
// Apache ZooKeeper: four-letter words, the AdminServer's HTTP commands, and Prometheus metrics.
// It also serves snapshot downloads and restores, and zooid's own routes for the operator's commands.
//
// It holds the replica's event loop only briefly, to read the state, and does all formatting and
// I/O outside that loop, so a slow reader does not hold up the server. The caller owns the
// listeners.
package admin

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/server/audit"
)

// Options connect a Monitor to the server that it reports on.
type Options struct {
	Config  *config.Config
	Replica *replica.Replica
	// Turn runs a function in the replica's single-threaded event loop. After the server has
	// stopped, it returns without running the function.
	Turn func(func())
	// ProcessStats returns the stats that the server process keeps outside the replica. It is
	// called in the event loop.
	ProcessStats func() ProcessStats
	// ProcessReady returns an error if the server is not ready for a reason that the replica cannot
	// see, such as a lack of file descriptors. It is called in the event loop.
	ProcessReady func() error
	// FreeSpace returns how many bytes of disk are free for the server's data.
	FreeSpace func() (int64, error)
	// Started is when the server started. The replica's clock counts from this time.
	Started time.Time
	Log     *slog.Logger
	Events  *Events
	Audit   *audit.Log // nil if there is no audit log
	// LogLinesLost returns how many lines the server's text log has dropped. It may be nil.
	LogLinesLost func() int64
	// Certificates returns the certificates that the server presents now. It may be nil.
	Certificates func() []Certificate
}

// ProcessStats holds the stats that the server process keeps outside the replica.
type ProcessStats struct {
	// Fsync holds the durations of the disk jobs that client writes wait for, such as fsyncs of the
	// txn log.
	Fsync metrics.Distribution
	// Load holds the time that loading the data directory took at startup.
	Load metrics.Distribution
	// Serial is the time for which the event loop has been held. That includes every exclusive
	// hold of the tree's lock, and the wait for it.
	Serial time.Duration
	// Rejected counts the connections refused because of a connection or file descriptor limit.
	Rejected int64
	// Failures counts the errors that end the process.
	Failures int64
	// SlowFsyncs counts those of the disk jobs timed in the field Fsync that took longer than
	// fsync.warningthresholdms.
	SlowFsyncs int64
	// Closed counts the connections that the server refused or closed, with one entry for every
	// refusal.Reason.
	Closed []Count
}

// A Count is how often something happened for one reason.
type Count struct {
	Reason string
	Count  int64
}

// A Monitor answers operators' requests about one server. Its methods are safe to call from any goroutine.
type Monitor struct {
	Options
	// These return the server's current state, and a description of each connection. Tests replace them.
	status  func() status
	clients func() []*conn.Client
	// traceMask is only stored and reported, for compatibility with Apache. It has no effect.
	traceMask atomic.Int64
	// listing is held while a list of watches or sessions is built and sent, so that only one
	// such list is in memory at a time.
	listing sync.Mutex
	// describing is held while an answer is built whose size depends on the number of connections,
	// watches or nodes. So a flood of such commands takes at most one core.
	describing sync.Mutex
	// reading is held around readStatus, so that only one command at a time queues for the event loop.
	reading             sync.Mutex
	snapshots, restores transferLimiter
	history             figureHistory
	// These count the samples for zooid top, and the streams of txns, that are running.
	tops, streams atomic.Int32
	// denied counts the requests that failed authentication or authorization.
	denied atomic.Int64
}

// New returns a Monitor for the server that opts describes.
func New(opts Options) *Monitor {
	const apacheTraceMask = 306
	m := &Monitor{Options: opts, snapshots: transferLimiter{busy: make(chan struct{}, 1)}, restores: transferLimiter{busy: make(chan struct{}, 1)}}
	m.status, m.clients = m.readStatus, m.readClients
	m.traceMask.Store(apacheTraceMask)
	m.history.last.at = opts.Started
	return m
}

// status is a server's state at one moment.
type status struct {
	replica.Status
	process  ProcessStats
	extremes tree.Extremes
	ready    bool
}

func (m *Monitor) readStatus() (s status) {
	m.reading.Lock()
	defer m.reading.Unlock()
	m.Turn(func() {
		t, _ := m.Replica.Tree()
		s = status{Status: m.Replica.Status(), process: m.ProcessStats(), extremes: t.Extremes(), ready: m.ready() == nil}
	})
	return s
}

func (m *Monitor) readClients() (clients []*conn.Client) {
	var conns []*conn.Conn
	m.Turn(func() { conns = slices.Clone(m.Replica.Hub().Conns()) })
	for _, c := range conns {
		clients = append(clients, new(c.Describe()))
	}
	return clients
}

// mode returns the server's role, such as "leader" or "read-only", or "" while it is not serving.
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

// member returns the entry of server id in the current membership, or the zero Member if that
// server has been removed.
func (s *status) member(id int64) quorum.Member {
	member, _ := s.Zab.Membership.Find(id)
	return member
}

// unixMs converts a time on the replica's clock to Unix milliseconds.
func (m *Monitor) unixMs(at time.Duration) int64 { return m.Started.Add(at).UnixMilli() }
