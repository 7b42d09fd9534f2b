package sim

import (
	"strconv"

	"github.com/zooid/zooid/internal/history"
	"github.com/zooid/zooid/internal/replica"
	"github.com/zooid/zooid/internal/store"
	"github.com/zooid/zooid/internal/txn"
	"github.com/zooid/zooid/internal/vfs/memfs"
	"github.com/zooid/zooid/internal/wire"
)

// Most mistakes in the protocol cost data only if a crash comes at one moment. The
// monitor does not wait for that luck: it holds what servers tell each other against
// what a power cut would leave of their disks.

// Apache's packet types.
const (
	proposal     int32 = 2
	ack          int32 = 3
	commit       int32 = 4
	ping         int32 = 5
	newLeader    int32 = 10
	followerInfo int32 = 11
	upToDate     int32 = 12
	diff         int32 = 13
	trunc        int32 = 14
	snap         int32 = 15
	leaderInfo   int32 = 17
	ackEpoch     int32 = 18
)

// A monitor watches the quorum ports of a random run.
type monitor struct {
	world *World
	// leaders has the process that sent NEWLEADER for each epoch.
	leaders map[int64]*process
	// promises has, for each epoch and server, the leader that got its counting promise.
	promises map[[2]int64]int64
}

// sent looks at the packets that a process sends on a connection.
func (m *monitor) sent(e *end, packets []byte) {
	for r := wire.NewReader(packets); len(r.Rest()) > 0 && r.Err() == nil; {
		kind, z, data := r.Int(), txn.Zxid(r.Long()), wire.NewReader(r.Buf())
		for range r.Count(8) {
			r.Buf()
			r.Buf()
		}
		switch p := e.process; kind {
		case leaderInfo:
			e.epoch, e.other.epoch = z.Epoch(), z.Epoch()
			m.wantStored(p, "acceptedEpoch", z.Epoch())
		case ackEpoch:
			m.promised(e, data.Int() != -1)
		case newLeader:
			if other := m.leaders[z.Epoch()]; other != nil && other != p {
				m.world.violate("s%d and s%d have both led epoch %d", other.ID, p.ID, z.Epoch())
			}
			m.leaders[z.Epoch()] = p
		case ack:
			if z.Counter() == 0 {
				m.wantStored(p, "currentEpoch", z.Epoch())
			} else if m.world.oneIn(100) {
				m.wantLogged(p, z)
			}
		}
	}
}

func (m *monitor) promised(e *end, counts bool) {
	p, key := e.process, [2]int64{e.epoch, e.machine()}
	m.wantStored(p, "acceptedEpoch", e.epoch)
	if first := m.promises[key]; counts && first != 0 && !p.harmed {
		m.world.violate("s%d has promised epoch %d to s%d, and again to s%d", p.ID, e.epoch, first, e.out.to)
	}
	m.promises[key] = e.out.to
}

func (m *monitor) wantStored(p *process, name string, epoch int64) {
	if p.harmed || !m.world.oneIn(8) {
		return
	}
	crashed := Server{world: m.world, FS: p.afterPowerCut()}
	var stored int64
	if paths := crashed.files(name); len(paths) > 0 {
		stored, _ = strconv.ParseInt(string(crashed.read(paths[0])), 10, 64)
	}
	if stored < epoch {
		m.world.violate("s%d acts in epoch %d, and a power cut would leave %d in its %s", p.ID, epoch, stored, name)
	}
}

func (m *monitor) wantLogged(p *process, z txn.Zxid) {
	if p.harmed {
		return
	}
	if loaded := p.wantLoads(); loaded.Last < z {
		m.world.violate("s%d acknowledges %v, and a power cut would leave it at %v", p.ID, z, loaded.Last)
	}
}

// afterPowerCut returns one of the disks that a power cut could leave now.
func (s *Server) afterPowerCut() *memfs.FS {
	disk := s.FS.Crash(s.world.rng)
	disk.SetFull(false)
	return disk
}

// wantLoads checks that the server could start after a power cut now, and that
// it would take nothing for committed that is not.
func (s *Server) wantLoads() store.Loaded {
	w := s.world
	loaded, err := s.inspect(s.afterPowerCut())
	if err != nil {
		w.violate("a power cut would leave s%d unable to load: %v", s.ID, err)
	}
	for _, span := range loaded.Progress.Lineage.Spans {
		if r := w.records[span.Last]; r == nil || span.Last > loaded.Last {
			w.violate("a power cut would leave s%d believing that it has %v", s.ID, span.Last)
		}
	}
	return loaded
}

func (s *Server) inspect(disk *memfs.FS) (store.Loaded, error) {
	var b history.Builder
	defer b.Close()
	cfg, _ := s.Config()
	return store.Inspect(replica.StoreOptions(cfg, disk, nil), &b)
}

// worked follows a job of the disk. The kernel writes some files back by itself,
// so a crash can leave any earlier state of one that is seldom synced.
func (m *monitor) worked(p *process) {
	if !p.alive() || m.world.unchecked {
		return
	}
	if m.world.oneIn(3) {
		p.FS.WriteBack(DataDir + "/version-2/zooid-progress")
	}
	if !p.harmed && m.world.oneIn(200) {
		p.wantLoads()
	}
}
