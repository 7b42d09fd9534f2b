package vfs

import (
	"errors"
	"io"
)

// No server keeps its data on a Windows disk: zooidtest keeps it in memory there.
// Only configuration files come this way.

// Writable leaves it to the write to find out.
func Writable(string) error { return nil }

// SyncDir does nothing, because Windows cannot sync a directory.
func (osFS) SyncDir(string) error { return nil }

func (osFS) Lock(string) (io.Closer, error)  { return nil, errors.ErrUnsupported }
func (osFS) FreeSpace(string) (int64, error) { return 0, errors.ErrUnsupported }

// DescriptorLimit knows of no limit.
func DescriptorLimit() (most int64, known bool) { return 0, false }
