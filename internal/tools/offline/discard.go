package offline

import (
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// A Discard is the history in one server's directory, which it keeps locked.
type Discard struct {
	// Last is the last txn that can be reached, and Stats describe the tree there.
	Last  txn.Zxid
	Stats tree.Stats
	// Damaged means that the files hold more, which cannot be loaded.
	Damaged bool

	store   *store.Store
	files   vfs.FS
	markDir string
}

// PlanDiscard reads the directory and changes nothing.
func PlanDiscard(files vfs.FS, cfg *config.Config) (*Discard, error) {
	s, err := openExisting(files, cfg)
	if err != nil {
		return nil, err
	}
	b := history.Builder{Options: tree.Options{ExtendedTypes: cfg.ExtendedTypes}}
	defer b.Close()
	loaded, damage, err := s.Salvage(&b)
	if err != nil {
		s.Close()
		return nil, err
	}
	return &Discard{Last: loaded.Last, Stats: b.Tree.Stats(), Damaged: len(damage) > 0, store: s, files: files, markDir: replica.MarkDir(cfg)}, nil
}

func openExisting(files vfs.FS, cfg *config.Config) (*store.Store, error) {
	opts := replica.StoreOptions(cfg, files, nil)
	opts.AutoCreate = false
	return store.Open(opts)
}

// Commit leaves the directory as a new server's would be. The old files are renamed.
func (d *Discard) Commit() error {
	// An epoch file that cannot be read is about to be replaced.
	accepted, current, unreadable := d.store.Epochs()
	// After a crash on the way, an empty tree must not pass for the history of the old epoch.
	if err := history.WriteMark(d.files, d.markDir, current); err != nil {
		return err
	}
	empty := tree.New(tree.Options{})
	defer empty.Close()
	err := writeTree(empty, d.store.Install, func(int) {})
	if err == nil && (unreadable != nil || accepted >= 0 || current >= 0) {
		if err = d.store.SetCurrentEpoch(0); err == nil {
			err = d.store.SetAcceptedEpoch(0)
		}
	}
	if err != nil {
		return err
	}
	return history.RemoveMarks(d.files, d.markDir)
}

// Close unlocks the directory.
func (d *Discard) Close() { d.store.Close() }
