package offline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// Restored describes a new data directory.
type Restored struct {
	Epoch int64
	// Digest is that of the tree at the point that was restored, before its sessions were dropped.
	Digest uint64
	Nodes  int
	// TTLNodes is the number of TTL znodes. They expire only on a server with
	// extendedTypesEnabled.
	TTLNodes int
	// Sessions and Ephemerals count the sessions and ephemeral znodes that the
	// restore dropped.
	Sessions, Ephemerals int
}

// CheckUnused fails if Restore would refuse dir. Call it before Source.Load, so
// that the user does not wait for a long load only to be refused.
func CheckUnused(dir string) error {
	if isMissing(dataDir(dir)) {
		return nil
	}
	s, err := openUnused(dir)
	if err != nil {
		return err
	}
	return s.Close()
}

func openUnused(dir string) (*store.Store, error) {
	s, err := store.Open(store.Options{DataDir: dataDir(dir), AutoCreate: true, Digests: true})
	if err != nil {
		return nil, err
	}
	if err := s.CheckUnused(); err != nil {
		return nil, errors.Join(fmt.Errorf("%w; a restore never writes over data, so move that directory away or choose another", err), s.Close())
	}
	return s, nil
}

// Restore makes dir a data directory whose history starts with this tree, in a
// new epoch. If epoch is 0, the new epoch is derived from the time in the
// parameter `now`.
//
// The data is one snapshot, which is renamed into place when complete, so a
// crash leaves all of the data or none. No epoch files are written: like
// Apache, a member derives them from the snapshot's name.
func (st *State) Restore(dir string, epoch int64, now time.Time) (Restored, error) {
	epoch, err := newEpoch(epoch, st.seenEpoch, now)
	if err != nil {
		return Restored{}, err
	}
	before, digest := st.Stats(), st.builder.Digest()
	restart(st.builder.Tree, epoch)
	after := st.Stats()

	isNew := isMissing(dataDir(dir))
	s, err := openUnused(dir)
	if err != nil {
		return Restored{}, err
	}
	// Like a backup file, the restored data is readable only by its owner.
	if isNew {
		err = os.Chmod(filepath.Join(dataDir(dir), versionDir), 0o700)
	}
	var nothing history.Builder
	defer nothing.Close()
	if err == nil {
		_, err = s.Load(&nothing)
	}
	if err == nil {
		err = writeTree(st.builder.Tree, s.WriteSnapshot, st.source.progress)
	}
	if err == nil {
		// Record that the history begins at this epoch. A member that still has the
		// old history then sees that the restored history is not a continuation of
		// its own.
		err = s.SaveProgress(store.Progress{Lineage: txn.Lineage{Base: txn.MakeZxid(epoch, 0), Whole: true}})
	}
	done := Restored{Epoch: epoch, Digest: digest, Nodes: after.Nodes, TTLNodes: after.Ephemerals, Sessions: before.Sessions, Ephemerals: before.Nodes - after.Nodes}
	return done, errors.Join(err, s.Close())
}

func isMissing(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "version-2"))
	return errors.Is(err, fs.ErrNotExist)
}
