package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/history"
	"github.com/zooid/zooid/internal/replica"
	"github.com/zooid/zooid/internal/wire"
)

const stormLength = 5 * time.Second

// A Summary says how much a random run did.
type Summary struct {
	Txns, Answered, Faults, Reconfigs int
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
	s.rage()
	if w.opts.Reconfig {
		s.recover()
		s.checkMembership()
		s.recoverQuorum()
	} else {
		s.recoverMajority()
	}
	s.recover()
	summary = Summary{Txns: len(w.records), Faults: s.faults, Reconfigs: w.changes, Digest: w.Servers[0].Tree().Digest()}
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
	opts.Configure = func(cfg *config.Config, l *replica.Limits) {
		cfg.SilenceLimit = silence
		*l, cfg.PurgeInterval, cfg.SnapshotCompression = limits, purge, []string{"", "snappy"}[compression]
	}
	return opts
}

// A storm is the load and the faults of one random run.
type storm struct {
	*World
	end    time.Duration
	calls  []*Call
	faults int
	rotten []*Server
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
	for more := c.Connected(); more; more = !s.oneIn(3) {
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

// victim returns the leader half of the time.
func (s *storm) victim() *Server {
	if leader := s.Leader(); leader != nil && s.oneIn(2) {
		return leader
	}
	return s.anyServer()
}

func (s *storm) anyServer() *Server { return s.Servers[s.rng.IntN(len(s.Servers))] }
func (s *storm) anyClient() *Client { return s.Clients[s.rng.IntN(len(s.Clients))] }

func (s *storm) down(server *Server, how func(*Server)) {
	how(server)
	s.later(server.Start)
}

func (s *storm) menu() []func() {
	return []func(){
		func() { s.down(s.victim(), (*Server).Kill) },
		func() { s.down(s.victim(), (*Server).PowerCut) },
		func() { s.down(s.victim(), (*Server).Stop) },
		s.blackout, s.crashMidway, s.failDisk, s.rot, s.desert, s.resetMidWrite,
		func() { v := s.victim(); v.Pause(); s.later(v.Resume) },
		func() { s.victim().Toil(s.about(0, time.Second)) },
		func() { v := s.victim(); v.FS.SetFull(true); s.later(func() { v.FS.SetFull(false) }) },
		func() { s.slowDisk(s.victim()) },
		func() { s.Isolate(s.victim()); s.later(s.Heal) },
		func() { s.Isolate(s.victim(), s.anyServer()); s.later(s.Heal) },
		func() { s.Cut(s.victim(), s.victim()); s.later(s.Heal) },
		func() { s.Delay(s.victim(), s.victim(), s.about(0, 200*time.Millisecond)); s.later(s.Heal) },
		func() { s.Reset(s.victim(), s.victim()) },
		func() { s.victim().Skew(s.about(-time.Hour, time.Hour)) },
		func() { s.anyClient().Move() },
		func() { c := s.anyClient(); s.work(c); c.Abandon(s.about(0, time.Second)) },
		func() {
			s.anyClient().Vanish()
			c := s.NewClient(nil, SessionTimeout)
			s.repeat(time.Second/5, func() { s.work(c) })
		},
	}
}

// blackout cuts the power of most servers at the moment of a commit.
func (s *storm) blackout() {
	tip := s.tip
	var check func()
	check = func() {
		if s.now >= s.end {
			return
		}
		if s.tip == tip {
			s.after(s.about(0, 2*time.Millisecond), check)
			return
		}
		for _, server := range s.Servers {
			if !s.oneIn(4) {
				s.down(server, (*Server).PowerCut)
			}
		}
	}
	check()
}

// crashMidway restarts a server and cuts its power within the sync that follows,
// and perhaps its leader's too.
func (s *storm) crashMidway() {
	v := s.anyServer()
	v.Kill()
	s.later(func() {
		v.Start()
		v.AtFileOp(s.rng.IntN(40), func() error {
			if !v.Running() || s.now >= s.end {
				return nil
			}
			if leader := s.Leader(); leader != nil && leader != v && s.oneIn(2) {
				s.down(leader, (*Server).PowerCut)
			}
			s.down(v, (*Server).PowerCut)
			return nil
		})
	})
}

// desert cuts a server off so that the others notice at once, and it does not.
// The clients are at their busiest meanwhile.
func (s *storm) desert() {
	v := s.victim()
	s.Isolate(v)
	for _, other := range s.Servers {
		s.Reset(other, v)
	}
	for range 10 {
		s.after(s.about(0, SilenceLimit), func() { s.work(s.anyClient()) })
	}
	s.later(s.Heal)
}

// resetMidWrite has a follower rejoin while its client's writes are still open.
func (s *storm) resetMidWrite() {
	c, leader := s.anyClient(), s.Leader()
	if !c.Connected() || leader == nil {
		return
	}
	home := c.Server()
	for _, v := range s.Servers {
		if v != home {
			s.slowDisk(v)
		}
	}
	s.work(c)
	s.after(s.about(0, 3*time.Millisecond), func() { s.Reset(home, leader) })
}

func (s *storm) slowDisk(v *Server) {
	v.DiskTime = s.about(0, 200*time.Millisecond)
	s.later(func() { v.DiskTime = 0 })
}

func (s *storm) failDisk() {
	s.victim().AtFileOp(s.rng.IntN(20), func() error { return ErrDisk })
}

// rot damages a snapshot or a log, on no more than a minority.
func (s *storm) rot() {
	v := s.anyServer()
	if !slices.Contains(s.rotten, v) {
		if s.opts.Reconfig || len(s.rotten) >= (s.opts.Voters-1)/2 {
			return
		}
		s.rotten = append(s.rotten, v)
	}
	names := slices.DeleteFunc(v.FS.Names(), func(name string) bool {
		return !strings.Contains(name, "/log.") && !strings.Contains(name, "/snapshot.")
	})
	if len(names) > 0 {
		name, offset := names[len(names)-1-s.rng.IntN(len(names))], s.rng.Int64N(600)
		s.trace("rot s%d %s at %d", v.ID, name, offset)
		v.FS.Corrupt(name, offset)
	}
	if s.oneIn(2) {
		s.down(v, (*Server).Kill)
	}
}
