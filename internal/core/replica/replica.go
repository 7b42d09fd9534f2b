// Package replica is one server's whole logic, with no I/O. It joins the client connections
// (conn), the replication protocol (zab), the stored history (history) and the leader's
// checking of writes (prepare). It applies each txn that commits.
//
// A driver, which is the real server or the simulator, runs it as an event loop. One turn of
// that loop is a call of Begin, then any other method or a callback that the replica has
// handed out, and then Flush. Turns must not overlap. Given the same turns, a replica always
// does the same thing.
package replica

import (
	"log/slog"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/session"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/tree/pages"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// Limits are bounds that no setting changes. The simulator makes them tiny, so that short
// runs reach them.
type Limits struct {
	History history.Limits
	Clients conn.Limits
	// Reclaim is the least number of bytes that is worth compacting the tree for.
	Reclaim int64
	// Backlog is how many bytes may be queued for a learner before the leader drops it.
	Backlog int
	// LastCounter is the zxid counter at which a leader steps down to begin a new epoch.
	LastCounter uint32
}

// DefaultLimits returns the limits of a real server.
func DefaultLimits() Limits {
	return Limits{History: history.DefaultLimits(), Clients: conn.DefaultLimits(), Reclaim: 4 << 20, Backlog: 256 << 20, LastCounter: 0xffff0000}
}

// An Env is everything that the driver, which is the real server or the simulator, provides. A
// replica has no other access to the world.
type Env struct {
	FS      vfs.FS
	Disk    history.Disk
	Network zab.Network
	Log     *slog.Logger
	Limits  Limits
	Auth    conn.Auth
	// Pool turns on the reuse of output buffers, which would make a simulation unrepeatable.
	Pool bool
	// Supply, if it is not nil, speeds up the loading of the tree.
	Supply pages.Supply
	// Refused is told why a client was turned away.
	Refused refusal.Func
	// Fail reports an error after which the process must end.
	Fail func(error)
	// SaveMembership durably stores the committed membership, the proposed one or nil, and
	// this server's own server.N line. It runs outside the event loop, so it may wait for
	// the disk.
	SaveMembership func(self quorum.Member, members, next *quorum.Membership) error
	// Reconfigured is called with this server's own server.N line each time a new membership
	// takes effect.
	Reconfigured func(self quorum.Member)
	// Appended, if it is not nil, is called with each txn that enters the log and the zxid
	// before it. The simulator's checker uses it.
	Appended func(prev txn.Zxid, payload []byte)
	// Admin says where this server's admin port is, for the other servers to pass on to operators.
	Admin string
	// Author, if it is not nil, is told the address and the user behind a session's writes, from the
	// given txn on. It must not wait.
	Author func(session int64, from txn.Zxid, address, user string)
}

// A Replica is one server.
type Replica struct {
	cfg    *config.Config
	env    Env
	clock  clock.Clock
	policy acl.Policy

	// treeLock is held for writing while txns are applied, and for reading while the
	// connections' goroutines answer reads.
	treeLock  sync.RWMutex
	store     *store.Store
	history   *history.History
	node      *zab.Node
	hub       *conn.Hub
	applier   applier
	discovery discovery

	serving, stopping bool
	// term describes the period under one leader in which this server is serving clients. If it
	// is not serving, this is the last such period.
	term zab.Term
	// haltedAt is when the server last stopped serving under a leader, or when the server
	// started.
	haltedAt time.Duration
	// leadership is nil unless this server is serving as the leader.
	leadership *leadership
	// readOnly means that the server has no leader, and serves read-only clients.
	readOnly bool

	nextSession int64
	passwords   session.Passwords
	locals      session.Locals
	// nextPrune is when expired local sessions are next removed.
	nextPrune time.Duration
	// sender is the method value r.send, made once to save an allocation for each write.
	sender conn.Sender

	// limits are the operator's limits, and badLimits is why the stored ones could not be read.
	limits    []limit.Rule
	badLimits error
	// drain is nil unless the server is shedding its clients.
	drain   *drain
	authors authors
	// nextSlowLog is the time from which a slow request may be logged again.
	nextSlowLog time.Duration

	stats Stats
	// overQuota counts, by namespace, the writes that this server, as leader, has refused for
	// exceeding a quota.
	overQuota map[string]int64
	// nextWarning holds, for each warning, the time from which it may be logged again.
	nextWarning map[string]time.Duration
}

// Open loads the data directory, and blocks while it reads the disk. The caller must then call
// Start in the first turn of the event loop.
func Open(cfg *config.Config, env Env) (*Replica, error) {
	r := &Replica{cfg: cfg, env: env, nextWarning: map[string]time.Duration{}, locals: session.Locals{}, passwords: session.Passwords{
		Secret: cfg.Sessions.Secret, IssueApache: cfg.Sessions.IssueApache, AcceptApache: cfg.Sessions.AcceptApache,
	}}
	r.applier.init(r)
	r.sender = r.send
	var err error
	if r.policy, err = acl.NewPolicy(cfg); err != nil {
		return nil, err
	}
	if cfg.Keeper {
		r.discovery.tree = tree.New(tree.Options{})
	}
	r.hub = conn.NewHub(r.connOptions(), &r.treeLock)
	if r.store, err = store.Open(StoreOptions(cfg, env.FS, env.Log)); err != nil {
		r.closeDiscovery()
		return nil, err
	}
	if r.history, err = history.Open(r.historyOptions()); err != nil {
		r.closeDiscovery()
		r.store.Close()
		return nil, err
	}
	r.history.Space.KeepReserve()
	r.node = zab.New(r.zabOptions())
	return r, nil
}

// Begin starts a turn of the event loop. The parameter `now` is a reading of a monotonic
// clock, and unixMs is a reading of the wall clock.
func (r *Replica) Begin(now time.Duration, unixMs int64) {
	if r.clock.Set(now, unixMs) {
		r.hub.Stalled(now)
	}
}

// Flush ends a turn of the event loop. It acts on the turn's input, and hands the output
// to the disk, the peers and the clients, in one batch for each.
func (r *Replica) Flush() {
	r.node.Flush()
	// The commits of this turn may have made room for writes that were waiting. A standalone
	// server answers sync requests at once, which makes room again, so limit the rounds.
	for round := 0; round < 8 && r.dispatch(); round++ {
		r.node.Flush()
	}
	r.hub.Flush()
}

// Start makes a member look for its leader, and a standalone server begin to serve.
func (r *Replica) Start() {
	r.nextSession = session.FirstID(r.cfg.ID, r.clock.UnixMs)
	r.haltedAt = r.clock.Now
	r.node.Start()
}

// Tick does the work that depends on time, such as timeouts and the expiry of sessions.
func (r *Replica) Tick() {
	r.node.Tick()
	r.history.Tick()
	r.tickLocal()
	r.hub.Sweep(r.clock.Now)
	r.tickDrain()
	r.logSlow()
	if r.leadership != nil {
		r.leadership.tick()
	}
	if t := r.history.Tree(); t.Untidy(r.env.Limits.Reclaim) {
		r.treeLock.Lock()
		t.Tidy(r.env.Limits.Reclaim)
		r.treeLock.Unlock()
	}
}

// AcceptPeer adds a connection that another server has made to one of the two peer ports.
func (r *Replica) AcceptPeer(port zab.Port, socket zab.Socket) *zab.Link {
	return r.node.Accept(port, socket)
}

// Stop leaves the ensemble in an orderly way: a leader first commits what it has proposed.
// When done is called, the log is durable, and each client's connection will close as soon
// as its replies have been written.
func (r *Replica) Stop(done func()) {
	r.stopping = true
	r.node.Stop(func() {
		r.history.Log.Checkpoint(func() {
			r.hub.DrainAll()
			done()
		})
	})
}

// Abandon closes the connections to all peers, and cancels a snapshot that is being written.
// It must be the last turn of the event loop.
func (r *Replica) Abandon() {
	r.node.Close()
	r.history.Snapshots.Cancel()
}

// Close frees the tree and closes the store. No Conn.Feed or disk job may be running.
func (r *Replica) Close() error {
	r.closeDiscovery()
	r.history.Close()
	return r.store.Close()
}

// warn logs a warning, but the same message at most once in ten seconds.
func (r *Replica) warn(message string, attrs ...any) {
	const warnEvery = 10 * time.Second
	if now := r.clock.Now; now >= r.nextWarning[message] {
		r.nextWarning[message] = now + warnEvery
		r.env.Log.Warn(message, attrs...)
	}
}
