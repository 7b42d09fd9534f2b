// Package memfs is an in-memory file system for tests and the simulator. It can
// simulate power cuts, a full disk, I/O errors and corrupted bytes.
//
// It is deterministic: the same calls and the same random source give the same
// result. It tracks durable state separately from state that is only visible,
// so a crash can lose anything that package vfs does not promise to keep. The
// caller decides when each fault happens.
package memfs

import (
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/zooid/zooid/internal/storage/vfs"
)

// unlimitedSpace is the free space reported by a file system that has no
// capacity limit.
const unlimitedSpace = 1 << 40

// An FS is a vfs.FS in memory.
type FS struct {
	mu      sync.Mutex
	dirs    map[string]bool
	files   map[string]*inode // as processes see them
	durable map[string]*inode // as the disk has them
	pending []nameChange      // the name changes that are not yet durable, oldest first
	locks   map[string]bool
	full    bool
	// capacity is 0 for no limit.
	capacity int64
	fault    func(op, name string) error
}

// New returns an empty file system.
func New() *FS {
	return &FS{
		dirs:    map[string]bool{"/": true, ".": true},
		files:   map[string]*inode{},
		durable: map[string]*inode{},
		locks:   map[string]bool{},
	}
}

// SetFault installs a function that is called before every operation except
// Close. If the function returns an error, the operation fails and has no
// effect. The exception is a failed sync, which forgets which bytes were dirty,
// as Linux does.
//
// The operations are open, create, size, rename, remove, mkdir, list, syncdir,
// lock, freespace, read, write, truncate, allocate and sync. The function is
// called with no lock held, so it may call Crash or Kill.
func (m *FS) SetFault(fault func(op, name string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

// SetFull sets whether the disk is full. On a full disk, creating a file or a
// directory and growing a file fail with ENOSPC.
func (m *FS) SetFull(full bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.full = full
}

// SetCapacity limits the sum of the files' sizes. Unlike with SetFull, the space
// that a removal frees can be used again. A capacity of 0 lifts the limit.
func (m *FS) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Used returns the sum of the files' sizes.
func (m *FS) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used()
}

func (m *FS) used() (bytes int64) {
	for _, n := range m.files {
		bytes += n.cache.size
	}
	return bytes
}

func (m *FS) free() int64 {
	switch {
	case m.full:
		return 0
	case m.capacity == 0:
		return unlimitedSpace
	}
	return max(0, m.capacity-m.used())
}

// Names returns the sorted paths of all files.
func (m *FS) Names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.files))
}

// Corrupt inverts one byte of a file, on the disk and in the cache. It does
// nothing if there is no such byte.
func (m *FS) Corrupt(name string, offset int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := m.files[filepath.Clean(name)]; n != nil {
		n.cache.invert(offset)
		n.disk.invert(offset)
	}
}

// do runs one operation under the lock, unless the fault function fails it.
func (m *FS) do(op, name string, run func() error) error {
	m.mu.Lock()
	fault := m.fault
	m.mu.Unlock()
	var err error
	if fault != nil {
		err = fault(op, name)
	}
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

// onFile runs an operation on a file under the lock. It fails if the fault
// function says so, or if the file does not exist.
func (m *FS) onFile(op, name string, run func(name string, n *inode) error) error {
	name = filepath.Clean(name)
	return m.do(op, name, func() error {
		if m.files[name] == nil {
			return fs.ErrNotExist
		}
		return run(name, m.files[name])
	})
}

// onDir runs an operation on a directory under the lock. It fails if the fault
// function says so, or if the directory does not exist.
func (m *FS) onDir(op, dir string, run func(dir string) error) error {
	dir = filepath.Clean(dir)
	return m.do(op, dir, func() error {
		if !m.dirs[dir] {
			return fs.ErrNotExist
		}
		return run(dir)
	})
}

// Open implements vfs.FS.
func (m *FS) Open(name string) (vfs.File, error) { return m.open(name, false) }

// OpenWrite implements vfs.FS.
func (m *FS) OpenWrite(name string) (vfs.File, error) { return m.open(name, true) }

func (m *FS) open(name string, writable bool) (f vfs.File, err error) {
	err = m.onFile("open", name, func(name string, n *inode) error {
		f = &file{fs: m, name: name, node: n, writable: writable}
		return nil
	})
	return f, err
}

// Create implements vfs.FS.
func (m *FS) Create(name string) (f vfs.File, err error) {
	name = filepath.Clean(name)
	err = m.do("create", name, func() error {
		switch {
		case !m.dirs[filepath.Dir(name)]:
			return fs.ErrNotExist
		case m.files[name] != nil:
			m.files[name].truncate(0)
		case m.full:
			return syscall.ENOSPC
		default:
			m.change(nameChange{to: name, node: &inode{}})
		}
		f = &file{fs: m, name: name, node: m.files[name], writable: true}
		return nil
	})
	return f, err
}

// Size implements vfs.FS.
func (m *FS) Size(name string) (size int64, err error) {
	err = m.onFile("size", name, func(_ string, n *inode) error {
		size = n.cache.size
		return nil
	})
	return size, err
}

// Rename implements vfs.FS.
func (m *FS) Rename(from, to string) error {
	return m.onFile("rename", from, func(from string, n *inode) error {
		if !m.dirs[filepath.Dir(to)] {
			return fs.ErrNotExist
		}
		m.change(nameChange{from: from, to: filepath.Clean(to), node: n})
		return nil
	})
}

// Remove implements vfs.FS.
func (m *FS) Remove(name string) error {
	return m.onFile("remove", name, func(name string, n *inode) error {
		m.change(nameChange{from: name, node: n})
		return nil
	})
}

// MkdirAll implements vfs.FS.
func (m *FS) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	return m.do("mkdir", dir, func() error {
		for d := dir; !m.dirs[d]; d = filepath.Dir(d) {
			if m.full {
				return syscall.ENOSPC
			}
			m.dirs[d] = true
		}
		return nil
	})
}

// List implements vfs.FS.
func (m *FS) List(dir string) (names []string, err error) {
	err = m.onDir("list", dir, func(dir string) error {
		names = appendChildren(appendChildren(nil, m.files, dir), m.dirs, dir)
		slices.Sort(names)
		return nil
	})
	return names, err
}

func appendChildren[V any](names []string, paths map[string]V, dir string) []string {
	for path := range paths {
		if path != dir && filepath.Dir(path) == dir {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

// SyncDir implements vfs.FS.
func (m *FS) SyncDir(dir string) error {
	return m.onDir("syncdir", dir, func(dir string) error {
		m.commit(dir)
		return nil
	})
}

// Lock implements vfs.FS.
func (m *FS) Lock(dir string) (held io.Closer, err error) {
	err = m.onDir("lock", dir, func(dir string) error {
		if m.locks[dir] {
			return vfs.ErrLocked
		}
		m.locks[dir], held = true, &lock{fs: m, dir: dir}
		return nil
	})
	return held, err
}

type lock struct {
	fs  *FS
	dir string // empty once released
}

func (l *lock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locks, l.dir)
	l.dir = ""
	return nil
}

// FreeSpace implements vfs.FS.
func (m *FS) FreeSpace(dir string) (free int64, err error) {
	err = m.onDir("freespace", dir, func(string) error {
		free = m.free()
		return nil
	})
	return free, err
}
