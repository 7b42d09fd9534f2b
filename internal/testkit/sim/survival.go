package sim

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// checkInnocence checks that crashes and partitions alone make no server distrust its data.
func (w *World) checkInnocence(s *Server) {
	if status := s.Status(); !s.harmed && (status.Damaged && s.synced || status.Zab.StaysOut) {
		w.violate("s%d has had no accident, but: %v", s.ID, s.process.replica.Ready())
	}
}

// checkStart checks what a server of a random run has made of its files.
func (w *World) checkStart(s *Server) {
	if w.monitor == nil || w.unchecked {
		return
	}
	w.checkInnocence(s)
	loaded := s.Tree().Zxid()
	if loaded < s.stored && !s.Status().Lost {
		w.violate("s%d had stored %v, and trusts a history that ends at %v", s.ID, s.stored, loaded)
	}
	s.stored = 0
	for r := w.records[loaded]; r != nil && !r.committed && len(w.members) > 0; r = w.records[r.prev] {
		w.held[r.Zxid] = true
	}
}

// checkSurvival checks that every committed txn is on some disk.
func (w *World) checkSurvival() {
	covered, logged := w.survivors()
	for z := w.tip; z > covered; z = w.records[z].prev {
		if !logged[z] {
			w.violate("the committed txn %v is on no disk", z)
		}
	}
}

// checkKept checks that the txns which no leader took are still on some disk too.
// No server could know that they had not been acknowledged.
func (w *World) checkKept() {
	// Up to three sets, no server has removed one.
	mayHaveLost := func(s *Server) bool {
		return s.harmed || len(s.files("zooid-kept-")) > len(s.files("zooid-kept-1."))+len(s.files("zooid-kept-2."))+len(s.files("zooid-kept-3."))
	}
	if slices.ContainsFunc(w.Servers, mayHaveLost) {
		return
	}
	_, logged := w.survivors()
	for _, z := range slices.Sorted(maps.Keys(w.held)) {
		if !w.records[z].committed && !logged[z] {
			w.violate("txn %v was removed from a log, and is in no kept file", z)
		}
	}
}

// survivors returns the newest committed snapshot on any disk, and the txns in
// all logs, whether the server uses that file or has only kept it.
func (w *World) survivors() (covered txn.Zxid, logged map[txn.Zxid]bool) {
	logged = map[txn.Zxid]bool{}
	for _, s := range w.Servers {
		disk := s.copyDisk()
		files, err := store.ListFiles(s.storeOptions(disk))
		if err != nil {
			continue // It is wiped.
		}
		for _, path := range disk.Names() {
			name := filepath.Base(path)
			if _, label, found := strings.Cut(name, "snapshot."); found {
				label, _, _ = strings.Cut(label, ".")
				z, _ := strconv.ParseInt(label, 16, 64)
				if r := w.records[txn.Zxid(z)]; r != nil && r.committed {
					covered = max(covered, r.Zxid)
				}
			} else if strings.Contains(name, "log.") {
				_, err := files.ScanIntact(store.File{Path: path}, func(t *txn.Txn, _ int) error {
					r := w.records[t.Zxid]
					logged[t.Zxid] = logged[t.Zxid] || r != nil && bytes.Equal(r.payload, t.Append(nil))
					return nil
				})
				w.must(err)
			}
		}
	}
	return covered, logged
}

// stopChecking ends the checker's one history, and with it every client.
func (w *World) stopChecking() {
	w.mayFork, w.unchecked = false, true
	for _, c := range w.Clients {
		c.Vanish()
	}
}

// forked is what a violation becomes once a volume has been rolled back.
type forked struct{}

// surviveFork runs story. If a rolled-back volume makes the history fork, it lets
// the servers settle on either branch, checks that the other is not destroyed, and returns true.
func (s *storm) surviveFork(story func()) (didFork bool) {
	defer func() {
		r := recover()
		if _, didFork = r.(forked); !didFork {
			if r != nil {
				panic(r)
			}
			return
		}
		s.trace("the history has forked")
		s.end, s.favourites = s.now, nil
		s.stopChecking()
		for _, v := range s.Servers {
			v.shutDown()
			v.Start()
		}
		s.Heal()
		s.Run(3 * time.Second)
		s.checkSurvival()
	}()
	story()
	return false
}
