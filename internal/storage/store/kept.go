package store

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// Data that the store removes from a history may be the last copy of
// acknowledged txns. So the store keeps that data in files named
// zooid-kept-SET.NAME. The files of one removal form a numbered set, of one of
// two kinds. A "whole" set holds everything that an Install replaced. A "cut"
// set holds a torn tail or what a Truncate removed, and has cutTag before NAME.
const (
	keptPrefix = "zooid-kept-"
	cutTag     = "cut."

	// Each removal of data from the history leaves a set of copies. These
	// constants limit how many sets are kept: sets with a whole history, and sets
	// with only its cut-off end. Older sets are removed. The two kinds are counted
	// separately, so that the small sets from torn log tails never push out a
	// whole history.
	maxWholeSets = 3
	maxCutSets   = 16
)

// A keptFile is a file that preserves data that was removed from the history.
// The files of one removal form a numbered set.
type keptFile struct {
	path string
	set  int
	cut  bool
	name string // the file's original name
}

// keptFiles returns the files that preserve data removed from the history,
// oldest removal first.
func (d directory) keptFiles() (files []keptFile, err error) {
	for _, dir := range d.both() {
		names, err := d.List(dir)
		if err != nil {
			return nil, err
		}
		for _, private := range names {
			if set, name, ok := parsePrivate(private, keptPrefix); ok {
				name, cut := strings.CutPrefix(name, cutTag)
				files = append(files, keptFile{filepath.Join(dir, private), set, cut, name})
			}
		}
	}
	slices.SortStableFunc(files, func(a, b keptFile) int { return a.set - b.set })
	return files, nil
}

func (d directory) nextKeptSet() (int, error) {
	files, err := d.keptFiles()
	if len(files) == 0 {
		return 1, err
	}
	return files[len(files)-1].set + 1, nil
}

// reportKept logs that data removed from the history has been kept in a new set
// of files. It also deletes the oldest sets beyond maxWholeSets and maxCutSets.
func (s *Store) reportKept(set int, what string) error {
	s.opts.Log.Warn("kept "+what+"; zooid inspect log --kept reads them",
		"files", privateName(keptPrefix, set, "*"), "directories", s.dir.both())
	files, err := s.dir.keptFiles()
	if err != nil {
		return err
	}
	room, counted := map[bool]int{false: maxWholeSets, true: maxCutSets}, 0
	for _, f := range slices.Backward(files) {
		if f.set != counted {
			counted = f.set
			room[f.cut]--
		}
		if room[f.cut] < 0 {
			s.opts.Log.Info("removing an old kept file", "file", f.path)
			if err := s.dir.removeIfPresent(f.path); err != nil {
				return err
			}
		}
	}
	return nil
}

func cutPath(path string, set int) string {
	dir, name := filepath.Split(path)
	return dir + privateName(keptPrefix, set, cutTag+name)
}

// keepTail saves the part of a log after the position `end`, which is about to
// be cut off, in a zooid-kept file with the given set number. The copy starts
// with a log header, so it can be read as a log. keepTail changes no record of
// the log, so it can be repeated after ErrNoSpace.
func (d directory) keepTail(logs []entry, end position, set int) error {
	if end.off == 0 {
		return nil // No record of this log stays, so cutLogs deals with the whole file.
	}
	path := logs[end.file].path
	log, err := d.openLog(path)
	if err != nil {
		return err
	}
	defer log.Close()
	dataEnd, err := log.dataEnd(end.off)
	if err != nil || dataEnd == end.off {
		return err
	}
	// Release the log's preallocated space first. It may be the only room on the
	// disk for the copy.
	if err := d.shorten(path, dataEnd); err != nil {
		return err
	}
	err = d.writeWhole(d.logTemp(), cutPath(path, set), func(f vfs.File) error {
		tail := io.NewSectionReader(log, end.off, dataEnd-end.off)
		_, err := io.Copy(io.NewOffsetWriter(f, 0), io.MultiReader(strings.NewReader(logHeader), tail))
		return err
	})
	if err != nil {
		return err
	}
	return d.SyncDir(d.logDir)
}

func (d directory) shorten(path string, size int64) error {
	f, err := d.OpenWrite(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Truncate(size), f.Close())
}

// retireNewestFirst takes files out of the history. It renames them to
// zooid-kept files with the given set number, or deletes them if set is 0. Each
// step is durable before the next begins, so that a crash leaves a shorter
// history and never a history with a hole.
func (d directory) retireNewestFirst(list []entry, set int) (err error) {
	for _, e := range slices.Backward(list) {
		if set > 0 {
			err = d.Rename(e.path, cutPath(e.path, set))
		} else {
			err = d.Remove(e.path)
		}
		if err == nil {
			err = d.SyncDir(filepath.Dir(e.path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// KeptLogs returns the logs that were removed from the history and kept for
// inspection, oldest removal first.
func (f *Files) KeptLogs() (logs []File, err error) {
	files, err := f.dir.keptFiles()
	slices.SortStableFunc(files, func(a, b keptFile) int {
		if a.set != b.set {
			return a.set - b.set
		}
		// A shorter hex name is a lower zxid. Names of equal length are already
		// sorted.
		return len(a.name) - len(b.name)
	})
	for _, kept := range files {
		if z, ok := parseName(kept.name, logKind); ok {
			logs = append(logs, File{kept.path, z})
		}
	}
	return logs, err
}

// ScanIntact visits each intact record of a log, until the callback `visit`
// fails. Unlike Scan, this method continues after damage, because it is meant
// for logs that were removed from the history, often for being damaged. It
// returns how many bytes it skipped.
func (f *Files) ScanIntact(log File, visit func(t *txn.Txn, size int) error) (skipped int64, err error) {
	var t txn.Txn
	return f.dir.eachIntact(log.Path, int64(len(logHeader)), func(payload []byte) error {
		if err := t.Decode(payload); err != nil {
			return err
		}
		return visit(&t, recordOverhead+len(payload))
	})
}
