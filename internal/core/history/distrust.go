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

const markPrefix = "zooid-diverged-"

// Damage returns why the history cannot be trusted, or nil.
func (h *History) Damage() error { return h.damage }

// Distrust makes the history count as lost until a leader has replaced it.
//
// Unlike damage, a wrong tree loads well. So a mark on the disk keeps a restart
// from voting with it, and from passing it on as leader.
func (h *History) Distrust(cause error) {
	h.distrust(cause)
	h.mark()
}

func (h *History) mark() {
	epoch := h.current
	h.InOrder(func() error { return WriteMark(h.opts.FS, h.opts.MarkDir, epoch) }, func() {})
}

func (h *History) distrust(cause error) {
	h.lost, h.provisional, h.damage = true, true, cause
	h.opts.Log.Error("the data is damaged; this server votes again once a leader has synced it", "error", cause)
}

// markPath names the epoch. Only a sync or a rescue raises that, so a mark lapses
// even when Apache or a rescue, which know nothing of it, has replaced the history.
func markPath(dir string, currentEpoch int64) string {
	return filepath.Join(dir, fmt.Sprint(markPrefix, currentEpoch))
}

// WriteMark durably marks the history in dir as not to be trusted.
func WriteMark(files vfs.FS, dir string, currentEpoch int64) error {
	f, err := files.Create(markPath(dir, currentEpoch))
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), files.SyncDir(dir))
}

// findMark returns a *store.DamageError if the history of that epoch is marked.
func (h *History) findMark(currentEpoch int64) error {
	path := markPath(h.opts.MarkDir, currentEpoch)
	switch _, err := h.opts.FS.Size(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return &store.DamageError{File: path, Reason: "this file says that the data was found wrong, or that its first sync broke off"}
}

func (h *History) readMark() error {
	err := h.findMark(h.current)
	if _, marked := errors.AsType[*store.DamageError](err); !marked {
		return err
	}
	if !h.lost {
		h.distrust(err)
	}
	return nil
}

// RemoveMarks removes every mark of distrust, after the history has been replaced.
func RemoveMarks(files vfs.FS, dir string) error {
	names, err := files.List(dir)
	for _, name := range names {
		if err == nil && strings.HasPrefix(name, markPrefix) {
			if err = files.Remove(filepath.Join(dir, name)); err == nil {
				err = files.SyncDir(dir)
			}
		}
	}
	return err
}
