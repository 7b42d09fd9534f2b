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

// A Discard is a plan to throw away the history in one server's data directory.
// It keeps the directory locked until Close.
type Discard struct {
	// Last is the zxid of the last txn that can be loaded, and Stats describes
	// the tree at that point.
	Last  txn.Zxid
	Stats tree.Stats
	// Damaged means that some of the files could not be loaded in full.
	Damaged bool

	store     *store.Store
	files     vfs.FS
	markerDir string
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
	return &Discard{Last: loaded.Last, Stats: b.Tree.Stats(), Damaged: len(damage) > 0, store: s, files: files, markerDir: replica.MarkerDir(cfg)}, nil
}

func openExisting(files vfs.FS, cfg *config.Config) (*store.Store, error) {
	opts := replica.StoreOptions(cfg, files, nil)
	opts.AutoCreate = false
	return store.Open(opts)
}

// Commit resets the directory to the state of a new server. The old snapshots and
// logs are set aside as zooid-kept-* files.
func (d *Discard) Commit() error {
	// Do not fail on an unreadable epoch file, because it is rewritten below.
	accepted, current, unreadable := d.store.Epochs()
	// First write the distrust marker, a file that says that this data must not be
	// used. Otherwise a crash part way could leave an empty tree, which the restarted
	// server would trust as its history of the old epoch.
	if err := history.WriteMarker(d.files, d.markerDir, current); err != nil {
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
	return history.RemoveMarkers(d.files, d.markerDir)
}

// Close unlocks the directory.
func (d *Discard) Close() { d.store.Close() }
