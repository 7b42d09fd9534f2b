package memfs

import (
	"io"
	"io/fs"
	"syscall"
)

// A file is an open handle. The function installed by SetFault receives the
// name under which the file was opened, even after a rename.
type file struct {
	fs       *FS
	name     string
	node     *inode
	writable bool
	closed   bool
}

func (f *file) do(op string, run func()) error {
	return f.fs.do(op, f.name, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		run()
		return nil
	})
}

// modify runs an operation that changes the file and may grow it to the size
// given in `end`. It fails if the file is closed or read-only, or if the disk
// has no room for that size.
func (f *file) modify(op string, end int64, run func()) error {
	return f.fs.do(op, f.name, func() error {
		switch {
		case f.closed:
			return fs.ErrClosed
		case !f.writable:
			return syscall.EBADF
		case end-f.node.cache.size > f.fs.free():
			return syscall.ENOSPC
		}
		run()
		return nil
	})
}

func (f *file) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do("read", func() { n = f.node.cache.read(p, off) })
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, off int64) (n int, err error) {
	err = f.modify("write", off+int64(len(p)), func() {
		f.node.write(p, off)
		n = len(p)
	})
	return n, err
}

func (f *file) Size() (size int64, err error) {
	err = f.do("size", func() { size = f.node.cache.size })
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.modify("truncate", size, func() { f.node.truncate(size) })
}

func (f *file) Allocate(off, n int64) error {
	return f.modify("allocate", off+n, func() { f.node.cache.size = max(f.node.cache.size, off+n) })
}

func (f *file) Sync() error {
	err := f.do("sync", f.node.sync)
	if err != nil {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		f.node.dirty = nil
	}
	return err
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.closed = true
	return nil
}
