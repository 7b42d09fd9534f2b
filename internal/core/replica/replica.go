// Package replica is one server's logic, with no I/O: it joins client
// connections, Zab, the history and the leader's checking of writes.
//
// A shell runs it as one loop. Each turn is Begin, any of the other methods or a
// callback that the replica has handed out, and Flush. Turns must not overlap.
package replica

import (
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/clock"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/session"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// Limits are bounds that no setting changes. A simulation makes them tiny.
type Limits struct {
	History history.Limits
	// Backlog is how many bytes may be queued for a learner before it is dropped.
	Backlog int
	// LastCounter is the zxid counter at which a leader hands over.
	LastCounter uint32
}

// DefaultLimits returns the limits of a real server.
func DefaultLimits() Limits {
	return Limits{History: history.DefaultLimits(), Backlog: 256 << 20, LastCounter: 0xffff0000}
}

// An Env is all that a replica has of the world.
type Env struct {
	FS      vfs.FS
	Disk    history.Disk
	Network zab.Network
	Log     *slog.Logger
	Limits  Limits
	Auth    conn.Auth
	// Pool is conn.Options.Pool.
	Pool bool
	// Refused is told why a client was turned away.
	Refused refusal.Func
	// Fail reports an error after which the process must end.
	Fail func(error)
	// SaveMembership is as in zab.Options, and Reconfigured as in zab.Machine.
	SaveMembership func(self quorum.Member, members, next *quorum.Membership) error
	Reconfigured   func(self quorum.Member)
	// Appended is history.Options.Appended.
	Appended func(prev txn.Zxid, payload []byte)
}

// A Replica is one server.
type Replica struct {
	cfg    *config.Config
	env    Env
	clock  clock.Clock
	policy acl.Policy

	treeLock sync.RWMutex
	store    *store.Store
	history  *history.History
	node     *zab.Node
	hub      *conn.Hub

	serving, stopping bool
	term              zab.Term // the present one, or the last
	// office is what a leader keeps for its term.
	office      *office
	nextSession int64
	unsent      []wire.Request
	stats       Stats
	// overQuota counts, by namespace, the writes that this server has refused as leader.
	overQuota map[string]int64

	passwords session.Passwords
	locals    session.Locals
	readOnly  bool
	// halted is when the last term ended.
	halted, nextPrune time.Duration
	nextWarning       map[string]time.Duration
}

// StoreOptions returns the store's part of the settings.
func StoreOptions(cfg *config.Config, fs vfs.FS, log *slog.Logger) store.Options {
	return store.Options{
		FS: fs, DataDir: cfg.DataDir, LogDir: cfg.DataLogDir, Log: log,
		AutoCreate: cfg.AutoCreateDataDir, TrustEmpty: cfg.TrustEmptySnapshot, NoSync: !cfg.ForceSync,
		Compression: cfg.SnapshotCompression, Digests: cfg.TreeDigest, PreAlloc: cfg.PreAllocSize,
	}
}

// MarkDir returns history.Options.MarkDir.
func MarkDir(cfg *config.Config) string { return filepath.Join(cfg.DataDir, "version-2") }

// Open loads the data directory. The first turn of the loop then calls Start.
func Open(cfg *config.Config, env Env) (*Replica, error) {
	r := &Replica{cfg: cfg, env: env, nextWarning: map[string]time.Duration{}, locals: session.Locals{}, passwords: session.Passwords{
		Secret: cfg.Sessions.Secret, IssueApache: cfg.Sessions.IssueApache, AcceptApache: cfg.Sessions.AcceptApache,
	}}
	var err error
	if r.policy, err = acl.NewPolicy(cfg); err != nil {
		return nil, err
	}
	r.hub = conn.NewHub(conn.Options{
		Policy: &r.policy, Auth: env.Auth, MaxFrame: cfg.MaxBuffer, Tick: cfg.TickTime, Pool: env.Pool, Refused: env.Refused,
		Upgrade: cfg.Sessions.Upgrade,
	}, &r.treeLock)
	if r.store, err = store.Open(StoreOptions(cfg, env.FS, env.Log)); err != nil {
		return nil, err
	}
	if r.history, err = history.Open(r.historyOptions()); err != nil {
		r.store.Close()
		return nil, err
	}
	r.history.KeepReserve()
	r.node = zab.New(r.zabOptions())
	return r, nil
}

func (r *Replica) historyOptions() history.Options {
	cfg := r.cfg
	// Members snapshot at different times, between half of the setting and all of it.
	stagger := func(n int64) int64 { return n - n/2*(cfg.ID*5&7)/8 }
	return history.Options{
		Store: r.store, Disk: r.env.Disk, Clock: &r.clock, Log: r.env.Log, Limits: r.env.Limits.History,
		Tree: tree.Options{ExtendedTypes: cfg.ExtendedTypes}, TreeLock: &r.treeLock,
		FS: r.env.FS, MarkDir: MarkDir(cfg),
		Member: len(cfg.Members) > 0, AutoCreate: cfg.AutoCreateDB,
		SnapCount: stagger(int64(cfg.SnapCount)), SnapSize: stagger(cfg.SnapSizeLimit),
		PurgeInterval: cfg.PurgeInterval, Retain: cfg.SnapRetainCount,
		Apply: r.apply, Replace: r.replace, Fail: r.env.Fail, Appended: r.env.Appended,
	}
}

func (r *Replica) zabOptions() zab.Options {
	// identities is room for what travels with a request.
	const identities = 1 << 20
	cfg, save := r.cfg, r.env.SaveMembership
	if !cfg.Reconfig.Enabled {
		save = nil
	}
	return zab.Options{
		ID:         cfg.ID,
		Membership: cfg.Membership(), Self: cfg.Self(), Next: cfg.Reconfig.Next, SaveMembership: save,
		Network: r.env.Network, Machine: (*machine)(r), History: r.history, Clock: &r.clock, Log: r.env.Log,
		InitLimit: time.Duration(cfg.InitLimit) * cfg.TickTime, SyncLimit: r.syncLimit(),
		SilenceLimit: min(cfg.SilenceLimit, r.syncLimit()), DialLimit: cfg.CnxTimeout,
		Lease: r.lease(), PingInterval: min(r.lease()/8, cfg.TickTime/2),
		MaxRequest: r.maxTxn() + identities, MaxBacklog: max(r.env.Limits.Backlog, 4*r.maxTxn()),
		LastCounter: r.env.Limits.LastCounter,
	}
}

func (r *Replica) syncLimit() time.Duration { return time.Duration(r.cfg.SyncLimit) * r.cfg.TickTime }

// lease leaves a client, which gives up after two thirds of its timeout in
// silence, time to do so before its session can expire.
func (r *Replica) lease() time.Duration { return min(r.cfg.SilenceLimit, r.cfg.MinSessionTimeout/3) }

func (r *Replica) maxTxn() int { return r.cfg.MaxBuffer + r.cfg.MaxBufferExtra }

// TickInterval returns how often the shell must call Tick.
func (r *Replica) TickInterval() time.Duration {
	return min(max(r.lease()/8, time.Millisecond), 20*time.Millisecond)
}

// BusyLimit returns for how long of one turn the shell may tell peers that this
// server is busy. A longer turn counts as a failure.
func (r *Replica) BusyLimit() time.Duration { return r.syncLimit() }

// Begin starts a turn of the loop. now is monotonic.
func (r *Replica) Begin(now time.Duration, unixMs int64) {
	if r.clock.Set(now, unixMs) {
		r.hub.Stalled(now)
	}
}

// Flush ends a turn of the loop.
func (r *Replica) Flush() {
	r.node.Flush()
	r.hub.Flush()
}

// Start joins the ensemble, or serves alone.
func (r *Replica) Start() {
	r.nextSession = session.FirstID(r.cfg.ID, r.clock.UnixMs)
	r.halted = r.clock.Now
	r.node.Start()
}

// Tick lets time pass.
func (r *Replica) Tick() {
	r.node.Tick()
	r.history.Tick()
	r.tickLocal()
	r.hub.Sweep(r.clock.Now)
	if r.office != nil {
		r.office.tick()
	}
}

// AcceptPeer adds a connection from another server.
func (r *Replica) AcceptPeer(port zab.Port, socket zab.Socket) *zab.Link {
	return r.node.Accept(port, socket)
}

// Stop hands over if this server leads, and leaves. When it calls done the log
// is durable, and each client's connection closes after the replies it is owed.
func (r *Replica) Stop(done func()) {
	r.stopping = true
	r.node.Stop(func() {
		r.hub.DrainAll()
		done()
	})
}

// Abandon ends every link and the snapshot that is being written. It is the last turn.
func (r *Replica) Abandon() {
	r.node.Close()
	r.history.CancelSnapshot()
}

// Close frees the tree and the directory. No Feed or disk job may be running.
func (r *Replica) Close() error {
	r.history.Close()
	return r.store.Close()
}

// FreeSpace returns the room left for data. It is for any goroutine.
func (r *Replica) FreeSpace() (int64, error) { return r.store.FreeSpace() }

// replace ends the local sessions too: nothing says which of them became global.
func (r *Replica) replace(t *tree.Tree) {
	clear(r.locals)
	r.hub.SetTree(t)
}

func (r *Replica) apply(x *txn.Txn) {
	if x.Type == wire.OpCreateSession {
		delete(r.locals, x.Session)
	}
	if prepare.IsResume(x) {
		r.hub.CloseSession(x.Session)
	}
	r.hub.Apply(x, r.clock.Now)
	r.notePropagation(x)
	if r.office != nil {
		r.office.preparer.Applied(x.Zxid)
	}
}
