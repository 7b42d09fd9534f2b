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

// installPrefix starts the name of a snapshot that is being installed:
// zooid-install-SET.NAME. The snapshots and logs that it replaces are kept for
// inspection, under names that contain the number SET. If SET is 0, they are
// deleted instead.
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

// Install replaces every snapshot and log by one snapshot at z. The callback
// `body` writes the serialized tree, and `digest` is the tree's digest. A crash
// leaves either the old history or the new one. After Salvage, KeepReplaced or
// a Load that found damage, the old files are renamed to zooid-kept-* instead
// of being deleted.
//
// The commit point is the rename of the new snapshot to its zooid-install name.
// From then on, readers ignore all other snapshots and logs, and Load finishes
// an install that was interrupted.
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

// An install is a snapshot that Store.Install has written, and that still has
// its interim name, zooid-install-*. It supersedes all other snapshots and
// logs.
type install struct {
	entry
	set  int    // the set number under which the replaced files are kept, or 0 to delete them
	name string // the snapshot's final name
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

// finishInstall completes a pending replacement of the history by one snapshot,
// if there is one: it deletes or keeps the old files, and gives the new
// snapshot its final name. It is safe to repeat.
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
	// Apache refuses to start on logs alone. So remove the snapshots first, and
	// Apache cannot load a half-removed history. The progress file records how far
	// the old history had got, so it goes too.
	for _, old := range slices.Concat(snaps, logs, []entry{{path: d.progressFile()}}) {
		dir, name := filepath.Split(old.path)
		if pending.set > 0 {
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
