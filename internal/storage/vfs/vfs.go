// Package vfs is the small file-system interface that the store needs, so that
// tests and the simulator can substitute their own disk.
//
// It promises no more than POSIX does. A file's bytes and size are durable
// after Sync. The creation, renaming or removal of a file is durable after
// SyncDir. Until the caller has synced, a power cut may keep any part of a
// change.
package vfs

import (
	"errors"
	"io"
	"syscall"
)

// ErrLocked means that another process holds a directory's lock.
var ErrLocked = errors.New("directory is locked")

// An FS is a file system. It is safe for concurrent use. A name that does not
// exist gives an error that matches fs.ErrNotExist.
type FS interface {
	// Open opens a file for reading.
	Open(name string) (File, error)
	// OpenWrite opens an existing file for reading and writing.
	OpenWrite(name string) (File, error)
	// Create makes a file, or empties it, and opens it as OpenWrite does.
	Create(name string) (File, error)
	// Size returns the size of a file.
	Size(name string) (int64, error)
	// Rename moves a file atomically, replacing any file at the new name.
	Rename(from, to string) error
	// Remove deletes a file.
	Remove(name string) error

	// MkdirAll makes a directory and its missing parents, durably.
	MkdirAll(dir string) error
	// List returns the sorted base names of the entries in a directory.
	List(dir string) ([]string, error)
	// SyncDir makes every earlier creation, renaming and removal of a file in a
	// directory durable.
	SyncDir(dir string) error
	// Lock takes an exclusive lock on a directory, which lasts until Close or the
	// end of the process. It fails with ErrLocked instead of waiting.
	Lock(dir string) (io.Closer, error)
	// FreeSpace returns the bytes that can still be written in a directory.
	FreeSpace(dir string) (int64, error)
}

// A File is an open file. It stays usable after its name is moved or removed.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Allocate reserves disk space for n bytes at off, and grows the file to hold
	// them. off must be beyond everything written so far. The new bytes read as
	// zeros.
	Allocate(off, n int64) error
	// Sync makes the bytes and the size durable. After a failure, bytes that
	// still read back correctly may never reach the disk unless written again.
	Sync() error
}

// IsNoSpace reports whether err says that a disk or a quota is full.
func IsNoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
