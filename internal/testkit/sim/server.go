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

// A Server is one simulated machine. It runs at most one process at a time, and its disk
// outlasts the process.
type Server struct {
	ID int64
	// FS is the machine's disk. Each crash replaces FS with a copy that holds what survived.
	FS *memfs.FS
	// DiskTime makes the disk slow. It is added to the time of each piece of disk work, such as
	// writing a batch of txns or a snapshot. Work that needs no fsync (see process.Unsynced) is
	// not delayed.
	DiskTime time.Duration
	// Failure is the error with which the last process exited or failed to start, or nil.
	Failure error

	world *World
	// `members` is the committed membership that the server last saved, and `next` is the
	// proposed membership that it saved with it. They stand in for the dynamic configuration
	// files of a real server.
	members, next *quorum.Membership
	// process is nil while the server is not running.
	process *process
	// The list `dead` holds the processes that have ended, and whose memory has not been freed
	// yet.
	dead []*process
	// The function `script` lets a test answer in place of this server. If it is not nil, it
	// receives each connection that is made to the server's quorum port.
	script func(*endpoint)
	// wrongTreeAllowed means that the server's tree was corrupted on purpose, so the checker
	// does not compare its nodes or its digest.
	wrongTreeAllowed bool
	// hasServed means that the server has been in a state to serve clients at least once.
	hasServed bool
	// accidentProne means that a random run has chosen this server as one whose data may be
	// damaged, lost or replaced. Checks that assume an intact disk skip it.
	accidentProne bool
	// loggedBeforeDamage is the last zxid that the server had on disk before its files were
	// damaged, or 0 if there is nothing to check. checkStart compares it with what the next
	// start loads.
	loggedBeforeDamage txn.Zxid
	// wasFull means that a random run has filled the server's disk at some time.
	wasFull bool
	// off means that the machine has no power. An attempt to connect to the machine then times
	// out. A machine that has power but no process refuses the connection at once.
	off bool
	// clockRate is the speed of the machine's monotonic clock, where 1 is exact.
	clockRate float64
	// clockOffset is how far the machine's wall clock is ahead of the true time.
	clockOffset time.Duration
}

// A process is one run of a replica, from its start until it ends. It is also the history.Disk
// and the zab.Network that the replica uses.
type process struct {
	*Server
	replica *replica.Replica
	started time.Duration
	// The field `heard` is the time at which the process last received bytes from another
	// server. If the server is a quorum by itself, every pass through its event loop updates the
	// field.
	heard  time.Duration
	paused bool
	// The list `waiting` holds the work that came due while the process was paused.
	waiting []func()
	// The list `ends` holds this process's endpoint of each of its connections.
	ends []*endpoint
	// leadership says with which leader and in which epoch the monitor, which checks the packets
	// between servers, last saw this process take part, either as the leader or as a learner. It
	// is nil between a learner's FOLLOWERINFO and its ACKEPOCH.
	leadership *leadership
	// leaseSent is when a leader was last seen to send this process a serving lease, the
	// time-limited permission to answer clients.
	leaseSent time.Duration
}

// Running reports whether the server has a process, paused or not.
func (s *Server) Running() bool { return s.process != nil }

// Operate runs an operator's request in the server's event loop, as the admin port does. It does
// nothing if the server is down.
func (s *Server) Operate(f func(*replica.Replica)) {
	if p := s.process; p != nil {
		p.whenRunning(func() { p.turn(func() { f(p.replica) }) })
	}
}

// Status returns the status of the server's process, or the zero Status if it is not running.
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

// Line returns the server's entry for a membership, like a server.N line in zoo.cfg.
func (s *Server) Line(observer bool) quorum.Member {
	return quorum.Member{ID: s.ID, Observer: observer, QuorumAddr: fmt.Sprintf("s%d:2888", s.ID), ElectionAddr: fmt.Sprintf("s%d:3888", s.ID)}
}

// Start starts a process, unless one is running. If the start fails, s.Failure says why.
func (s *Server) Start() {
	if s.process != nil {
		return
	}
	w := s.world
	w.trace("start s%d", s.ID)
	s.freeDead()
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
	p.startTicking()
}

// Kill ends the process, as SIGKILL does. The machine closes the process's connections, and
// unsynced writes survive in the page cache.
func (s *Server) Kill() { s.terminate(false) }

// PowerCut switches the machine off. Its peers are not told that their connections have ended,
// and unsynced writes may be lost or torn.
func (s *Server) PowerCut() {
	if s.process == nil {
		s.FS, s.off = s.FS.Crash(s.world.rng), true
	}
	s.terminate(true)
}

func (s *Server) powerCycle() {
	s.PowerCut()
	s.Start()
}

// Stop asks the process to shut down cleanly, as SIGTERM does. The process is killed if it is
// still running after two seconds.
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

// terminate ends the running process, if there is one: it cuts the machine's power if the
// argument `power` is true, and otherwise only kills the process.
func (s *Server) terminate(power bool) {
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

// freeDead frees the memory of the processes that have ended. terminate cannot do that itself,
// because a process may be ended while its own code is still on the stack.
func (s *Server) freeDead() {
	for _, p := range s.dead {
		p.replica.Abandon()
		p.replica.Close()
	}
	s.dead = nil
}

// Pause freezes the process until Resume is called. Its connections stay open.
func (s *Server) Pause() {
	if s.process != nil {
		s.world.trace("pause s%d", s.ID)
		s.process.paused = true
	}
}

// Resume undoes Pause. The work that piled up meanwhile runs in a random order, as it would
// when the goroutines of a real server wake up.
func (s *Server) Resume() {
	p := s.process
	if p == nil || !p.paused {
		return
	}
	s.world.trace("resume s%d", s.ID)
	p.paused = false
	for _, f := range p.waiting {
		s.world.after(s.world.between(0, time.Millisecond), func() { p.whenRunning(f) })
	}
	p.waiting = nil
}

// LongTurn simulates one pass through the event loop that lasts for d. The process handles
// nothing meanwhile. Like a real server, it keeps telling its peers that it is busy, for up to
// the replica's BusyLimit.
func (s *Server) LongTurn(d time.Duration) {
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

// AllowWrongTree sets whether the checker tolerates a wrong tree on this server. A test calls
// it before corrupting the tree on purpose.
func (s *Server) AllowWrongTree(allowed bool) { s.wrongTreeAllowed = allowed }

// Skew sets the server's wall clock to the true time plus offset.
func (s *Server) Skew(offset time.Duration) { s.clockOffset = offset }

// AtFileOp calls the function `hook` just before the server's nth file operation from now,
// counting from 0. If the hook returns an error, the operation fails with that error. The hook
// may end the process.
func (s *Server) AtFileOp(n int, hook func() error) {
	s.FS.SetFault(func(string, string) error {
		n--
		if n == -1 {
			return hook()
		}
		return nil
	})
}

// ErrDisk is a simulated I/O error, for a hook of AtFileOp to return.
var ErrDisk = errors.New("input/output error")

// alive reports whether p is still its server's running process.
func (p *process) alive() bool { return p.process == p }

// now reads the process's monotonic clock.
func (p *process) now() time.Duration {
	return time.Duration(float64(p.world.now-p.started) * p.clockRate)
}

// whenRunning calls f at once, or after Resume if the process is paused. It drops f if the
// process has ended.
func (p *process) whenRunning(f func()) {
	if p.paused {
		p.waiting = append(p.waiting, f)
	} else if p.alive() {
		f()
	}
}

// turn runs f as one pass through the replica's event loop, and then checks the replica's
// state. The call is put off while the process is paused, and dropped if the process has ended.
func (p *process) turn(f func()) {
	const epochMs = 1_800_000_000_000
	if p.paused {
		p.waiting = append(p.waiting, func() { p.turn(f) })
		return
	}
	if !p.alive() {
		return
	}
	p.replica.Begin(p.now(), epochMs+(p.world.now+p.clockOffset).Milliseconds())
	f()
	p.replica.Flush()
	if p.members != nil && p.members.Quorum(func(id int64) bool { return id == p.ID }) {
		p.heard = p.world.now
	}
	if w := p.world; w.monitor != nil && !w.unchecked && p.alive() {
		w.monitor.checkCommitted(p)
	}
	if t, serving := p.replica.Tree(); serving && !p.world.unchecked {
		p.hasServed = true
		p.world.checkServed(p.Server, t)
	}
}

// startTicking schedules the replica's periodic ticks, which go on until the process ends.
func (p *process) startTicking() {
	var again func()
	step := func() {
		p.turn(p.replica.Tick)
		p.world.after(p.replica.TickInterval(), again)
	}
	again = func() { p.whenRunning(step) }
	p.world.after(p.world.between(0, p.replica.TickInterval()), again)
}

// Ordered implements history.Disk.
func (p *process) Ordered(work, done func()) { p.job(p.DiskTime, time.Millisecond, work, done) }

// Unsynced implements history.Disk.
func (p *process) Unsynced(work, done func()) { p.job(0, 100*time.Microsecond, work, done) }

// Pacer implements history.Disk.
func (p *process) Pacer() func() { return func() {} }

// Background implements history.Disk.
func (p *process) Background(work, done func()) { p.job(p.DiskTime, 50*time.Millisecond, work, done) }

// job simulates a disk job. It calls the function `work` after a random delay between `least`
// and `least+spread`. A little later it calls the function `done`, in the replica's event loop.
func (p *process) job(least, spread time.Duration, work, done func()) {
	w := p.world
	w.after(least+w.between(0, spread), func() {
		if p.alive() {
			work()
			if w.monitor != nil {
				w.monitor.afterDiskJob(p)
			}
			w.after(w.between(0, spread/4), func() { p.turn(done) })
		}
	})
}
