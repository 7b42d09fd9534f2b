package sim

import (
	"maps"
	"path/filepath"
	"strconv"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/store"
)

func (s *scene) contents(v *Server, path string) string {
	s.t.Helper()
	size, err := v.FS.Size(path)
	must(s.t, err)
	f, err := v.FS.Open(path)
	must(s.t, err)
	defer f.Close()
	data := make([]byte, size)
	_, err = f.ReadAt(data, 0)
	must(s.t, err)
	return string(data)
}

func (s *scene) currentEpoch(v *Server) (epoch int64) {
	for _, path := range v.files("currentEpoch") {
		if filepath.Ext(path) == "" {
			var err error
			epoch, err = strconv.ParseInt(s.contents(v, path), 10, 64)
			must(s.t, err)
		}
	}
	return epoch
}

// wantExactSnapshots loads each of v's snapshots without any log. Each snapshot must hold
// exactly the committed state at the zxid in its file name. The function returns the number of
// snapshots.
func (s *scene) wantExactSnapshots(v *Server) int {
	s.t.Helper()
	snapshots := v.files("snapshot.")
	for _, path := range snapshots {
		alone := v.FS.Kill()
		for _, other := range alone.Names() {
			if other != path {
				must(s.t, alone.Remove(other))
			}
		}
		var b history.Builder
		loaded, err := store.Inspect(store.Options{FS: alone, DataDir: DataDir}, &b)
		must(s.t, err)
		r := s.records[loaded.Snapshot]
		s.require(r.committed, "%s holds a txn that has not committed", path)
		s.require(r.Zxid == 0 || r.digest == b.Digest(), "%s has other nodes than its label says", path)

		// Walk the history backwards from the snapshot's zxid. The latest create or close of each
		// session says whether that session was alive then.
		alive, has := map[int64]bool{}, maps.Collect(b.Tree.Sessions())
		for ; r.Zxid != 0; r = s.records[r.prev] {
			if _, known := alive[r.Session]; !known && (r.Type == wire.OpCreateSession || r.Type == wire.OpCloseSession) {
				alive[r.Session] = r.Type == wire.OpCreateSession
			}
		}
		for session := range s.sessions {
			s.require(has[session] != 0 == alive[session], "%s is wrong about the session %#x", path, session)
		}
		b.Close()
	}
	return len(snapshots)
}
