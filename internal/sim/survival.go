package sim

import (
	"bytes"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/store"
	"github.com/zooid/zooid/internal/txn"
)

// checkSurvival checks that every committed txn is on some disk: in a log or
// within a snapshot, whether the server uses that file or has only kept it.
func (w *World) checkSurvival() {
	var covered txn.Zxid
	logged := map[txn.Zxid]bool{}
	for _, s := range w.Servers {
		disk := s.copyDisk()
		files, err := store.ListFiles(store.Options{FS: disk, DataDir: DataDir})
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
	for z := w.tip; z > covered; z = w.records[z].prev {
		if !logged[z] {
			w.violate("the committed txn %v is on no disk", z)
		}
	}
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
