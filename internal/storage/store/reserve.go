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
	// reserveSteps is in how many parts the reserve is claimed, so that a disk
	// with too little room for all of it still gives what it has.
	reserveSteps = 16
)

// A reserve is a file that holds space for the small files that an election writes.
// It has no content, so it is never synced.
type reserve struct {
	mu   sync.Mutex
	size int64 // that it should have
}

func (d directory) reserveFile() string { return filepath.Join(d.snapDir, reserveName) }

// KeepReserve grows the reserve to size bytes. After ErrNoSpace it holds as much
// as there was room for. It is for any goroutine.
func (s *Store) KeepReserve(size int64) error {
	s.reserve.mu.Lock()
	defer s.reserve.mu.Unlock()
	s.reserve.size = size
	return retryable(s.dir.growReserve(size))
}

// WithReserve runs write, which stores a small file in the data directory and can
// be repeated. If the disk is full, it gives up the reserve and runs write again.
// It is for any goroutine.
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
	// Take back what is left before the log does. KeepReserve makes up for a failure.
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
