package store

import (
	"errors"
	"io"
	"io/fs"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// A Sink rebuilds a tree from the files.
type Sink interface {
	// Begin starts afresh from the body of a snapshot, or from a fresh tree if body
	// is nil. It reads body to its end, and fails if that is not exactly one tree.
	// It is called again if the snapshot proves bad.
	Begin(zxid txn.Zxid, body io.Reader) error
	// Apply applies the next txn, whose slices are valid only during the call.
	Apply(*txn.Txn)
	// Digest returns the tree's digest.
	Digest() uint64
	// DigestIsPortable reports whether every server computes that digest for this
	// tree. Apache's depends on its JVM's charset where a path is not ASCII.
	DigestIsPortable() bool
}

// Loaded describes the history that a sink was given.
type Loaded struct {
	// Empty says that there is none. The sink holds a fresh tree.
	Empty bool
	// Initialize says that the file of that name was there.
	Initialize bool
	// NoSnapshot says that the sink began with a fresh tree. Until a snapshot is
	// written, Truncate fails and Since has none to offer.
	NoSnapshot bool
	// Snapshot is the label of the snapshot, and Last the end of the history.
	Snapshot, Last txn.Zxid
	// LogTxns and LogBytes measure the log after Snapshot.
	LogTxns          int
	LogBytes         int64
	DigestMismatches int
	// Progress describes the history. Recorded, unless nil, is what SaveProgress
	// and NoteProgress had stored about it.
	Progress Progress
	Recorded *Progress
}

// Load feeds sink the whole history, cuts a torn tail, and makes sure that all
// it loaded is durable.
//
// After a *DamageError the files are as they were. The epoch methods and Install
// still work, and that Install keeps the old files as evidence.
func (s *Store) Load(sink Sink) (Loaded, error) {
	s.suspend()
	s.log.abandon()
	// A process that was killed may have left names that are visible but not durable.
	if err := s.dir.syncBoth(); err != nil {
		return Loaded{}, err
	}
	if err := s.dir.finishInstall(); err != nil {
		return Loaded{}, err
	}
	r := replay{opts: s.opts, dir: s.dir, sink: sink}
	err := r.run()
	s.keepOld = s.keepOld || asDamage(err) != nil || len(r.skipped) > 0
	if err == nil {
		r.Initialize, err = s.dir.hasInitialize()
	}
	if err == nil {
		err = s.settle(&r)
	}
	if err != nil {
		return Loaded{}, err
	}
	s.resume(state{base: r.Snapshot, last: r.Last, jumps: r.history.jumps, initialize: r.Initialize && r.Empty})
	return r.Loaded, nil
}

// Inspect is Load without a lock and without any change, so it works beside a
// running server. That server's purge or truncation may make it fail.
func Inspect(o Options, sink Sink) (Loaded, error) {
	o = o.withDefaults()
	r := replay{opts: o, dir: newDirectory(o), sink: sink}
	err := r.dir.checkLayout()
	if err == nil {
		err = r.run()
	}
	if err == nil {
		r.Initialize, err = r.dir.hasInitialize()
	}
	if err != nil {
		return Loaded{}, err
	}
	return r.Loaded, nil
}

func (d directory) hasInitialize() (bool, error) {
	_, err := d.Size(d.initializeFile())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// settle makes the files hold what was replayed, durably, and nothing else.
func (s *Store) settle(r *replay) error {
	for _, bad := range r.skipped {
		s.setUsable(bad.path, false)
		s.opts.Log.Warn("passed over a damaged snapshot; the logs make up for it", "error", bad.damage)
	}
	if err := s.cutTornTail(r.history); err != nil {
		return err
	}
	if !r.NoSnapshot {
		if err := s.dir.syncFile(r.snapshot); err != nil {
			return err
		}
	}
	leftovers := []string{s.dir.logTemp(), s.dir.snapshotTemp()}
	// An empty server keeps its permission to vote until it has a snapshot.
	if r.Initialize && !r.Empty {
		leftovers = append(leftovers, s.dir.initializeFile())
	}
	for _, path := range leftovers {
		if err := s.dir.removeIfPresent(path); err != nil {
			return err
		}
	}
	return nil
}

// cutTornTail keeps what it cuts, since damage can look like a torn tail.
func (s *Store) cutTornTail(h *history) error {
	if h.torn == 0 {
		return s.dir.cutLogs(h.logs, h.end, maxUnsynced, 0)
	}
	s.opts.Log.Warn("cutting a torn tail off the log", "file", h.logs[len(h.logs)-1].path, "bytes", h.torn, "last", h.last)
	set, err := s.dir.nextKeptSet()
	if err == nil {
		err = s.WithReserve(func() error { return s.dir.keepTail(h.logs, h.end, set) })
	}
	if err == nil {
		err = s.dir.cutLogs(h.logs, h.end, maxUnsynced, set)
	}
	if err != nil {
		return err
	}
	return s.reportKept(set, "the bytes of the torn tail")
}

// syncFile is for snapshots, which Apache does not sync.
func (d directory) syncFile(path string) error {
	f, err := d.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
