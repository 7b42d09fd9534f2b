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

// A Rescue is what survives in one server's directory, which it keeps locked.
type Rescue struct {
	// Last is the last txn that can be reached, and Stats describe the tree there.
	Last  txn.Zxid
	Stats tree.Stats
	// Damage has each file that cannot be used in full.
	Damage []*store.DamageError
	// Epoch is the one that Commit starts.
	Epoch int64

	store   *store.Store
	builder history.Builder
	member  bool
	files   vfs.FS
	markDir string
}

// PlanRescue reads the directory and changes nothing. An epoch of 0 is chosen by the time.
func PlanRescue(files vfs.FS, cfg *config.Config, epoch int64, now time.Time) (*Rescue, error) {
	s, err := openExisting(files, cfg)
	if err != nil {
		return nil, err
	}
	r := &Rescue{store: s, files: files, markDir: replica.MarkDir(cfg), builder: history.Builder{Options: tree.Options{ExtendedTypes: cfg.ExtendedTypes}}}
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

	// An epoch file that cannot be read is about to be replaced.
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

// Commit makes what survives the whole history, and one that the other members
// take in place of their own. The old files are renamed.
func (r *Rescue) Commit() error {
	if err := rebase(r.store, r.builder.Tree, r.Epoch, r.member); err != nil {
		return err
	}
	if err := history.RemoveMarks(r.files, r.markDir); err != nil {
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
