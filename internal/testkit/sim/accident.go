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

// This file has the accidents of a random run: faults that damage, lose or replace a server's
// data. They happen only to observers and to one fixed minority of the voters, because zooid
// cannot protect data from accidents to a majority.

// markAccidentProne tries to mark v as a server whose data this run may damage or replace (an
// accident), and reports whether v now has that mark. It refuses if the run allows no
// accidents, if some voter has never served, or if the marked voters would no longer be a
// minority.
func (s *storm) markAccidentProne(v *Server) bool {
	voters := s.Servers[:s.opts.Voters]
	switch {
	case v.accidentProne:
		return true
	case !s.accidentsAllowed:
		return false
	case slices.ContainsFunc(voters, func(other *Server) bool { return !other.hasServed }):
		// A voter that has never served may have no data. Together with wiped servers
		// it could start a new ensemble, which is allowed but would fail the checks.
		return false
	}
	harmed := slices.DeleteFunc(slices.Clone(voters), func(other *Server) bool { return !other.accidentProne })
	v.accidentProne = !slices.Contains(voters, v) || len(harmed) < (s.opts.Voters-1)/2
	return v.accidentProne
}

// anyFile returns the path of a random file of v whose name starts with one of the prefixes,
// or "" if there is none.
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

// corruptFile inverts one byte of a snapshot or a log on a random server, even while that
// server is running.
func (s *storm) corruptFile() {
	v := s.anyServer()
	if !s.markAccidentProne(v) {
		return
	}
	path, offset := s.anyFile(v, "log.", "snapshot."), s.rng.Int64N(600)
	if path != "" {
		s.trace("rot s%d %s at %d", v.ID, path, offset)
		v.FS.Corrupt(path, offset)
	}
	if s.oneIn(2) {
		s.takeDown(v, (*Server).Kill)
	}
}

// inflict stops a server, calls the function `accident` on it, and restarts it later. It picks
// only a server that is serving, because such a server has recovered from any earlier harm to
// its data. Often inflict also makes another server miss writes, and cuts the leader's power.
// The next election then depends on what the harmed server says about its history.
func (s *storm) inflict(accident func(*Server)) {
	v := s.victim()
	if !v.serving() || !s.markAccidentProne(v) {
		return
	}
	if lagging := s.anyServer(); lagging != v && s.oneIn(2) {
		lagging.Pause()
		s.later(lagging.Resume)
		s.takeDown(lagging, (*Server).Kill)
		s.sendRequests(s.anyClient())
	}
	s.after(s.between(0, 50*time.Millisecond), func() {
		// Skip a server whose disk has been full. Its progress file, which records how far its
		// log had got, may be out of date. So the server might be unable to detect the damage.
		if !v.serving() || s.now >= s.end || v.wasFull {
			return
		}
		if leader := s.Leader(); leader != nil && leader != v && s.oneIn(2) {
			s.takeDown(leader, (*Server).PowerCut)
		}
		v.shutDown()
		accident(v)
		s.accidents++
		s.later(v.Start)
	})
}

// damage does one random kind of harm to the files of the stopped server v: it wipes the disk,
// removes files, flips a bit of an epoch, truncates a log or zeroes a sector.
func (s *storm) damage(v *Server) {
	log, epoch := s.anyFile(v, "log."), s.anyFile(v, "acceptedEpoch", "currentEpoch")
	path := s.anyFile(v, "log.", "snapshot.", "zooid-progress", "acceptedEpoch", "currentEpoch")
	if loaded, err := v.inspect(v.FS); err == nil {
		v.loggedBeforeDamage = loaded.Last
	}
	switch kind := s.rng.IntN(7); {
	case kind == 0:
		v.loggedBeforeDamage = 0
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

// raiseEpoch stops v and overwrites its current epoch with its accepted epoch. The server then
// seems to have synced with the leader of that epoch, although it has only promised to follow
// that leader.
func (s *storm) raiseEpoch(v *Server) {
	if !v.Running() || !v.hasServed || v.accidentProne || v.wasFull || s.now >= s.end || !s.markAccidentProne(v) {
		return
	}
	s.trace("raise the epoch of s%d", v.ID)
	s.accidents++
	s.takeDown(v, (*Server).shutDown)
	v.raiseCurrentEpoch()
}

// giveForeignHistory gives v a history that the other servers do not share, and reports whether
// it did so. Either v gets the disk of another ensemble, or v alone is restored from a backup.
// Nothing happens unless the other servers can detect the change. For that, all servers must be
// zooid, because Apache sends its peers no summary of its history. Each intact server also
// needs a summary (its lineage) that reaches back to the first txn, to compare with v's.
func (s *storm) giveForeignHistory(v *Server) (done bool) {
	unsure := func(other *Server) bool { return !other.accidentProne && !other.knowsItsLineage() }
	if len(s.opts.AsApache) > 0 || slices.ContainsFunc(s.Servers, unsure) {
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

// knowsItsLineage reports whether the server's lineage, its summary of each epoch, reaches back
// to the first txn. It reads the lineage from the file that stores it, zooid-progress, as a
// power cut would leave that file.
func (s *Server) knowsItsLineage() bool {
	files, err := store.Open(s.storeOptions(s.afterPowerCut()))
	if err != nil {
		return false
	}
	defer files.Close()
	p, err := files.RecordedProgress()
	return err == nil && p != nil && p.Lineage.Whole && len(p.Lineage.Spans) > 0
}

// rescue runs zooid rescue on the stopped server, which makes its history overrule those of the
// other servers. It returns an error if none of the server's data can be loaded.
func (s *Server) rescue(epoch int64) error {
	cfg, _ := s.Config()
	r, err := offline.PlanRescue(s.FS, cfg, epoch, time.Time{})
	if err != nil {
		return err
	}
	defer r.Close()
	return r.Commit()
}

// restoreAlone leaves the stopped server's files as if zooid restore had been run on this
// server alone, with a backup of its own data. The restored history begins at the given epoch.
// restoreAlone reports false if the data cannot be loaded.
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

// rollBack copies every server's disk, and later replaces one server's disk with its old copy,
// as restoring a volume snapshot would. No server can detect that, so from then on the history
// may fork.
func (s *storm) rollBack() {
	copies := map[*Server]*memfs.FS{}
	for _, v := range s.Servers {
		copies[v] = v.copyDisk()
	}
	s.later(func() {
		s.inflict(func(v *Server) {
			s.trace("roll back s%d", v.ID)
			v.mount(copies[v])
			s.mayFork = true
		})
	})
}
