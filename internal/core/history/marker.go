package history

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// markerPrefix begins the name of a distrust marker: an empty file which says that the
// history beside it must not be trusted, even though it loads.
const markerPrefix = "zooid-diverged-"

// markerPath returns the path of the distrust marker, the file that says that the history in
// dir must not be used. The name includes the current epoch, so that the marker only counts
// while the server is in that epoch. Only synchronization with a leader, or zooid rescue,
// raises the epoch. Apache never deletes a marker. But if a leader synchronizes this server
// while it runs Apache, the marker still stops counting.
func markerPath(dir string, currentEpoch int64) string {
	return filepath.Join(dir, fmt.Sprint(markerPrefix, currentEpoch))
}

// WriteMarker durably creates the distrust marker, the file that says that the history in dir
// must not be used.
func WriteMarker(files vfs.FS, dir string, currentEpoch int64) error {
	f, err := files.Create(markerPath(dir, currentEpoch))
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), files.SyncDir(dir))
}

// RemoveMarkers durably removes from dir all distrust markers, the files that say that its
// history must not be used. Call it only after the history there has been replaced, or an
// operator has chosen to trust it.
func RemoveMarkers(files vfs.FS, dir string) error {
	names, err := files.List(dir)
	for _, name := range names {
		if err == nil && strings.HasPrefix(name, markerPrefix) {
			if err = files.Remove(filepath.Join(dir, name)); err == nil {
				err = files.SyncDir(dir)
			}
		}
	}
	return err
}

// queueMarker writes the distrust marker, the file that says that the history must not be
// used, ahead of all later disk work.
func (i *Integrity) queueMarker() {
	h := i.h
	epoch := h.Epochs.current
	h.Log.InOrder(func() error { return WriteMarker(h.opts.FS, h.opts.MarkerDir, epoch) }, func() {})
}

// findMarker returns a *store.DamageError if there is a distrust marker for that epoch: a file
// that says that the history must not be used.
func (i *Integrity) findMarker(currentEpoch int64) error {
	path := markerPath(i.h.opts.MarkerDir, currentEpoch)
	switch _, err := i.h.opts.FS.Size(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return &store.DamageError{File: path, Reason: "this file says that the data was found wrong, or that its first sync broke off"}
}

// obeyMarker makes a member's data count as lost if it has a distrust marker, the file that
// says that the data must not be used.
func (i *Integrity) obeyMarker() error {
	err := i.findMarker(i.h.Epochs.current)
	if _, marked := errors.AsType[*store.DamageError](err); !marked {
		return err
	}
	if !i.lost {
		i.distrustInMemory(err)
	}
	return nil
}
