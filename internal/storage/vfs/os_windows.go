package vfs

import (
	"errors"
	"io"
)

// On Windows, no server stores its data on disk: zooidtest keeps the data in
// memory. Only configuration files are accessed through these functions.

// Writable always returns nil on Windows. A missing permission shows only when
// the write is attempted.
func Writable(string) error { return nil }

// SyncDir does nothing, because Windows cannot sync a directory.
func (osFS) SyncDir(string) error { return nil }

func (osFS) Lock(string) (io.Closer, error)  { return nil, errors.ErrUnsupported }
func (osFS) FreeSpace(string) (int64, error) { return 0, errors.ErrUnsupported }

// DescriptorLimit reports that no limit on open files is known on Windows.
func DescriptorLimit() (most int64, known bool) { return 0, false }
