package replica

import (
	"log/slog"
	"path/filepath"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// StoreOptions turns the settings in cfg into the options of package store, which keeps the
// snapshots and the txn logs on disk.
func StoreOptions(cfg *config.Config, fs vfs.FS, log *slog.Logger) store.Options {
	return store.Options{
		FS: fs, DataDir: cfg.DataDir, LogDir: cfg.DataLogDir, Log: log,
		AutoCreate: cfg.AutoCreateDataDir, TrustEmpty: cfg.TrustEmptySnapshot, NoSync: !cfg.ForceSync,
		Compression: cfg.SnapshotCompression, Digests: cfg.TreeDigest, PreAlloc: cfg.PreAllocSize,
	}
}

// MarkerDir returns the directory in which the server keeps its distrust marker, the file that
// says that its data must not be used.
func MarkerDir(cfg *config.Config) string { return filepath.Join(cfg.DataDir, "version-2") }

func (r *Replica) connOptions() conn.Options {
	return conn.Options{
		Policy: &r.policy, Limits: r.env.Limits.Clients, Clock: &r.clock, Auth: r.env.Auth, MaxFrame: r.cfg.MaxBuffer, Tick: r.cfg.TickTime,
		Upgrade: r.cfg.Sessions.Upgrade, Pool: r.env.Pool, Refused: r.env.Refused, Slow: r.cfg.Monitoring.SlowRequest, Explain: r.explain,
		Discovery: r.discovery.tree,
	}
}

func (r *Replica) treeOptions() tree.Options {
	return tree.Options{ExtendedTypes: r.cfg.ExtendedTypes, Supply: r.env.Supply}
}

func (r *Replica) historyOptions() history.Options {
	cfg := r.cfg
	// stagger lowers a snapshot threshold by up to half, by an amount that depends on the
	// server's id. So the members do not all write their snapshots at the same time.
	stagger := func(n int64) int64 { return n - n/2*(cfg.ID*5&7)/8 }
	limits := r.env.Limits.History
	if len(cfg.Members) == 0 {
		limits.Recent = 0 // Recent txns are kept for learners, and a standalone server has none.
	}
	return history.Options{
		Store: r.store, Disk: r.env.Disk, Clock: &r.clock, Logger: r.env.Log, Limits: limits,
		Tree: r.treeOptions(), TreeLock: &r.treeLock,
		FS: r.env.FS, MarkerDir: MarkerDir(cfg),
		Member: len(cfg.Members) > 0, AutoCreate: cfg.AutoCreateDB,
		SnapCount: stagger(int64(cfg.SnapCount)), SnapSize: stagger(cfg.SnapSizeLimit),
		PurgeInterval: cfg.PurgeInterval, Retain: cfg.SnapRetainCount,
		Replaced: r.treeReplaced, Fail: r.env.Fail, Appended: r.env.Appended,
	}
}

func (r *Replica) zabOptions() zab.Options {
	// A forwarded request carries its client's identities, so its packet needs room for them too.
	const roomForIdentities = 1 << 20
	cfg, h := r.cfg, r.history
	opts := zab.Options{
		ID: cfg.ID, Membership: cfg.Membership(), Self: cfg.Self(), Next: cfg.Reconfig.Next, Admin: r.env.Admin, Keeper: cfg.Keeper,
		Log: &h.Log, Epochs: &h.Epochs, Integrity: &h.Integrity, Transfer: transfer{r},
		State: &r.applier, Service: service{r},
		Network: r.env.Network, Clock: &r.clock, Logger: r.env.Log,
		InitLimit: time.Duration(cfg.InitLimit) * cfg.TickTime, SyncLimit: r.syncLimit(),
		SilenceLimit: min(cfg.SilenceLimit, r.syncLimit()), DialLimit: cfg.CnxTimeout,
		Lease: r.leaseLength(), PingInterval: min(r.leaseLength()/8, cfg.TickTime/2),
		MaxRequest: r.maxTxn() + roomForIdentities, MaxBacklog: max(r.env.Limits.Backlog, 4*r.maxTxn()),
		LastCounter: r.env.Limits.LastCounter,
	}
	if cfg.Reconfig.Enabled && r.env.SaveMembership != nil {
		opts.Memberships = membershipStore{r}
	}
	return opts
}

func (r *Replica) syncLimit() time.Duration { return time.Duration(r.cfg.SyncLimit) * r.cfg.TickTime }

// leaseLength returns how long a serving lease lasts: the time for which a server may answer
// clients after a quorum has answered the leader's heartbeat. A client gives up on a server
// after two thirds of its session timeout in silence. The lease is at most the remaining
// third, so the client of a server that is cut off always notices before its session can
// expire.
func (r *Replica) leaseLength() time.Duration {
	return min(r.cfg.SilenceLimit, r.cfg.MinSessionTimeout/3)
}

func (r *Replica) maxTxn() int { return r.cfg.MaxBuffer + r.cfg.MaxBufferExtra }

// TickInterval returns how often Tick must be called.
func (r *Replica) TickInterval() time.Duration {
	return min(max(r.leaseLength()/8, time.Millisecond), 20*time.Millisecond)
}

// BusyLimit returns how long peers may be told that this server is alive while one turn of its
// event loop runs on. After that, those messages must stop, so that the peers time the server
// out.
func (r *Replica) BusyLimit() time.Duration { return r.syncLimit() }
