// Package sim runs whole ensembles of the production replica, store included,
// with simulated networks, disks, clocks and clients, from one seed.
//
// Everything happens on the caller's goroutine, in simulated time. A checker holds
// every server and every reply to one history, and the first violation ends the run.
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
	// Voters get the ids from 1, and Observers those that follow. One voter with
	// no observer stands alone.
	Voters, Observers int
	// Plain lists the servers whose peers take them for Apache, and the other way
	// round, because their links lose zooid's mark.
	Plain []int64
	// Reconfig lets any client change the membership.
	Reconfig bool
	// LogDir, unless empty, is a separate directory for the logs.
	LogDir string
	// Configure, unless nil, adjusts a server's settings before each start.
	Configure func(*config.Config, *replica.Limits)
	// Trace, unless nil, gets the servers' logs and the faults.
	Trace io.Writer
}

// The settings of a simulated server, which are those of a real one in short.
const (
	TickTime     = 200 * time.Millisecond
	SilenceLimit = 300 * time.Millisecond
	// SessionTimeout is the least that the servers grant.
	SessionTimeout = 900 * time.Millisecond
)

// A Violation is a broken promise. Run and Until panic with it.
type Violation struct{ error }

// A World is an ensemble, its network and its clients.
type World struct {
	Servers []*Server
	Clients []*Client

	opts    Options
	rng     *rand.Rand
	now     time.Duration
	events  events
	serial  uint64
	pipes   []*pipe
	cut     map[route]bool
	lag     map[route]time.Duration
	members []quorum.Member
	// favourites has, during a duel, the candidate that each server is told has won.
	favourites map[int64]int64
	// monitor is nil unless this is a random run.
	monitor *monitor
	// held has the txns that a server has had in its log at a start.
	held map[txn.Zxid]bool
	// mayFork excuses a violation, and unchecked follows one that was excused.
	mayFork, unchecked bool
	ledger
}

// New starts every server. The caller must Close the World.
func New(opts Options) *World {
	w := &World{opts: opts, rng: rand.New(rand.NewPCG(opts.Seed, 0)), cut: map[route]bool{}, lag: map[route]time.Duration{}}
	w.ledger = newLedger(w)
	for id := int64(1); id <= int64(opts.Voters+opts.Observers); id++ {
		w.Servers = append(w.Servers, &Server{ID: id, world: w, FS: memfs.New(), rate: 1})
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
		s.end(false)
		s.release()
	}
}

// Now returns the true time, which no server knows.
func (w *World) Now() time.Duration { return w.now }

// Run lets d pass.
func (w *World) Run(d time.Duration) { w.Until(d, func() bool { return false }) }

// Until runs until holds does, which it asks after every event, or limit has passed.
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

// Converged reports whether every running server serves the whole history.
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

func (w *World) after(d time.Duration, run func()) {
	w.serial++
	heap.Push(&w.events, &event{w.now + d, w.serial, run})
}

// about returns a time between least and most.
func (w *World) about(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rng.Int64N(int64(most-least)+1))
}

func (w *World) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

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
