package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

const (
	versionDir     = "version-2"
	logKind        = "log"
	snapshotKind   = "snapshot"
	initializeName = "initialize"

	// Temporary names must not start with "log." or "snapshot.", because Apache
	// would try to load such a file.
	logTempName      = "zooid-log.tmp"
	snapshotTempName = "zooid-snapshot.tmp"
)

// A directory is the pair of version-2 directories that hold the snapshots and
// the logs. The two paths may be the same.
type directory struct {
	vfs.FS
	snapDir, logDir string
}

func newDirectory(o Options) directory {
	return directory{o.FS, filepath.Join(o.DataDir, versionDir), filepath.Join(o.LogDir, versionDir)}
}

func (d directory) both() []string { return slices.Compact([]string{d.snapDir, d.logDir}) }

func (d directory) logTemp() string      { return filepath.Join(d.logDir, logTempName) }
func (d directory) snapshotTemp() string { return filepath.Join(d.snapDir, snapshotTempName) }

func (d directory) initializeFile() string {
	return filepath.Join(filepath.Dir(d.logDir), initializeName)
}

// An entry is a log or a snapshot, with the zxid in its name.
type entry struct {
	path string
	zxid txn.Zxid
}

func fileName(kind string, z txn.Zxid, suffix string) string {
	name := kind + "." + strconv.FormatInt(int64(z), 16)
	if suffix != "" {
		name += "." + suffix
	}
	return name
}

// parseName returns the zxid in a file name of the form KIND.HEX. Like Apache,
// it ignores anything after a second dot, such as a compression suffix.
func parseName(name, kind string) (txn.Zxid, bool) {
	rest, ok := strings.CutPrefix(name, kind+".")
	if !ok {
		return 0, false
	}
	hex, _, _ := strings.Cut(rest, ".")
	z, err := strconv.ParseUint(hex, 16, 63)
	return txn.Zxid(z), err == nil
}

func (d directory) logs() ([]entry, error)      { return d.entries(d.logDir, logKind) }
func (d directory) snapshots() ([]entry, error) { return d.entries(d.snapDir, snapshotKind) }

// entries returns the files of one kind, oldest first.
func (d directory) entries(dir, kind string) ([]entry, error) {
	names, err := d.List(dir)
	var list []entry
	for _, name := range names {
		if z, ok := parseName(name, kind); ok {
			list = append(list, entry{filepath.Join(dir, name), z})
		}
	}
	slices.SortStableFunc(list, func(a, b entry) int { return cmp.Compare(a.zxid, b.zxid) })
	return list, err
}

func (d directory) snapshotsAndLogs() (snaps, logs []entry, err error) {
	if snaps, err = d.snapshots(); err == nil {
		logs, err = d.logs()
	}
	return snaps, logs, err
}

// countUpTo returns how many entries of a sorted list have a zxid of z or
// lower.
func countUpTo(list []entry, z txn.Zxid) int {
	return sort.Search(len(list), func(i int) bool { return list[i].zxid > z })
}

// checkLayout fails if there are logs in the snapshot directory or snapshots in
// the log directory. That happens when dataDir and dataLogDir are swapped, or
// when one of them is changed without moving the files. A load would then miss
// part of the history.
func (d directory) checkLayout() error {
	if d.snapDir == d.logDir {
		return nil
	}
	for _, c := range []struct{ dir, kind, home string }{
		{d.snapDir, logKind, d.logDir},
		{d.logDir, snapshotKind, d.snapDir},
	} {
		strays, err := d.entries(c.dir, c.kind)
		if err != nil {
			return err
		}
		if len(strays) > 0 {
			return fmt.Errorf("%s is in the wrong directory; check dataDir and dataLogDir, or move every %s.* file to %s",
				strays[0].path, c.kind, c.home)
		}
	}
	return nil
}

func (d directory) syncBoth() error {
	for _, dir := range d.both() {
		if err := d.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

func (d directory) removeIfPresent(path string) error {
	if err := d.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// discard removes a temporary file to free its space. It ignores errors,
// because a leftover file does no harm: the next use of the name overwrites it,
// and Load removes a leftover temporary log or snapshot.
func (d directory) discard(temp string) { _ = d.Remove(temp) }

// writeWhole creates a file named `temp`, and has the callback `fill` write its
// content. It then syncs the file and renames it to `path`. The caller must
// call SyncDir to make the rename durable. After an error, the file at path is
// untouched.
func (d directory) writeWhole(temp, path string, fill func(vfs.File) error) error {
	f, err := d.Create(temp)
	if err != nil {
		return retryable(err)
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = d.Rename(temp, path)
	}
	if err != nil {
		d.discard(temp)
	}
	return retryable(err)
}

// openSized opens a file for reading, and also returns its size.
func (d directory) openSized(path string) (vfs.File, int64, error) {
	f, err := d.Open(path)
	if err != nil {
		return nil, 0, err
	}
	size, err := f.Size()
	if err != nil {
		f.Close()
		return nil, 0, err
	}
	return f, size, nil
}
