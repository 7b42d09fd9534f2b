package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/zooid/zooid/internal/storage/vfs"
)

const (
	reserveName = "zooid-reserve"
	// reserveSteps is the number of pieces in which the reserve file's disk space
	// is allocated, so that a disk with too little room for the whole reserve
	// still provides part of it.
	reserveSteps = 16
)

// A reserve is a file that only occupies disk space. When the disk is full, it
// is deleted to make room for the small files that an election must write. It
// has no content, so it is never fsynced.
type reserve struct {
	mu   sync.Mutex
	size int64 // the size that the file should have
}

func (d directory) reserveFile() string { return filepath.Join(d.snapDir, reserveName) }

// KeepReserve grows the reserve file, which sets space aside in case the disk
// fills up, to `size` bytes. After ErrNoSpace, the file holds as much as there
// was room for. It is safe to call from any goroutine.
func (s *Store) KeepReserve(size int64) error {
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	s.reserve.size = size
	return retryable(s.dir.growReserve(size))
}

// WithReserve calls the callback `write`, which must store a small file in the
// data directory and be safe to repeat. If the disk is full, WithReserve
// deletes the reserve file, which occupies space for just this purpose, and
// calls `write` again. WithReserve is safe to call from any goroutine.
func (s *Store) WithReserve(write func() error) error {
	err := write()
	if !vfs.IsNoSpace(err) {
		return err
	}
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	if failed := s.dir.Remove(s.dir.reserveFile()); errors.Is(failed, fs.ErrNotExist) {
		return retryable(err)
	} else if failed != nil {
		return retryable(failed)
	}
	// Some file systems free the space only when the removal is durable.
	if err := s.dir.SyncDir(s.dir.snapDir); err != nil {
		return err
	}
	err = write()
	// Recreate the reserve file from the remaining space, before the log can take
	// that space. If this fails, the next KeepReserve tries again.
	_ = s.dir.growReserve(s.reserve.size)
	return retryable(err)
}

func (d directory) growReserve(size int64) error {
	held, err := d.Size(d.reserveFile())
	open := d.OpenWrite
	if errors.Is(err, fs.ErrNotExist) {
		open, err = d.Create, nil
	}
	if err != nil || held >= size {
		return err
	}
	f, err := open(d.reserveFile())
	if err != nil {
		return err
	}
	for step := max(size/reserveSteps, 1); held < size && err == nil; held += step {
		err = f.Allocate(held, min(step, size-held))
	}
	return errors.Join(err, f.Close())
}
