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

// checkNoFalseDistrust checks a server whose data the run has not harmed. Such a server must
// neither report damaged data nor refuse to join the ensemble, whatever crashes and partitions
// it has been through.
func (w *World) checkNoFalseDistrust(s *Server) {
	if status := s.Status(); !s.accidentProne && (status.Damaged && s.hasServed || status.Zab.StaysOut) {
		w.violate("s%d has had no accident, but: %v", s.ID, s.process.replica.Ready())
	}
}

// checkStart is called when a server has loaded its files, and acts only in a random run. If
// the server has lost txns through damage, it must have noticed the loss. checkStart also
// records the uncommitted txns that the server loaded, so that checkKept can look for them
// later.
func (w *World) checkStart(s *Server) {
	if w.monitor == nil || w.unchecked {
		return
	}
	w.checkNoFalseDistrust(s)
	loaded := s.Tree().Zxid()
	if loaded < s.loggedBeforeDamage && !s.Status().Lost {
		w.violate("s%d had stored %v, and trusts a history that ends at %v", s.ID, s.loggedBeforeDamage, loaded)
	}
	s.loggedBeforeDamage = 0
	for r := w.records[loaded]; r != nil && !r.committed && len(w.members) > 0; r = w.records[r.prev] {
		w.uncommittedAtStart[r.Zxid] = true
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

// checkKept checks that no server has destroyed an uncommitted txn that it loaded when it
// started. Each such txn must still be on some disk, either in a log or in a copy that a server
// has set aside (zooid-kept-*). A server that drops such a txn has to keep a copy, because it
// cannot rule out that a client was told that the txn had committed.
func (w *World) checkKept() {
	// The copies that a server sets aside come in numbered sets (zooid-kept-N.*), and it deletes
	// old sets only when it has more than three. So skip the check if any server has a set
	// numbered above 3, or if the run may have harmed a server's data.
	mayHaveLost := func(s *Server) bool {
		return s.accidentProne || len(s.files("zooid-kept-")) > len(s.files("zooid-kept-1."))+len(s.files("zooid-kept-2."))+len(s.files("zooid-kept-3."))
	}
	if slices.ContainsFunc(w.Servers, mayHaveLost) {
		return
	}
	_, logged := w.survivors()
	for _, z := range slices.Sorted(maps.Keys(w.uncommittedAtStart)) {
		if !w.records[z].committed && !logged[z] {
			w.violate("txn %v was removed from a log, and is in no kept file", z)
		}
	}
}

// survivors searches the files of all servers, including the copies that they have set aside
// (zooid-kept-*). The result `covered` is the zxid of the newest snapshot that holds only
// committed txns. The map `logged` is true for each txn that is intact in some log.
func (w *World) survivors() (covered txn.Zxid, logged map[txn.Zxid]bool) {
	logged = map[txn.Zxid]bool{}
	for _, s := range w.Servers {
		disk := s.copyDisk()
		files, err := store.ListFiles(s.storeOptions(disk))
		if err != nil {
			continue // The server's disk has been wiped.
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

// stopChecking turns off the checks that assume a single history, for a run in which the
// history forks or is replaced. It also stops all clients, since they check their replies
// against that history.
func (w *World) stopChecking() {
	w.mayFork, w.unchecked = false, true
	for _, c := range w.Clients {
		c.Vanish()
	}
}

// forked is the value with which a failed check panics, in place of a Violation, after a disk
// has been replaced by an older copy. The history is then allowed to fork.
type forked struct{}

// surviveFork calls the function `story`, and reports whether a disk that was replaced by an
// older copy made the history fork meanwhile. After a fork, it restarts all servers and lets
// them settle on either branch. Every txn that had committed when the checker noticed the fork
// must then still be on some disk.
func (s *storm) surviveFork(story func()) (didFork bool) {
	defer func() {
		r := recover()
		_, didFork = r.(forked)
		if !didFork {
			if r != nil {
				panic(r)
			}
			return
		}
		s.trace("the history has forked")
		s.end, s.forgedWinners = s.now, nil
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
