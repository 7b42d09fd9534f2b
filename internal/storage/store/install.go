package store

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// installPrefix, like keptPrefix, goes before a number, a dot and a file's own name.
// The number is that of the set of kept files; an install numbered 0 keeps nothing.
const installPrefix = "zooid-install-"

func privateName(prefix string, set int, name string) string {
	return prefix + strconv.Itoa(set) + "." + name
}

func parsePrivate(private, prefix string) (set int, name string, ok bool) {
	rest, ok := strings.CutPrefix(private, prefix)
	if !ok {
		return 0, "", false
	}
	number, name, _ := strings.Cut(rest, ".")
	set, err := strconv.Atoi(number)
	return set, name, err == nil
}

// Install replaces every snapshot and log by one snapshot, written as by
// WriteSnapshot. A crash leaves the old history or the new one. After Salvage,
// KeepReplaced or a Load that met damage, the old files are renamed instead of removed.
//
// The new history begins to count when the snapshot gets its install name. From
// then on readers ignore all other files, and Load finishes the job.
func (s *Store) Install(z txn.Zxid, digest uint64, body func(io.Writer) error) error {
	if err := s.dir.finishInstall(); err != nil {
		return err
	}
	set, err := s.dir.nextKeptSet()
	if err != nil {
		return err
	}
	if !s.keepOld {
		set = 0
	}
	name := privateName(installPrefix, set, fileName(snapshotKind, z, s.opts.Compression))
	if err := s.writeSnapshotFile(filepath.Join(s.dir.snapDir, name), z, digest, body); err != nil {
		return err
	}
	s.suspend()
	s.log.abandon()
	s.progress.close()
	s.keepOld = false
	if err := s.dir.finishInstall(); err != nil {
		return err
	}
	if set > 0 {
		if err := s.reportKept(set, "the replaced snapshots and logs"); err != nil {
			return err
		}
	}
	if err := s.dir.removeIfPresent(s.dir.initializeFile()); err != nil {
		return err
	}
	s.mu.Lock()
	clear(s.unusable)
	s.mu.Unlock()
	s.resume(state{base: z, last: z})
	return nil
}

// An install is a snapshot that has superseded the other files.
type install struct {
	entry
	set  int
	name string // that it will get
}

func (d directory) pendingInstall() (*install, error) {
	names, err := d.List(d.snapDir)
	for _, private := range names {
		set, name, isInstall := parsePrivate(private, installPrefix)
		if z, ok := parseName(name, snapshotKind); ok && isInstall {
			return &install{entry{filepath.Join(d.snapDir, private), z}, set, name}, err
		}
	}
	return nil, err
}

// finishInstall does nothing unless an install is pending. It can be repeated.
func (d directory) finishInstall() error {
	pending, err := d.pendingInstall()
	if err != nil || pending == nil {
		return err
	}
	if err := d.SyncDir(d.snapDir); err != nil {
		return err
	}
	snaps, logs, err := d.snapshotsAndLogs()
	if err != nil {
		return err
	}
	// Snapshots go first, since Apache refuses to start on logs alone. The record of
	// progress, if there is one, is about the same history.
	for _, old := range slices.Concat(snaps, logs, []entry{{path: d.progressFile()}}) {
		if dir, name := filepath.Split(old.path); pending.set > 0 {
			err = d.Rename(old.path, dir+privateName(keptPrefix, pending.set, name))
		} else {
			err = d.Remove(old.path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := d.syncBoth(); err != nil {
		return err
	}
	if err := d.Rename(pending.path, filepath.Join(d.snapDir, pending.name)); err != nil {
		return err
	}
	return d.SyncDir(d.snapDir)
}
