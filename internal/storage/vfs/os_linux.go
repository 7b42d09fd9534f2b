package vfs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Sync uses fdatasync, because syncing the file's timestamps too would cost a
// journal commit.
func (f osFile) Sync() error { return call(f.File, "fdatasync", unix.Fdatasync) }

func (f osFile) Allocate(off, n int64) error {
	err := call(f.File, "fallocate", func(fd int) error { return unix.Fallocate(fd, 0, off, n) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.writeZeros(off, n)
	}
	return err
}
