package store

import (
	"errors"
	"io"
	"io/fs"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// A Sink rebuilds a tree from the files.
type Sink interface {
	// Begin discards the sink's tree and loads another from the body of a
	// snapshot. A nil body means a fresh tree. Begin must read the body to its
	// end, and fail unless the body holds exactly one tree. Begin is called again
	// if the snapshot turns out to be damaged.
	Begin(zxid txn.Zxid, body io.Reader) error
	// Apply applies the next txn, whose slices are valid only during the call.
	Apply(*txn.Txn)
	// Digest returns the tree's digest.
	Digest() uint64
	// DigestIsPortable reports whether every server would compute the same digest
	// for this tree. If a path is not ASCII, Apache's digest depends on the JVM's
	// default charset.
	DigestIsPortable() bool
}

// Loaded describes the history that a load has fed to its Sink.
type Loaded struct {
	// Empty means that the directory holds no history. The sink has a fresh tree.
	Empty bool
	// Initialize means that the file named "initialize" exists. With that file,
	// an operator lets an empty server vote although db.autocreate is off.
	Initialize bool
	// NoSnapshot means that no snapshot was loaded, so the sink began with a
	// fresh tree. Until a snapshot is written, Store.Truncate fails, and
	// Store.Since cannot offer a snapshot to a follower.
	NoSnapshot bool
	// Snapshot is the zxid of the snapshot that was loaded, and Last is the zxid
	// at which the history ends.
	Snapshot, Last txn.Zxid
	// LogTxns and LogBytes are the number and total size of the log records that
	// were replayed after the snapshot.
	LogTxns          int
	LogBytes         int64
	DigestMismatches int
	// Progress describes the loaded history. It combines what the logs show with
	// what the server last recorded in the file zooid-progress.
	Progress Progress
	// Recorded is the content of the progress file, in which the server recorded
	// how far its history had got. It is nil if there is no valid file, or if the
	// file describes an earlier history.
	Recorded *Progress
}

// Load feeds the whole history to the given Sink, cuts off a torn tail (an
// incomplete last write), and makes everything that it loaded durable.
//
// After a *DamageError, the damaged history is unchanged. The epoch methods and
// Install still work, and the next Install keeps the old files as evidence.
func (s *Store) Load(sink Sink) (Loaded, error) {
	s.suspend()
	s.log.abandon()
	// A killed process may have created, renamed or removed files without syncing
	// the directories.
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
		err = s.finishLoad(&r)
	}
	if err != nil {
		return Loaded{}, err
	}
	s.resume(state{base: r.Snapshot, last: r.Last, jumps: r.history.jumps, initialize: r.Initialize && r.Empty})
	return r.Loaded, nil
}

// Inspect feeds the whole history to the given Sink, like Load, but takes no
// lock and changes nothing. So it works while a server is running, although a
// purge or a truncation by that server may make it fail.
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

// finishLoad makes the files match what was replayed. It cuts off a torn tail
// (an incomplete last write), fsyncs the newest log and the snapshot, and
// removes leftover temporary files.
func (s *Store) finishLoad(r *replay) error {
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
	// The "initialize" file lets an empty server vote. On an empty server the
	// file stays until the first snapshot, so that a crash does not lose that
	// permission.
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

// cutTornTail ends the logs at the last good record, and rewrites and fsyncs
// their tail. Bytes after that record look like an incomplete last write, but
// could be damage. So they are saved in zooid-kept files.
func (s *Store) cutTornTail(h *historyReader) error {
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

// syncFile makes an existing file durable. Snapshots need this because Apache
// does not sync them.
func (d directory) syncFile(path string) error {
	f, err := d.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
