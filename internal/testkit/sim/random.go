package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// stormLength is how long a random run keeps injecting faults, in simulated time.
const stormLength = 5 * time.Second

// A Summary says how much a random run did.
type Summary struct {
	Txns, Answered, Faults, Reconfigs, Accidents, Forks int
	// Subtrees counts the recursive removes that have deleted more than one node.
	Subtrees int
	// Digest is the digest of the first server's tree after the recovery, or 0 if the history
	// forked before then. It helps to show that two runs of a seed were the same.
	Digest uint64
}

// Random makes one random run. The seed picks an ensemble, a client load and a series of
// faults. After the faults, the ensemble is healed and must recover. The error is the first
// violation or panic. If the writer `trace` is not nil, it receives the servers' logs and a
// line for each fault.
func Random(seed uint64, trace io.Writer) (summary Summary, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case Violation:
			err = r
		default:
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	w := New(randomOptions(seed, trace))
	s := &storm{World: w, end: stormLength}
	s.accidentsAllowed, s.rollbackAllowed = !w.opts.Reconfig && len(w.members) > 0 && !w.oneIn(4), w.oneIn(2)
	w.monitor, w.uncommittedAtStart = &monitor{world: w, leaders: map[int64]*process{}, promises: map[[2]int64]int64{}}, map[txn.Zxid]bool{}
	if !s.surviveFork(s.run) {
		summary.Digest = w.Servers[0].Tree().Digest()
		s.surviveFork(s.finalTest)
	} else {
		summary.Forks++
	}
	summary.Txns, summary.Faults, summary.Reconfigs, summary.Accidents = len(w.records), s.faults, w.reconfigs, s.accidents
	for _, call := range s.calls {
		if call.Answered {
			summary.Answered++
		}
		if r := w.records[call.committed]; r != nil && call.op == wire.OpRemoveRecursive && len(r.Changes) > 1 {
			summary.Subtrees++
		}
	}
	// Close is not deferred, because after a panic a server may still hold its locks.
	w.Close()
	return summary, nil
}

func randomOptions(seed uint64, trace io.Writer) Options {
	rng := rand.New(rand.NewPCG(seed, 1))
	pick := func(values ...int) int { return values[rng.IntN(len(values))] }
	opts := Options{Seed: seed, Trace: trace, Voters: pick(1, 2, 3, 3, 3, 3, 3, 3, 4, 5, 5, 5, 6, 7), Observers: pick(0, 0, 0, 1, 2)}
	for range pick(0, 0, 0, 0, 0, 1, 2) {
		opts.AsApache = append(opts.AsApache, 1+rng.Int64N(int64(opts.Voters+opts.Observers)))
	}
	const plenty = 1 << 20
	limits := replica.Limits{
		History: history.Limits{
			Recent: pick(0, 1000, plenty), Unapplied: pick(500, plenty), Unwritten: pick(2000, plenty, plenty),
			SnapshotFloor: int64(pick(10_000, 100_000, plenty)),
			Space:         history.SpaceLimits{Reserve: 256, Low: plenty},
		},
		Backlog: plenty, LastCounter: uint32(pick(100, plenty, plenty, plenty)),
	}
	purge, compression := time.Duration(pick(0, 300))*time.Millisecond, pick(0, 0, 0, 0, 0, 0, 0, 0, 0, 1)
	// A server may answer clients only while it holds a short serving lease, which a quorum
	// keeps renewing. In some runs, the timeout for silent peers (SilenceLimit) is longer than
	// that lease. Only the end of the lease then silences an isolated server in time.
	silence := SilenceLimit * time.Duration(pick(1, 1, 1, 3))
	opts.Reconfig = opts.Voters+opts.Observers > 1 && pick(0, 0, 1) == 1
	opts.LogDir = []string{"", "/log"}[pick(0, 1)]
	// Most runs make clients take turns at every request, cut lists into slices of one or two
	// names, share all data and events, and compact the tree whenever it has a gap.
	limits.Clients, limits.Reclaim = conn.DefaultLimits(), int64(pick(0, plenty))
	limits.Clients.Slice = time.Duration(pick(1, 700, 5000, int(limits.Clients.Slice)))
	limits.Clients.Share = pick(1, 60, limits.Clients.Share)
	if pick(0, 0, 1) == 1 {
		limits.Clients.Total, limits.Clients.Allowance = pick(2000, 8000), 100
	}
	var servesKeeper func() bool
	opts.keeper, servesKeeper = pickKeeperUse(seed)
	opts.Configure = func(cfg *config.Config, l *replica.Limits) {
		cfg.SilenceLimit, cfg.Keeper = silence, servesKeeper()
		*l, cfg.PurgeInterval, cfg.SnapshotCompression = limits, purge, []string{"", "snappy"}[compression]
	}
	return opts
}

// A storm drives one random run: it generates the clients' load, and injects the faults.
type storm struct {
	*World
	// end is the time at which the load and the faults stop.
	end               time.Duration
	calls             []*Call
	faults, accidents int
	// accidentsAllowed lets this run damage, wipe or replace the data of observers and of a
	// minority of the voters.
	accidentsAllowed bool
	// rollbackAllowed lets this run replace a server's disk with an older copy, which may fork
	// the history. It matters only if accidentsAllowed is true.
	rollbackAllowed bool
}

// run injects the faults, and then checks that no txn was lost and that the ensemble recovers.
func (s *storm) run() {
	s.runFaults()
	s.forgedWinners = nil
	s.checkSurvival()
	if s.opts.Reconfig {
		s.recoverAll()
		s.checkMembership()
		s.recoverQuorum()
	} else {
		if s.oneIn(3) {
			s.recoverAll()
		}
		s.recoverMajority()
	}
	s.recoverAll()
	s.checkKept()
}

// finalTest usually runs one more test after the ensemble has recovered. It gives a minority
// of the servers permanent faults, or harms the data of one voter, or runs zooid rescue.
func (s *storm) finalTest() {
	// Any server whose disk was replaced by an older copy has caught up by now, so a fork of the
	// history from here on is a real violation.
	s.mayFork = false
	switch kind := s.rng.IntN(10); {
	case s.opts.Reconfig || s.opts.Voters < 3:
	case kind < 5:
		s.lastingFaults()
	case kind < 9:
		s.oneAccident()
	case len(s.opts.AsApache) == 0:
		s.rescueOne()
	}
}

// runFaults starts the clients, and injects random faults until s.end.
func (s *storm) runFaults() {
	s.trace("%d voters, %d observers, as Apache %v", s.opts.Voters, s.opts.Observers, s.opts.AsApache)
	for _, server := range s.Servers {
		server.clockRate = 1 + (s.rng.Float64()-0.5)/100
	}
	pace := s.between(20*time.Millisecond, 200*time.Millisecond)
	for range 2 + s.rng.IntN(4) {
		c := s.NewClient(nil, s.between(SessionTimeout, 2*SessionTimeout))
		s.repeat(pace, func() { s.sendRequests(c) })
	}
	for range s.rng.IntN(3) {
		s.NewClient(nil, SessionTimeout).idle = true
	}
	// Each run leaves out about half of the kinds of fault, so that the remaining kinds occur
	// often enough to overlap.
	faults := slices.DeleteFunc(s.allFaults(), func(func()) bool { return s.oneIn(2) })
	s.repeat(s.between(100*time.Millisecond, time.Second), func() {
		for more := len(faults) > 0; more; more = s.oneIn(3) {
			s.faults++
			faults[s.rng.IntN(len(faults))]()
		}
	})
	if s.opts.Reconfig {
		s.repeat(s.between(50*time.Millisecond, time.Second), s.reconfigure)
	}
	// Act as the operator: start the servers that are down. If a server refuses to join the
	// ensemble after its data was harmed, discard its data.
	s.repeat(time.Second, func() {
		for _, server := range s.Servers {
			s.checkNoFalseDistrust(server)
			if server.accidentProne && server.Status().Zab.StaysOut && s.oneIn(2) {
				server.discard()
			}
			if !server.Running() && s.oneIn(2) {
				server.Start()
			}
		}
	})
	s.Run(s.end)
}

// repeat calls f again and again until s.end, when the faults stop. Each interval is random,
// with `most` as its upper bound.
func (s *storm) repeat(most time.Duration, f func()) {
	s.after(s.between(0, most), func() {
		if s.now < s.end {
			f()
			s.repeat(most, f)
		}
	})
}

// later calls the function `undo`, which ends a fault, after a random delay. The delay may be a
// few milliseconds, or longer than the servers' timeouts. The call never comes after s.end,
// when the faults stop.
func (s *storm) later(undo func()) {
	most := []time.Duration{20 * time.Millisecond, 500 * time.Millisecond, 3 * time.Second}[s.rng.IntN(3)]
	s.after(min(s.between(0, most), s.end-s.now), undo)
}

// sendRequests has c send a short burst of random requests, unless c is idle or disconnected.
func (s *storm) sendRequests(c *Client) {
	node := func(i int) string { return string([]byte{'/', 'a' + byte(i%5)}) }
	for more := c.Connected() && !c.idle; more; more = !s.oneIn(3) {
		i := s.rng.IntN(5)
		data := fmt.Appendf(nil, "%d.%d", c.id, c.xid)
		var call *Call
		switch n := s.rng.IntN(200); {
		case s.opts.keeper != keeperNowhere && s.oneIn(2):
			call = s.sendKeeperRequest(c, data)
		case n < 50:
			call = c.Write(Set(node(i), data, int32(s.rng.IntN(8)/6*s.rng.IntN(4))-1))
		case n < 60:
			call = c.Write(Set(node(i), data, -1), Set(node(i+1), data, -1))
		case n < 85:
			call = c.Write(Create(node(i), data, wire.CreateMode(s.rng.IntN(2))))
		case n < 95:
			call = c.Write(Delete(node(i)))
		case n < 115:
			call = c.Sync()
		case n < 130:
			call = c.Exists(node(i), s.oneIn(2))
		case n < 145:
			call = c.List(s.oneIn(2))
		case n < 199:
			call = c.Get(node(i), s.oneIn(2))
		default:
			call, more = c.CloseSession(), false
		}
		s.calls = append(s.calls, call)
		if !more {
			return
		}
	}
}
