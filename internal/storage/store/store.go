// Package store keeps a server's history on disk, in the format of Apache
// ZooKeeper's data directory: txn logs, snapshots and the epoch files.
//
// What a call has stored is durable when it returns, and a crash in the middle
// of a call leaves a history that loads. A torn tail is cut; any other damage is
// reported and never skipped. The store has no goroutine, clock or randomness,
// and does not look inside the body of a snapshot.
//
// One goroutine calls Load, Append, Roll, Truncate, Install, and the epoch and
// progress methods. A second may call WriteSnapshot and Purge, except during Load,
// Truncate and Install. Any may call Since and FreeSpace.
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
	// FS defaults to the machine's own.
	FS vfs.FS
	// DataDir and LogDir are the parents of version-2. LogDir defaults to DataDir.
	DataDir, LogDir string
	// AutoCreate makes missing directories.
	AutoCreate bool
	// TrustEmpty replays logs that have no snapshot onto a fresh tree.
	TrustEmpty bool
	// NoSync lets Append return before its txns are durable.
	NoSync bool
	// Compression of new snapshots is "", "gz" or "snappy".
	Compression string
	// Digests puts the tree's digest in snapshots, and counts mismatches in a load.
	Digests bool
	// PreAlloc is how many bytes a log claims at a time; 0 is the default.
	PreAlloc int64
	// Log hears of repairs. It may be nil.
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

	// era changes before and after history is rewritten, which ends every Catchup.
	era atomic.Int64

	mu    sync.Mutex
	state state
	// unusable holds the paths of snapshots that proved damaged.
	unusable map[string]bool
}

// state is what the store knows about the history in its files.
type state struct {
	// ready is false while the files may differ from what the caller believes.
	ready bool
	// From base on, the logs hold exactly this server's history. Below it Apache
	// may have left holes and dead branches.
	base txn.Zxid
	last txn.Zxid
	// jumps are all the changes of epoch since base.
	jumps jumps
	// initialize says that the file of that name awaits the first snapshot.
	initialize bool
}

// Open makes and locks the directories. It changes no data.
func Open(o Options) (*Store, error) {
	o = o.withDefaults()
	if o.Compression != "" && o.Compression != gzipMethod && o.Compression != snappyMethod {
		return nil, fmt.Errorf("unknown snapshot compression %q; use %s or %s", o.Compression, gzipMethod, snappyMethod)
	}
	s := &Store{opts: o, dir: newDirectory(o), unusable: map[string]bool{}}
	s.log = logWriter{dir: s.dir, preAlloc: o.PreAlloc, noSync: o.NoSync}
	if err := s.claim(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) claim() error {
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

// Close gives back the log's spare space and unlocks the directories.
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

// suspend comes before any rewrite of history, so that a rewrite that fails
// half way leaves a store that refuses to build on it.
func (s *Store) suspend() {
	s.update(func(st *state) { st.ready = false })
	s.era.Add(1)
}

func (s *Store) resume(st state) {
	s.era.Add(1)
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

// snapshotFor returns the newest of snaps at or below z that is not known to be
// damaged.
func (s *Store) snapshotFor(snaps []entry, z txn.Zxid) (entry, bool) {
	for i := countUpTo(snaps, z) - 1; i >= 0; i-- {
		if s.usable(snaps[i].path) {
			return snaps[i], true
		}
	}
	return entry{}, false
}
