// Package sim is a deterministic simulator. It runs whole ensembles of the production replica
// and store on simulated networks, disks and clocks, with simulated clients.
//
// Everything happens on the caller's goroutine, in simulated time, and every random choice
// comes from one seed. So a seed always gives the same run, as long as the source is the same.
// A checker compares every tree that is served and every reply with a single history, and the
// first violation ends the run.
//
// The function Random picks the ensemble, the load and the faults from a seed. To run a
// particular scenario, call New to make a World, inject the faults yourself, and recover any
// panic with a Violation.
package sim

import (
	"container/heap"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

// Options describe a World.
type Options struct {
	Seed uint64
	// Voters and Observers are the numbers of servers of each kind. Ids start at 1, and the
	// voters come first. One voter with no observer runs as a standalone server.
	Voters, Observers int
	// AsApache lists the servers that play the part of Apache ZooKeeper. They run zooid's code,
	// but the network erases the feature flags by which zooid servers recognize each other. So
	// both ends of their connections treat the other end as an Apache server.
	AsApache []int64
	// Reconfig lets any client change the membership.
	Reconfig bool
	// LogDir, unless empty, is a separate directory for the txn logs.
	LogDir string
	// Configure, unless nil, adjusts a server's settings before each start.
	Configure func(*config.Config, *replica.Limits)
	// Trace, unless nil, receives the servers' log lines and a line for each fault.
	Trace io.Writer

	// keeper says whether the clients of a random run speak Keeper's dialect, and who serves it.
	keeper keeperUse
}

// These are the timeouts of a simulated server. They are shorter than those of a real server,
// so that each can expire many times in a few simulated seconds.
const (
	TickTime     = 200 * time.Millisecond
	SilenceLimit = 300 * time.Millisecond
	// SessionTimeout is the shortest session timeout that the servers grant.
	SessionTimeout = 900 * time.Millisecond
)

// A Violation says which guarantee the checker found broken. The methods Run and Until panic
// with a Violation when a check fails.
type Violation struct{ error }

// A World is an ensemble, its network and its clients.
type World struct {
	Servers []*Server
	Clients []*Client

	opts   Options
	rng    *rand.Rand
	now    time.Duration
	events events
	// serial counts the events scheduled so far. Events that are due at the same time run in the
	// order in which they were scheduled.
	serial uint64
	pipes  []*pipe
	// The set `cut` holds each direction between two machines in which nothing is delivered at
	// present.
	cut map[route]bool
	// lag maps a direction between two machines to the upper bound on the random extra delay of
	// each delivery on it.
	lag map[route]time.Duration
	// members is the initial membership. It is empty for a standalone server.
	members []quorum.Member
	// forgedWinners lists the servers that get forged votes. It maps the id of each such server
	// to the id of the candidate that those votes declare the winner. A server with no entry
	// gets real votes.
	forgedWinners map[int64]int64
	// monitor checks the packets between servers. It is nil unless the function Random made this
	// World.
	monitor *monitor
	// uncommittedAtStart has each txn that was in a server's log when that server started, and
	// had not committed by then. checkKept looks for these txns at the end.
	uncommittedAtStart map[txn.Zxid]bool
	// mayFork means that a disk has been replaced by an older copy, which can fork the history
	// through no fault of the servers. A failed check then panics with a value of the type
	// `forked`, and does not fail the run.
	mayFork bool
	// unchecked means that the servers may have more than one history, so their txns, trees and
	// packets are not checked.
	unchecked bool
	ledger
}

// New makes a World and starts every server in it. The caller must Close the World.
func New(opts Options) *World {
	w := &World{opts: opts, rng: rand.New(rand.NewPCG(opts.Seed, 0)), cut: map[route]bool{}, lag: map[route]time.Duration{}}
	w.ledger = newLedger(w)
	for id := int64(1); id <= int64(opts.Voters+opts.Observers); id++ {
		w.Servers = append(w.Servers, &Server{ID: id, world: w, FS: memfs.New(), clockRate: 1})
		if opts.Voters+opts.Observers > 1 {
			w.members = append(w.members, w.Servers[id-1].Line(id > int64(opts.Voters)))
		}
	}
	for _, s := range w.Servers {
		s.Start()
	}
	return w
}

// Close frees the servers' memory.
func (w *World) Close() {
	for _, s := range w.Servers {
		s.terminate(false)
		s.freeDead()
	}
}

// Now returns the simulated time since the World was made. The servers' own clocks may differ
// from it.
func (w *World) Now() time.Duration { return w.now }

// Run advances the simulation by d.
func (w *World) Run(d time.Duration) { w.Until(d, func() bool { return false }) }

// Until advances the simulation until the function `holds` returns true, and reports whether
// that happened within the time limit. It calls `holds` at the start and after every event.
func (w *World) Until(limit time.Duration, holds func() bool) bool {
	end := w.now + limit
	for !holds() {
		if len(w.events) == 0 || w.events[0].at > end {
			w.now = end
			return false
		}
		e := heap.Pop(&w.events).(*event)
		w.now = e.at
		e.run()
	}
	return true
}

// Leader returns the server that serves as leader in the highest epoch, or nil.
func (w *World) Leader() *Server {
	var found *Server
	var newest int64
	for _, s := range w.Servers {
		status := s.Status()
		if mode := status.Zab.Mode; (mode == "leader" || mode == "standalone") && int64(status.Zxid) >= newest {
			found, newest = s, int64(status.Zxid)
		}
	}
	return found
}

// Converged reports whether every running server is serving clients, and has applied every
// committed txn.
func (w *World) Converged() bool {
	for _, s := range w.Servers {
		if s.process == nil {
			continue
		}
		if t, serving := s.process.replica.Tree(); !serving || t.Zxid() != w.Tip() {
			return false
		}
	}
	return true
}

// after calls the function `run` once the simulated time has advanced by d. It returns at
// once.
func (w *World) after(d time.Duration, run func()) {
	w.serial++
	heap.Push(&w.events, &event{w.now + d, w.serial, run})
}

// between returns a random duration in the closed range [least, most].
func (w *World) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rng.Int64N(int64(most-least)+1))
}

func (w *World) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

// violate reports a broken guarantee by panicking, so it does not return.
func (w *World) violate(format string, args ...any) {
	if w.mayFork {
		w.trace(format, args...)
		panic(forked{})
	}
	panic(Violation{fmt.Errorf("at %v: "+format, append([]any{w.now}, args...)...)})
}

func (w *World) trace(format string, args ...any) {
	if w.opts.Trace != nil {
		fmt.Fprintf(w.opts.Trace, "%v "+format+"\n", append([]any{w.now}, args...)...)
	}
}

func (w *World) logger(id int64) *slog.Logger {
	if w.opts.Trace == nil {
		return slog.New(slog.DiscardHandler)
	}
	simulatedTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			a.Value = slog.DurationValue(w.now)
		}
		return a
	}
	return slog.New(slog.NewTextHandler(w.opts.Trace, &slog.HandlerOptions{ReplaceAttr: simulatedTime})).With("s", id)
}

type event struct {
	at     time.Duration
	serial uint64
	run    func()
}

// events is a heap, with the earliest event first.
type events []*event

func (q events) Len() int      { return len(q) }
func (q events) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *events) Push(e any)   { *q = append(*q, e.(*event)) }

func (q events) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].serial < q[j].serial
}

func (q *events) Pop() any {
	e := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return e
}
