package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const stormLength = 5 * time.Second

// A Summary says how much a random run did.
type Summary struct {
	Txns, Answered, Faults, Reconfigs, Accidents, Forks int
	// Digest differs if two runs did.
	Digest uint64
}

// Random runs an ensemble that seed picks through a storm of faults under load,
// heals it, and returns the first broken promise.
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
	// Not deferred: after a panic, a server may still hold its locks.
	s := &storm{World: w, end: stormLength}
	s.accidental, s.rollsBack = !w.opts.Reconfig && len(w.members) > 0 && !w.oneIn(4), w.oneIn(2)
	w.monitor, w.held = &monitor{world: w, leaders: map[int64]*process{}, promises: map[[2]int64]int64{}}, map[txn.Zxid]bool{}
	if !s.surviveFork(s.run) {
		summary.Digest = w.Servers[0].Tree().Digest()
		s.surviveFork(s.finish)
	} else {
		summary.Forks++
	}
	summary.Txns, summary.Faults, summary.Reconfigs, summary.Accidents = len(w.records), s.faults, w.changes, s.accidents
	for _, call := range s.calls {
		if call.Answered {
			summary.Answered++
		}
	}
	w.Close()
	return summary, nil
}

func randomOptions(seed uint64, trace io.Writer) Options {
	rng := rand.New(rand.NewPCG(seed, 1))
	pick := func(values ...int) int { return values[rng.IntN(len(values))] }
	opts := Options{Seed: seed, Trace: trace, Voters: pick(1, 2, 3, 3, 3, 3, 3, 3, 4, 5, 5, 5, 6, 7), Observers: pick(0, 0, 0, 1, 2)}
	for range pick(0, 0, 0, 0, 0, 1, 2) {
		opts.Plain = append(opts.Plain, 1+rng.Int64N(int64(opts.Voters+opts.Observers)))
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
	// Under the longer limit, only its lease silences a server in time.
	silence := SilenceLimit * time.Duration(pick(1, 1, 1, 3))
	opts.Reconfig = opts.Voters+opts.Observers > 1 && pick(0, 0, 1) == 1
	opts.LogDir = []string{"", "/log"}[pick(0, 1)]
	opts.Configure = func(cfg *config.Config, l *replica.Limits) {
		cfg.SilenceLimit = silence
		*l, cfg.PurgeInterval, cfg.SnapshotCompression = limits, purge, []string{"", "snappy"}[compression]
	}
	return opts
}

// A storm is the load and the faults of one random run.
type storm struct {
	*World
	end               time.Duration
	calls             []*Call
	faults, accidents int
	// accidental allows accidents to a minority, and rollsBack the one that may fork the history.
	accidental, rollsBack bool
}

func (s *storm) run() {
	s.rage()
	s.favourites = nil
	s.checkSurvival()
	if s.opts.Reconfig {
		s.recover()
		s.checkMembership()
		s.recoverQuorum()
	} else {
		if s.oneIn(3) {
			s.recover()
		}
		s.recoverMajority()
	}
	s.recover()
	s.checkKept()
}

// finish puts the ensemble, which has recovered, to one last test.
func (s *storm) finish() {
	// A rolled-back server has caught up, so it excuses nothing more.
	s.mayFork = false
	switch kind := s.rng.IntN(10); {
	case s.opts.Reconfig || s.opts.Voters < 3:
	case kind < 5:
		s.endure()
	case kind < 9:
		s.mishap()
	case len(s.opts.Plain) == 0:
		s.overrule()
	}
}

func (s *storm) rage() {
	s.trace("%d voters, %d observers, plain %v", s.opts.Voters, s.opts.Observers, s.opts.Plain)
	for _, server := range s.Servers {
		server.rate = 1 + (s.rng.Float64()-0.5)/100
	}
	pace := s.about(20*time.Millisecond, 200*time.Millisecond)
	for range 2 + s.rng.IntN(4) {
		c := s.NewClient(nil, s.about(SessionTimeout, 2*SessionTimeout))
		s.repeat(pace, func() { s.work(c) })
	}
	for range s.rng.IntN(3) {
		s.NewClient(nil, SessionTimeout).idle = true
	}
	// Each run leaves out some kinds of fault, so that the others pile up.
	faults := slices.DeleteFunc(s.menu(), func(func()) bool { return s.oneIn(2) })
	s.repeat(s.about(100*time.Millisecond, time.Second), func() {
		for more := len(faults) > 0; more; more = s.oneIn(3) {
			s.faults++
			faults[s.rng.IntN(len(faults))]()
		}
	})
	if s.opts.Reconfig {
		s.repeat(s.about(50*time.Millisecond, time.Second), s.reconfigure)
	}
	s.repeat(time.Second, func() {
		for _, server := range s.Servers {
			if s.checkInnocence(server); server.harmed && server.Status().Zab.StaysOut && s.oneIn(2) {
				server.discard()
			}
			if !server.Running() && s.oneIn(2) {
				server.Start()
			}
		}
	})
	s.Run(s.end)
}

func (s *storm) repeat(most time.Duration, f func()) {
	s.after(s.about(0, most), func() {
		if s.now < s.end {
			f()
			s.repeat(most, f)
		}
	})
}

// later undoes a fault, soon or after every timeout has passed.
func (s *storm) later(undo func()) {
	most := []time.Duration{20 * time.Millisecond, 500 * time.Millisecond, 3 * time.Second}[s.rng.IntN(3)]
	s.after(min(s.about(0, most), s.end-s.now), undo)
}

func (s *storm) work(c *Client) {
	node := func(i int) string { return string([]byte{'/', 'a' + byte(i%5)}) }
	for more := c.Connected() && !c.idle; more; more = !s.oneIn(3) {
		i := s.rng.IntN(5)
		data := fmt.Appendf(nil, "%d.%d", c.id, c.xid)
		var call *Call
		switch n := s.rng.IntN(200); {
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
		if s.calls = append(s.calls, call); !more {
			return
		}
	}
}
