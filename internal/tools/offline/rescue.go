package offline

import (
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// A Rescue is a plan to start a new history from whatever can still be loaded
// in one server's data directory. It keeps the directory locked until Close.
type Rescue struct {
	// Last is the zxid of the last txn that can be loaded, and Stats describes
	// the tree at that point.
	Last  txn.Zxid
	Stats tree.Stats
	// Damage holds one error for each file that cannot be loaded in full.
	Damage []*store.DamageError
	// Epoch is the epoch in which Commit starts the new history.
	Epoch int64

	store     *store.Store
	builder   history.Builder
	member    bool
	files     vfs.FS
	markerDir string
}

// PlanRescue reads the directory and changes nothing. If epoch is 0, the new
// epoch is derived from the time in the parameter `now`.
func PlanRescue(files vfs.FS, cfg *config.Config, epoch int64, now time.Time) (*Rescue, error) {
	s, err := openExisting(files, cfg)
	if err != nil {
		return nil, err
	}
	r := &Rescue{store: s, files: files, markerDir: replica.MarkerDir(cfg), builder: history.Builder{Options: tree.Options{ExtendedTypes: cfg.ExtendedTypes}}}
	if err := r.survey(cfg, epoch, now); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Rescue) survey(cfg *config.Config, epoch int64, now time.Time) error {
	loaded, damage, err := r.store.Salvage(&r.builder)
	if err != nil {
		return err
	}
	if loaded.NoSnapshot && loaded.LogTxns == 0 {
		return errors.Join(fmt.Errorf("nothing in %s can be loaded; use another server, or a backup", cfg.DataDir), errorsOf(damage))
	}
	r.Last, r.Stats, r.Damage = loaded.Last, r.builder.Tree.Stats(), damage

	// Do not fail on an unreadable epoch file, because Commit rewrites it.
	accepted, current, err := r.store.Epochs()
	r.member = len(cfg.Members) > 0 || err != nil || current >= 0
	seen := max(accepted, current, r.Last.Epoch())
	recorded, err := r.store.RecordedProgress()
	if err != nil {
		return err
	}
	if recorded != nil {
		seen = max(seen, recorded.Accepted, recorded.Lineage.Last().Epoch())
	}
	for _, d := range damage {
		seen = max(seen, d.Beyond.Epoch())
	}
	r.Epoch, err = newEpoch(epoch, seen, now)
	return err
}

func errorsOf(damage []*store.DamageError) (err error) {
	for _, d := range damage {
		err = errors.Join(err, d)
	}
	return err
}

// Commit makes the loaded tree the server's whole history, and flags that history
// as rescued. The other members then adopt it in place of their own histories. The
// old snapshots and logs are set aside as zooid-kept-* files.
func (r *Rescue) Commit() error {
	if err := rebase(r.store, r.builder.Tree, r.Epoch, r.member); err != nil {
		return err
	}
	if err := history.RemoveMarkers(r.files, r.markerDir); err != nil {
		return err
	}
	lineage := txn.Lineage{Base: txn.MakeZxid(r.Epoch, 0), Whole: true, Rescue: r.Epoch}
	return r.store.SaveProgress(store.Progress{Lineage: lineage, Rescued: true})
}

// Close unlocks the directory.
func (r *Rescue) Close() {
	r.builder.Close()
	r.store.Close()
}
