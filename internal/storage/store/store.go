// Package store keeps a server's history on disk, in the format of Apache
// ZooKeeper's data directory: txn logs, snapshots and the epoch files. It adds
// a progress file, which reveals lost txns, and kept files, which hold whatever
// was removed from the history.
//
// What a call has stored is durable when the call returns, and a crash in the
// middle of a call leaves a history that loads. A torn tail (the incomplete
// last write before a crash) is cut off. Any other damage is reported and never
// skipped. The store has no goroutine, clock or randomness, and leaves the body
// of a snapshot to its caller.
//
// One goroutine calls Load, Append, Roll, Truncate, Install, and the epoch and
// progress methods. A second goroutine may call WriteSnapshot and Purge, except
// during Load, Truncate and Install. Any goroutine may call Store.Since and
// Store.FreeSpace.
package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

const defaultPreAlloc = 16 << 20

// Options say where a store is and how it writes.
type Options struct {
	// FS defaults to the operating system's file system.
	FS vfs.FS
	// DataDir holds the snapshots and LogDir holds the logs, each in a
	// subdirectory named version-2. LogDir defaults to DataDir.
	DataDir, LogDir string
	// AutoCreate makes missing directories.
	AutoCreate bool
	// TrustEmpty allows logs without a snapshot, as ZooKeeper 3.4 may leave them.
	// They are replayed onto a fresh tree.
	TrustEmpty bool
	// NoSync lets Append return before its txns are durable.
	NoSync bool
	// Compression of new snapshots is "", "gz" or "snappy".
	Compression string
	// Digests stores the tree's digest in snapshots, and makes Load check the
	// tree against the stored digests.
	Digests bool
	// PreAlloc is how many bytes of a log are preallocated at a time. 0 selects
	// the default.
	PreAlloc int64
	// Log receives messages about repairs, purges, and the copies that are kept of
	// removed data. It may be nil.
	Log *slog.Logger
}

func (o Options) withDefaults() Options {
	if o.FS == nil {
		o.FS = vfs.OS()
	}
	if o.LogDir == "" {
		o.LogDir = o.DataDir
	}
	if o.PreAlloc <= 0 {
		o.PreAlloc = defaultPreAlloc
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	return o
}

// A Store is an open data directory. It takes txns and snapshots only after a
// Load or an Install has succeeded.
type Store struct {
	opts  Options
	dir   directory
	locks []io.Closer
	log   logWriter

	progress progressWriter
	// keepOld makes the next Install keep the files that it replaces.
	keepOld bool
	reserve reserve

	// generation is incremented before and after the history is loaded, truncated
	// or replaced. A Catchup fails once it sees a change.
	generation atomic.Int64

	mu    sync.Mutex
	state state
	// unusable holds the paths of snapshots that proved damaged.
	unusable map[string]bool
}

// state is what the store knows about the history in its files.
type state struct {
	// ready is false before the first Load or Install, during a rewrite of the
	// history, and after a failed write. The files may then differ from what the
	// caller believes, so the store refuses to build on them.
	ready bool
	// base is a zxid. Above it, the logs hold exactly this server's history.
	// Below it, Apache may have left holes, or dead branches: txns that a leader
	// later discarded.
	base txn.Zxid
	last txn.Zxid
	// jumps lists every change of epoch after the zxid in the field `base`.
	jumps jumps
	// initialize means that the file named "initialize" exists, and must be
	// removed once the first snapshot is written.
	initialize bool
}

// Open locks the directories, after creating them if AutoCreate is set. It
// changes no data.
func Open(o Options) (*Store, error) {
	o = o.withDefaults()
	if o.Compression != "" && o.Compression != gzipMethod && o.Compression != snappyMethod {
		return nil, fmt.Errorf("unknown snapshot compression %q; use %s or %s", o.Compression, gzipMethod, snappyMethod)
	}
	s := &Store{opts: o, dir: newDirectory(o), unusable: map[string]bool{}}
	s.log = logWriter{dir: s.dir, preAlloc: o.PreAlloc, noSync: o.NoSync}
	if err := s.lockDirectories(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) lockDirectories() error {
	for _, dir := range s.dir.both() {
		if s.opts.AutoCreate {
			if err := s.dir.MkdirAll(dir); err != nil {
				return err
			}
		}
		lock, err := s.dir.Lock(dir)
		switch {
		case errors.Is(err, vfs.ErrLocked):
			return fmt.Errorf("%s: %w by another zooid; stop that one, or give each its own directory", dir, vfs.ErrLocked)
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s: %w, and zookeeper.datadir.autocreate is false; create the directory", dir, fs.ErrNotExist)
		case err != nil:
			return err
		}
		s.locks = append(s.locks, lock)
	}
	return s.dir.checkLayout()
}

// Close releases the log's preallocated space and unlocks the directories.
func (s *Store) Close() error {
	s.suspend()
	s.progress.close()
	err := s.log.finish()
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	s.locks = nil
	return err
}

// FreeSpace returns the free bytes on the fuller of the store's disks.
func (s *Store) FreeSpace() (int64, error) {
	free, err := s.dir.FreeSpace(s.dir.snapDir)
	if err != nil || s.dir.logDir == s.dir.snapDir {
		return free, err
	}
	logFree, err := s.dir.FreeSpace(s.dir.logDir)
	return min(free, logFree), err
}

func (s *Store) current() (state, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.state.ready {
		return state{}, errNotReady
	}
	return s.state, nil
}

func (s *Store) update(change func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// suspend makes the store refuse writes until s.resume is called, and
// invalidates every Catchup. Call it before rewriting the history, so that
// nothing is appended to a rewrite that failed half way.
func (s *Store) suspend() {
	s.update(func(st *state) { st.ready = false })
	s.generation.Add(1)
}

func (s *Store) resume(st state) {
	s.generation.Add(1)
	st.ready = true
	s.update(func(old *state) { *old = st })
}

func (s *Store) setUsable(path string, usable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if usable {
		delete(s.unusable, path)
	} else {
		s.unusable[path] = true
	}
}

func (s *Store) usable(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.unusable[path]
}

// snapshotFor returns the newest snapshot in `snaps` whose zxid is at most z.
// It skips snapshots that are known to be damaged.
func (s *Store) snapshotFor(snaps []entry, z txn.Zxid) (entry, bool) {
	for i := countUpTo(snaps, z) - 1; i >= 0; i-- {
		if s.usable(snaps[i].path) {
			return snaps[i], true
		}
	}
	return entry{}, false
}
