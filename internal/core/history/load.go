package history

import (
	"fmt"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/storage/store"
)

// Open loads the history from the store. It waits for the disk, so it must be called before
// the event loop starts. Damage is an error only for a standalone server. A member opens
// with its data marked as lost, and waits for a leader to replace it.
func Open(opts Options) (*History, error) {
	h := newHistory(opts)
	h.upkeep.purgeAtStart()
	t, loaded, err := h.load()
	if err != nil && !h.Integrity.tolerate(err) {
		return nil, err
	}
	if err != nil {
		t = tree.New(opts.Tree)
	}
	h.restartFrom(t, loaded)
	if err := h.checkFiles(loaded); err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// checkFiles runs after the first load of the files. It decides how far the data can be
// trusted. For that it uses the epoch files, the progress file (how far the log had got) and
// the distrust marker (a file that says that the data must not be used). If the data is
// usable, it then writes a first snapshot if there is none, and brings the progress file up to
// date.
func (h *History) checkFiles(loaded store.Loaded) (err error) {
	o, integrity, recorded := &h.opts, &h.Integrity, loaded.Recorded
	integrity.known = knowledgeOf(loaded.Progress)
	if integrity.notLoaded {
		recorded, err = o.Store.RecordedProgress()
		if recorded != nil {
			integrity.known = knowledgeOf(*recorded)
			integrity.known.rescued = false
		}
	}
	if !o.Member {
		// Only members write epoch files. So even an unreadable one shows that this
		// directory has belonged to a member.
		_, current, unreadable := o.Store.Epochs()
		integrity.borrowed = (current > 0 || unreadable != nil) && !integrity.known.rescued
		err = integrity.findMarker(current)
	} else if err == nil {
		if err = h.Epochs.open(recorded); err == nil {
			err = integrity.obeyMarker()
		}
	}
	switch {
	case err != nil || integrity.notLoaded:
		return err
	case !loaded.NoSnapshot:
	case loaded.Empty && o.Member && h.Epochs.current > 0:
		// A server always has a snapshot before it raises its current epoch, so files were lost.
		integrity.notLoaded = true
		integrity.distrustInMemory(fmt.Errorf("there are no snapshots and logs, though this server has been in epoch %d", h.Epochs.current))
		return nil
	case loaded.Empty && o.Member && !o.AutoCreate && !loaded.Initialize:
		integrity.lost, integrity.notLoaded = true, true
		o.Logger.Warn("there is no data, and db.autocreate is off; this server votes once a leader has synced it")
		return nil
	default:
		if err := h.Snapshots.writeNow(h.tree, o.Store.WriteSnapshot); err != nil {
			return err
		}
	}
	return ignoreFullDisk(o.Store.SaveProgress(integrity.known.progressAt(h.Log.durable)))
}

// load builds a new tree from the files. It waits for the disk.
func (h *History) load() (*tree.Tree, store.Loaded, error) {
	b := Builder{Options: h.opts.Tree}
	loaded, err := h.opts.Store.Load(&b)
	if err != nil {
		b.Close()
	} else if b.Tree == nil {
		b.Tree = tree.New(h.opts.Tree)
	}
	return b.Tree, loaded, err
}

// restartFrom resets the state in memory to the tree t, which must hold exactly what is on
// disk.
func (h *History) restartFrom(t *tree.Tree, loaded store.Loaded) {
	h.replaceTree(t)
	h.Log.restartAt(t.Zxid())
	h.Digests.differs, h.Digests.recent = false, nil
	h.Snapshots.txns, h.Snapshots.bytes = int64(loaded.LogTxns), loaded.LogBytes
	h.stats.DigestMismatches += int64(loaded.DigestMismatches)
}
