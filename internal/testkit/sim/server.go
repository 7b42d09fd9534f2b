package sim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

// DataDir is where each server keeps its files.
const DataDir = "/data"

// A Server is one machine. Processes come and go on it.
type Server struct {
	ID int64
	// FS is its disk. A crash replaces it by what survived.
	FS *memfs.FS
	// DiskTime is the least that a job of its disk takes.
	DiskTime time.Duration
	// Failure is why its last process ended by itself, or could not start.
	Failure error

	world *World
	// members and next stand for its dynamic files.
	members, next *quorum.Membership
	process       *process
	dead          []*process // whose memory is yet to be freed
	// script, unless nil, takes the connections to its quorum port.
	script func(*end)
	// diverged excuses a tree that a test has made wrong.
	diverged bool
	// synced means that it has served at some time, and harmed that a random run gives it accidents.
	synced, harmed bool
	// stored, unless 0, is where its log ended before it was damaged.
	stored txn.Zxid
	// wasFull means that a random run has filled its disk.
	wasFull bool
	// off means that the machine has no power, and so refuses no connection.
	off bool
	// Its monotonic clock runs at rate, and its wall clock is wrong by offset.
	rate   float64
	offset time.Duration
}

// A process is one run of a replica. It is that replica's Disk and Network.
type process struct {
	*Server
	replica *replica.Replica
	started time.Duration
	heard   time.Duration // when it last got bytes from another server, or needed none
	paused  bool
	waiting []func() // turns that came while it was paused
	ends    []*end
	// The monitor notes the reign that it last took part in, and when it was last sent a lease.
	reign   *reign
	granted time.Duration
}

// Running reports whether the server has a process, paused or not.
func (s *Server) Running() bool { return s.process != nil }

// Status returns the process's status, or the zero Status.
func (s *Server) Status() replica.Status {
	if s.process == nil {
		return replica.Status{}
	}
	return s.process.replica.Status()
}

func (s *Server) serving() bool { return s.Status().Zab.Mode != "" }

// Tree returns the running process's tree.
func (s *Server) Tree() *tree.Tree {
	t, _ := s.process.replica.Tree()
	return t
}

// Config returns the settings that the server starts with.
func (s *Server) Config() (*config.Config, replica.Limits) {
	cfg, limits := config.Default(), replica.DefaultLimits()
	cfg.ID, cfg.Members, cfg.DataDir, cfg.DataLogDir = s.ID, s.world.members, DataDir, cmp.Or(s.world.opts.LogDir, DataDir)
	if s.members != nil {
		cfg.Members, cfg.MembershipVersion = s.members.Members, s.members.Version
	}
	if s.world.opts.Reconfig {
		cfg.Reconfig, cfg.SkipACL = config.Reconfig{Enabled: true, MinVoters: 1, Next: s.next, Unlisted: s.Line(false)}, true
	}
	cfg.TickTime, cfg.InitLimit, cfg.SyncLimit, cfg.SilenceLimit = TickTime, 10, 4, SilenceLimit
	cfg.MinSessionTimeout, cfg.MaxSessionTimeout, cfg.CnxTimeout = SessionTimeout, time.Hour, time.Second
	cfg.PreAllocSize, limits.History.Space.Reserve, limits.History.Space.Low = 2<<10, 256, 1<<20
	if s.world.opts.Configure != nil {
		s.world.opts.Configure(cfg, &limits)
	}
	return cfg, limits
}

// Line returns the server's line in a membership.
func (s *Server) Line(observer bool) quorum.Member {
	return quorum.Member{ID: s.ID, Observer: observer, QuorumAddr: fmt.Sprintf("s%d:2888", s.ID), ElectionAddr: fmt.Sprintf("s%d:3888", s.ID)}
}

// Start starts a process, unless there is one. If that fails, Failure says why.
func (s *Server) Start() {
	if s.process != nil {
		return
	}
	w := s.world
	w.trace("start s%d", s.ID)
	s.release()
	cfg, limits := s.Config()
	p := &process{Server: s, started: w.now}
	s.off = false
	p.replica, s.Failure = replica.Open(cfg, replica.Env{
		FS: s.FS, Disk: p, Network: p, Log: w.logger(s.ID), Limits: limits,
		Refused: func(netip.AddrPort, refusal.Reason, string) {}, Appended: w.appended,
		Reconfigured: func(quorum.Member) {},
		SaveMembership: func(_ quorum.Member, members, next *quorum.Membership) error {
			s.members, s.next = members, next
			return nil
		},
		Fail: func(err error) { s.Failure = err; s.Kill() },
	})
	if s.Failure != nil {
		w.trace("s%d cannot start: %v", s.ID, s.Failure)
		s.FS = s.FS.Kill()
		return
	}
	s.process = p
	w.checkStart(s)
	p.turn(p.replica.Start)
	p.tick()
}

// Kill ends the process. The machine closes its connections, and keeps its cache.
func (s *Server) Kill() { s.end(false) }

// PowerCut ends the machine. Its peers hear nothing, and unsynced bytes are lost or torn.
func (s *Server) PowerCut() {
	if s.process == nil {
		s.FS, s.off = s.FS.Crash(s.world.rng), true
	}
	s.end(true)
}

func (s *Server) restart() {
	s.PowerCut()
	s.Start()
}

// Stop asks the process to end, as SIGTERM does.
func (s *Server) Stop() {
	if p := s.process; p != nil {
		s.world.trace("stop s%d", s.ID)
		kill := func() {
			if s.process == p {
				s.Kill()
			}
		}
		p.turn(func() { p.replica.Stop(func() { s.world.after(time.Millisecond, kill) }) })
		s.world.after(2*time.Second, kill)
	}
}

func (s *Server) end(power bool) {
	p := s.process
	if p == nil {
		return
	}
	s.world.trace("end s%d, power cut: %v", s.ID, power)
	if power {
		s.FS = s.FS.Crash(s.world.rng)
	} else {
		s.FS = s.FS.Kill()
	}
	s.process, s.off, s.dead = nil, power, append(s.dead, p)
	for _, e := range p.ends {
		e.vanish(power)
	}
}

// release frees dead processes, which could not be done in the midst of their own turn.
func (s *Server) release() {
	for _, p := range s.dead {
		p.replica.Abandon()
		p.replica.Close()
	}
	s.dead = nil
}

// Pause freezes the process until Resume. Its connections stay open.
func (s *Server) Pause() {
	if s.process != nil {
		s.world.trace("pause s%d", s.ID)
		s.process.paused = true
	}
}

// Resume undoes Pause. What has piled up comes in any order, as goroutines wake.
func (s *Server) Resume() {
	p := s.process
	if p == nil || !p.paused {
		return
	}
	s.world.trace("resume s%d", s.ID)
	p.paused = false
	for _, f := range p.waiting {
		s.world.after(s.world.about(0, time.Millisecond), func() { p.whenRunning(f) })
	}
	p.waiting = nil
}

// Toil is a turn of the loop that takes d. The shell tells the peers that it is busy.
func (s *Server) Toil(d time.Duration) {
	p := s.process
	if p == nil || p.paused {
		return
	}
	s.Pause()
	for at := p.replica.TickInterval(); at < min(d, p.replica.BusyLimit()); at += p.replica.TickInterval() {
		s.world.after(at, func() {
			for _, e := range p.ends {
				if e.busy != nil {
					e.Send(bytes.Clone(e.busy))
				}
			}
		})
	}
	s.world.after(d, s.Resume)
}

// Excuse says whether the checker is to put up with a wrong tree on this server.
func (s *Server) Excuse(diverged bool) { s.diverged = diverged }

// Skew sets the server's wall clock wrong by offset.
func (s *Server) Skew(offset time.Duration) { s.offset = offset }

// AtFileOp calls then just before the nth file operation from now, counting from
// 0. An error from it fails that operation. It may end the process.
func (s *Server) AtFileOp(n int, then func() error) {
	s.FS.SetFault(func(string, string) error {
		if n--; n == -1 {
			return then()
		}
		return nil
	})
}

// ErrDisk is a failure for AtFileOp.
var ErrDisk = errors.New("input/output error")

func (p *process) alive() bool { return p.process == p }

func (p *process) now() time.Duration {
	return time.Duration(float64(p.world.now-p.started) * p.rate)
}

func (p *process) whenRunning(f func()) {
	if p.paused {
		p.waiting = append(p.waiting, f)
	} else if p.alive() {
		f()
	}
}

func (p *process) turn(f func()) {
	const epochMs = 1_800_000_000_000
	if p.paused {
		p.waiting = append(p.waiting, func() { p.turn(f) })
		return
	}
	if !p.alive() {
		return
	}
	p.replica.Begin(p.now(), epochMs+(p.world.now+p.offset).Milliseconds())
	f()
	p.replica.Flush()
	if p.members != nil && p.members.Quorum(func(id int64) bool { return id == p.ID }) {
		p.heard = p.world.now
	}
	if w := p.world; w.monitor != nil && !w.unchecked && p.alive() {
		w.monitor.checkBelief(p)
	}
	if t, serving := p.replica.Tree(); serving && !p.world.unchecked {
		p.synced = true
		p.world.served(p.Server, t)
	}
}

func (p *process) tick() {
	var again func()
	step := func() {
		p.turn(p.replica.Tick)
		p.world.after(p.replica.TickInterval(), again)
	}
	again = func() { p.whenRunning(step) }
	p.world.after(p.world.about(0, p.replica.TickInterval()), again)
}

// Ordered implements history.Disk.
func (p *process) Ordered(work, done func()) { p.job(p.DiskTime, time.Millisecond, work, done) }

// Unsynced implements history.Disk.
func (p *process) Unsynced(work, done func()) { p.job(0, 100*time.Microsecond, work, done) }

// Pacer implements history.Disk.
func (p *process) Pacer() func() { return func() {} }

// Background implements history.Disk.
func (p *process) Background(work, done func()) { p.job(p.DiskTime, 50*time.Millisecond, work, done) }

func (p *process) job(least, spread time.Duration, work, done func()) {
	w := p.world
	w.after(least+w.about(0, spread), func() {
		if p.alive() {
			if work(); w.monitor != nil {
				w.monitor.worked(p)
			}
			w.after(w.about(0, spread/4), func() { p.turn(done) })
		}
	})
}
