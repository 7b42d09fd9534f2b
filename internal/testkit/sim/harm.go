package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
	"github.com/zooid/zooid/internal/tools/offline"
)

// This file has the accidents of a random run. All of them befall one minority of
// the voters, or an observer.

// mayHarm reports whether v is, or can become, one of that minority.
func (s *storm) mayHarm(v *Server) bool {
	voters := s.Servers[:s.opts.Voters]
	switch {
	case v.harmed:
		return true
	case !s.accidental:
		return false
	case slices.ContainsFunc(voters, func(other *Server) bool { return !other.synced }):
		return false // Servers without data could found another ensemble, as they may.
	}
	harmed := slices.DeleteFunc(slices.Clone(voters), func(other *Server) bool { return !other.harmed })
	v.harmed = !slices.Contains(voters, v) || len(harmed) < (s.opts.Voters-1)/2
	return v.harmed
}

// anyFile returns one of the server's files whose names have a prefix, or "".
func (s *storm) anyFile(v *Server, prefixes ...string) string {
	var paths []string
	for _, prefix := range prefixes {
		paths = append(paths, v.files(prefix)...)
	}
	if len(paths) == 0 {
		return ""
	}
	return paths[s.rng.IntN(len(paths))]
}

// rot damages a snapshot or a log, under a running server too.
func (s *storm) rot() {
	v := s.anyServer()
	if !s.mayHarm(v) {
		return
	}
	if path, offset := s.anyFile(v, "log.", "snapshot."), s.rng.Int64N(600); path != "" {
		s.trace("rot s%d %s at %d", v.ID, path, offset)
		v.FS.Corrupt(path, offset)
	}
	if s.oneIn(2) {
		s.down(v, (*Server).Kill)
	}
}

// befall stops a server that has got over its last accident, and gives it another.
// Often the leader then dies and a follower has lagged, so that the victim's word would decide.
func (s *storm) befall(accident func(*Server)) {
	v := s.victim()
	if !v.serving() || !s.mayHarm(v) {
		return
	}
	if lagging := s.anyServer(); lagging != v && s.oneIn(2) {
		lagging.Pause()
		s.later(lagging.Resume)
		s.down(lagging, (*Server).Kill)
		s.work(s.anyClient())
	}
	s.after(s.about(0, 50*time.Millisecond), func() {
		// On a full disk, the record of progress may lag.
		if !v.serving() || s.now >= s.end || v.wasFull {
			return
		}
		if leader := s.Leader(); leader != nil && leader != v && s.oneIn(2) {
			s.down(leader, (*Server).PowerCut)
		}
		v.shutDown()
		accident(v)
		s.accidents++
		s.later(v.Start)
	})
}

// damage does to one of the files what a disk or an operator may do.
func (s *storm) damage(v *Server) {
	log, epoch := s.anyFile(v, "log."), s.anyFile(v, "acceptedEpoch", "currentEpoch")
	path := s.anyFile(v, "log.", "snapshot.", "zooid-progress", "acceptedEpoch", "currentEpoch")
	if loaded, err := v.inspect(v.FS); err == nil {
		v.stored = loaded.Last
	}
	switch kind := s.rng.IntN(7); {
	case kind == 0:
		v.stored = 0
		s.trace("wipe s%d", v.ID)
		v.wipe()
	case kind == 1:
		s.trace("s%d loses its logs", v.ID)
		v.remove("log.")
	case kind == 2 && v.dataSize(epoch) > 0:
		bit := s.rng.IntN(8)
		s.trace("flip bit %d of s%d %s", bit, v.ID, epoch)
		v.flipBit(epoch, bit)
	case kind == 3 && log != "":
		n := 1 + s.rng.IntN(v.dataSize(log)+1)
		s.trace("cut %d bytes off s%d %s", n, v.ID, log)
		v.cutEnd(log, n)
	case kind == 4:
		s.trace("s%d loses %s", v.ID, path)
		v.remove(path[strings.LastIndexByte(path, '/')+1:])
	case v.dataSize(path) > 0:
		sector := s.rng.IntN((v.dataSize(path)-1)/sectorSize + 1)
		s.trace("zero sector %d of s%d %s", sector, v.ID, path)
		v.zeroSector(path, sector)
	}
}

// raiseEpoch makes a server's current epoch the one that it has only promised.
func (s *storm) raiseEpoch(v *Server) {
	if !v.Running() || !v.synced || v.harmed || v.wasFull || s.now >= s.end || !s.mayHarm(v) {
		return
	}
	s.trace("raise the epoch of s%d", v.ID)
	s.accidents++
	s.down(v, (*Server).shutDown)
	v.raiseCurrentEpoch()
}

// estrange gives the server a history that is not its ensemble's. Only servers that
// exchange profiles can tell, and only if each has a history to compare it with.
func (s *storm) estrange(v *Server) (done bool) {
	unsure := func(other *Server) bool { return !other.harmed && !other.knowsItsLineage() }
	if len(s.opts.Plain) > 0 || slices.ContainsFunc(s.Servers, unsure) {
		return false
	}
	if s.oneIn(2) {
		epochs := 1 + s.rng.IntN(4)
		s.trace("s%d gets another ensemble's directory, with %d epochs", v.ID, epochs)
		v.mount(s.foreignDisk(epochs))
		return true
	}
	s.trace("s%d alone is restored", v.ID)
	return v.restoreAlone(s.Tip().Epoch() + 1000)
}

// knowsItsLineage reports whether the durable record reaches back to the first txn.
func (s *Server) knowsItsLineage() bool {
	files, err := store.Open(s.storeOptions(s.afterPowerCut()))
	if err != nil {
		return false
	}
	defer files.Close()
	p, err := files.RecordedProgress()
	return err == nil && p != nil && p.Lineage.Whole && len(p.Lineage.Spans) > 0
}

// rescue runs zooid rescue on the stopped server. It fails if nothing can be loaded.
func (s *Server) rescue(epoch int64) error {
	cfg, _ := s.Config()
	r, err := offline.PlanRescue(s.FS, cfg, epoch, time.Time{})
	if err != nil {
		return err
	}
	defer r.Close()
	return r.Commit()
}

// restoreAlone leaves what zooid restore would make of the server's own data.
func (s *Server) restoreAlone(epoch int64) (done bool) {
	if s.rescue(epoch) != nil {
		return false
	}
	files, err := store.Open(s.storeOptions(s.FS))
	s.world.must(err)
	defer files.Close()
	s.world.must(files.SaveProgress(store.Progress{Lineage: txn.Lineage{Base: txn.MakeZxid(epoch, 0), Whole: true}}))
	return true
}

// discard stops the server, and runs zooid discard on it.
func (s *Server) discard() {
	s.world.trace("discard s%d", s.ID)
	s.shutDown()
	cfg, _ := s.Config()
	d, err := offline.PlanDiscard(s.FS, cfg)
	s.world.must(err)
	defer d.Close()
	s.world.must(d.Commit())
}

// rollBack takes a copy of a volume, and later puts it in that volume's place.
// No server can detect that, so from then on the history may fork.
func (s *storm) rollBack() {
	copies := map[*Server]*memfs.FS{}
	for _, v := range s.Servers {
		copies[v] = v.copyDisk()
	}
	s.later(func() {
		s.befall(func(v *Server) {
			s.trace("roll back s%d", v.ID)
			v.mount(copies[v])
			s.mayFork = true
		})
	})
}
