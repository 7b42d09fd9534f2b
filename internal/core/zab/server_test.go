package zab_test

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"log/slog"
	"math"
	"time"

	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A server is one machine of the cluster.
type server struct {
	cluster *cluster
	id      int64
	files   files
	// process is nil while the server is down.
	process *process
}

// A process is one run of a server: a Node, and all the memory that a crash loses. It
// implements every interface that the Node needs, except Socket.
type process struct {
	*server
	storage
	node  *zab.Node
	clock clock.Clock
	// applied is the last zxid that the fake state machine has applied. Its state is simply the
	// history up to that zxid.
	applied  txn.Zxid
	leaseEnd time.Duration
	// stopped means that an orderly stop has finished, so the process ends after this turn of
	// its event loop.
	stopped bool
}

func (s *server) printf(format string, args ...any) {
	s.cluster.printf("%-7d %s", s.id, fmt.Sprintf(format, args...))
}

func (s *server) running() *process {
	if s.process == nil {
		failf("server %d is down", s.id)
	}
	return s.process
}

func (s *server) serving() *process {
	if s.running().node.Status().Mode == "" {
		failf("server %d is not serving", s.id)
	}
	return s.process
}

// start runs a Node on the server's files, with the timeouts of a typical configuration.
func (s *server) start() {
	if s.process != nil {
		failf("server %d is running", s.id)
	}
	c := s.cluster
	p := &process{server: s, clock: clock.Clock{Now: c.now, Awake: c.now}}
	p.load()
	self, _ := c.members.Find(s.id)
	opts := zab.Options{
		ID: s.id, Self: self, Membership: cmp.Or(s.files.members, c.members), Next: s.files.proposed,
		Network: p, Log: p, Epochs: p, Integrity: p, Transfer: p, State: p, Service: service{p},
		Clock: &p.clock, Logger: slog.New(slog.DiscardHandler),
		InitLimit: 20 * time.Second, SyncLimit: 10 * time.Second, SilenceLimit: time.Second, DialLimit: 5 * time.Second,
		Lease: time.Second, PingInterval: 125 * time.Millisecond,
		MaxRequest: 1 << 20, MaxBacklog: 1 << 20, LastCounter: math.MaxUint32,
	}
	if c.reconfig {
		opts.Memberships = membershipStore{p}
	}
	p.node, s.process = zab.New(opts), p
	s.turn(p.node.Start)
}

// turn runs f as one turn of the server's event loop.
func (s *server) turn(f func()) {
	p := s.running()
	p.clock.Set(s.cluster.now, s.cluster.now.Milliseconds())
	f()
	p.node.Flush()
	if p.stopped {
		p.node.Close()
		s.process = nil
		s.printf("stopped")
	}
}

func (s *server) stop() {
	p := s.running()
	s.turn(func() { p.node.Stop(func() { p.stopped = true }) })
}

// crash kills the server. That loses its writes that are not durable, and its messages
// that have not arrived yet. Its peers see its connections close.
func (s *server) crash() {
	s.running()
	s.process = nil
	s.cluster.disconnect(s)
}

// The methods below implement zab.StateMachine.

func (p *process) Commit(z txn.Zxid) {
	h := p.log.upTo(z)
	p.cluster.checkCommit(p.server, h)
	if fresh := h.after(p.committed); len(fresh) > 0 {
		p.committed = h.last()
		p.printf("commit %v", fresh)
	}
	p.applied = max(p.applied, h.last())
}

func (p *process) Digest() uint64 {
	hash := fnv.New64a()
	for _, payload := range p.log.upTo(p.applied) {
		hash.Write(payload)
	}
	return hash.Sum64()
}

func (p *process) Applied() txn.Zxid         { return p.applied }
func (*process) ApplyEarly(txn.Zxid)         {}
func (*process) DigestChecks() (int64, bool) { return 0, false }
func (*process) DigestIsPortable() bool      { return true }

// service implements zab.Service, for a server that has no sessions.
type service struct{ *process }

func (s service) Serve(term zab.Term) {
	s.printf("serve as %s in epoch %d", s.node.Status().Mode, term.Epoch)
}

func (s service) Halt() {
	s.leaseEnd = 0
	s.printf("halt")
}

func (s service) Lease(until time.Duration) {
	if until != s.leaseEnd {
		s.leaseEnd = until
		s.printf("serving lease until %v", until)
	}
}

// Prepare proposes a txn whose data is the request's body, or, for a reconfig, the membership
// that the request asks for.
func (s service) Prepare(_ int64, req *wire.Request) {
	z, ok := s.node.NextZxid()
	if !ok {
		return
	}
	data := string(req.Body)
	if req.Op == wire.OpReconfig {
		data = membershipOf(data, z).Text()
	}
	s.node.Propose(encodeTxn(txn.Header{Zxid: z, Time: s.clock.UnixMs, Type: req.Op}, data))
}

func (service) Touched(func(int64, int32))      {}
func (service) Resume(int64, int64, int32) bool { return false }
func (service) Touch(int64, int64, int32)       {}
func (service) Lost(int64, time.Duration)       {}
func (service) Annotated(txn.Zxid, []byte)      {}
