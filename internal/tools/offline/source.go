package offline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

const versionDir = "version-2"

// A Source is a backup file or a data directory, which is read without a lock
// and never changed. No zoo.cfg is read, so extended types are off, and TTL
// znodes look like ephemerals whose session does not exist.
type Source struct {
	Path string
	// LogDir is the directory's dataLogDir, if it has one.
	LogDir string
	// Progress, if not nil, is called after each read or write, with its size in
	// bytes.
	Progress func(bytes int)
	// Archived is set if the directory is part of an archive.
	Archived *Archived

	// overBackup means that the directory joins a backup to logs from elsewhere.
	overBackup bool
}

// Archived is what an archive knows of its files. They hold only committed txns and exact snapshots.
type Archived struct {
	// If the logs reach the zxid Last, the files have every txn that committed between these times.
	From, Until time.Time
	Last        txn.Zxid
}

func (s Source) progress(bytes int) {
	if s.Progress != nil {
		s.Progress(bytes)
	}
}

func (s Source) isBackup() (bool, error) {
	info, err := os.Stat(s.Path)
	if err != nil {
		return false, err
	}
	if !info.IsDir() && s.LogDir != "" {
		return false, fmt.Errorf("%s is a file, and here --log-dir goes with a data directory", s.Path)
	}
	return !info.IsDir(), nil
}

// dataDir returns the parent of path if path names a version-2 directory, so
// that the user may give either.
func dataDir(path string) string {
	if full, err := filepath.Abs(path); err == nil && path != "" && filepath.Base(full) == versionDir {
		return filepath.Dir(full)
	}
	return path
}

func (s Source) options() store.Options {
	return store.Options{FS: countingFS{vfs.OS(), s}, DataDir: dataDir(s.Path), LogDir: dataDir(s.LogDir), Digests: true}
}

func (s Source) files() (*store.Files, error) {
	if isBackup, err := s.isBackup(); err != nil {
		return nil, err
	} else if isBackup {
		return nil, fmt.Errorf("%s is a file; give a data directory", s.Path)
	}
	files, err := store.ListFiles(s.options())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; give the dataDir of zoo.cfg, and its dataLogDir as --log-dir", err)
	}
	if err == nil && len(files.Snapshots)+len(files.Logs) == 0 {
		return nil, fmt.Errorf("%s holds no snapshot and no log", s.Path)
	}
	return files, err
}

// missingLogs fails if the directory has no logs and no LogDir was given. The
// user has then probably forgotten the dataLogDir, and would miss the newest
// writes.
func (s Source) missingLogs(files *store.Files) error {
	if len(files.Logs) > 0 || s.LogDir != "" {
		return nil
	}
	return fmt.Errorf("%s holds no txn log; give the server's dataLogDir as --log-dir, or this directory if it has none", s.Path)
}

// A countingFS reports the size of each read to the Source's Progress function.
type countingFS struct {
	vfs.FS
	source Source
}

func (c countingFS) Open(name string) (vfs.File, error) {
	f, err := c.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return countingFile{f, c.source}, nil
}

type countingFile struct {
	vfs.File
	source Source
}

func (c countingFile) ReadAt(p []byte, off int64) (int, error) {
	n, err := c.File.ReadAt(p, off)
	c.source.progress(n)
	return n, err
}

func isDamage(err error) bool { return errors.As(err, new(*store.DamageError)) }

// scanLogs visits every readable txn in the given logs. If a log is damaged,
// scanLogs passes the error to the callback `damaged` and continues with the
// next log.
func scanLogs(files *store.Files, logs []store.File, visit func(t *txn.Txn, size int) error, damaged func(error)) error {
	for _, log := range logs {
		if _, err := files.Scan(log, visit); isDamage(err) {
			damaged(err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// walk visits root, which must exist, and its descendants: parents first, and
// siblings in order of name. The callback `visit` may return fs.SkipDir to skip
// a znode's children.
func walk(t *tree.Tree, root string, visit func(path string, n tree.Node) error) error {
	for stack := []string{root}; len(stack) > 0; {
		path := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		n := t.Lookup([]byte(path))
		if err := visit(path, n); errors.Is(err, fs.SkipDir) {
			continue
		} else if err != nil {
			return err
		}
		if path == "/" {
			path = ""
		}
		first := len(stack)
		for name := range t.Children(n) {
			stack = append(stack, path+"/"+string(name))
		}
		slices.Sort(stack[first:])
		slices.Reverse(stack[first:])
	}
	return nil
}
