package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
)

// DryRun returns a view of the operating system's file system that never
// changes a real file. An operation that would change one fails if this process
// lacks the permission, and otherwise pretends to succeed. The returned FS is
// not safe for concurrent use.
func DryRun() FS { return &dryRun{made: map[string]bool{}} }

type dryRun struct {
	osFS
	// made holds the files and directories that the dry run has pretended to
	// create. They are treated as empty.
	made map[string]bool
}

func (d *dryRun) mayChange(dir string) error {
	if d.made[dir] {
		return nil
	}
	return Writable(dir)
}

func (d *dryRun) make(name string) error {
	d.made[name] = true
	return d.mayChange(filepath.Dir(name))
}

func (d *dryRun) OpenWrite(name string) (File, error) {
	if d.made[name] {
		return discardingFile{emptyFile{}}, nil
	}
	f, err := d.osFS.OpenWrite(name)
	if err != nil {
		return nil, err
	}
	return discardingFile{f}, nil
}

func (d *dryRun) Create(name string) (File, error) { return discardingFile{emptyFile{}}, d.make(name) }
func (d *dryRun) Rename(_, to string) error        { return d.make(to) }
func (d *dryRun) Remove(name string) error         { return d.mayChange(filepath.Dir(name)) }
func (d *dryRun) SyncDir(string) error             { return nil }

func (d *dryRun) MkdirAll(dir string) error {
	err := Writable(dir)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		err = d.MkdirAll(parent)
		d.made[dir] = err == nil
	}
	return err
}

func (d *dryRun) List(dir string) ([]string, error) {
	if d.made[dir] {
		return nil, nil
	}
	return d.osFS.List(dir)
}

// Lock only checks that the directory is writable. It takes no lock, so a dry
// run works while a server is running.
func (d *dryRun) Lock(dir string) (io.Closer, error) { return emptyFile{}, d.mayChange(dir) }

func (d *dryRun) FreeSpace(dir string) (int64, error) {
	for d.made[dir] {
		dir = filepath.Dir(dir)
	}
	return d.osFS.FreeSpace(dir)
}

type readOnlyFile interface {
	io.ReaderAt
	io.Closer
	Size() (int64, error)
}

// A discardingFile reads from the underlying file, and discards all changes.
type discardingFile struct{ readOnlyFile }

func (discardingFile) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }
func (discardingFile) Truncate(int64) error                   { return nil }
func (discardingFile) Allocate(_, _ int64) error              { return nil }
func (discardingFile) Sync() error                            { return nil }

type emptyFile struct{}

func (emptyFile) ReadAt([]byte, int64) (int, error) { return 0, io.EOF }
func (emptyFile) Close() error                      { return nil }
func (emptyFile) Size() (int64, error)              { return 0, nil }
