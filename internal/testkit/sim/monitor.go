package sim

import (
	"strconv"

	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/store"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

// Most mistakes in the protocol cost data only if a crash comes at one moment. The
// monitor does not wait for that luck: it holds what servers tell each other against
// what a power cut would leave of their disks.

// The types of packets.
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
	// grant is zooid's own, and gives a lease.
	grant int32 = 0x7a01
)

// A monitor watches the quorum ports of a random run.
type monitor struct {
	world *World
	// leaders has the process that sent NEWLEADER for each epoch.
	leaders map[int64]*process
	// promises has, for each epoch and server, the leader that got its counting promise.
	promises map[[2]int64]int64
	// committed is the last txn that a leader has committed.
	committed txn.Zxid
}

// sent looks at the packets that a process sends on a connection.
func (m *monitor) sent(e *end, packets []byte) {
	for r := wire.NewReader(packets); len(r.Rest()) > 0 && r.Err() == nil; {
		kind, z, data := r.Int(), txn.Zxid(r.Long()), wire.NewReader(r.Buf())
		for range r.Count(8) {
			r.Buf()
			r.Buf()
		}
		switch {
		case kind == leaderInfo:
			m.proclaimed(e, z.Epoch())
		case kind == followerInfo:
			e.process.reign = nil
		case e.reign == nil:
		case e.reign.leader == e.process:
			m.sentByLeader(e, kind, z)
		default:
			m.sentByLearner(e, kind, z, &data)
		}
	}
}

func (m *monitor) proclaimed(e *end, epoch int64) {
	p := e.process
	if p.reign == nil || p.reign.leader != p || p.reign.epoch != epoch {
		p.reign = newReign(p, epoch)
	}
	e.reign, e.other.reign = p.reign, p.reign
	m.wantStored(p, "acceptedEpoch", epoch)
}

func (m *monitor) sentByLeader(e *end, kind int32, z txn.Zxid) {
	r := e.reign
	switch kind {
	case newLeader:
		if other := m.leaders[r.epoch]; other != nil && other != r.leader {
			m.world.violate("s%d and s%d have both led epoch %d", other.ID, r.leader.ID, r.epoch)
		}
		if !r.backed(func(id int64) bool { return r.promised[id] }) {
			m.world.violate("s%d leads epoch %d, which no quorum has promised it", r.leader.ID, r.epoch)
		}
		m.leaders[r.epoch] = r.leader
	case upToDate:
		r.wantAcked(txn.MakeZxid(r.epoch, 0))
	case commit:
		if z.Epoch() == r.epoch {
			r.wantAcked(z)
		}
	case grant:
		if to := e.other.process; to != nil {
			to.granted = m.world.now
		}
	}
}

func (m *monitor) sentByLearner(e *end, kind int32, z txn.Zxid, data *wire.Reader) {
	r, p := e.reign, e.process
	switch kind {
	case ackEpoch:
		p.reign = r
		m.promised(e, data.Int() != -1)
	case ping:
		r.echoed[p.ID] = m.world.now
	case ack:
		if r.acked[p.ID] = max(r.acked[p.ID], z); z.Counter() == 0 {
			m.wantStored(p, "currentEpoch", z.Epoch())
		} else if m.world.oneIn(100) {
			m.wantLogged(p, z)
		}
	}
}

func (m *monitor) promised(e *end, counts bool) {
	p, key := e.process, [2]int64{e.reign.epoch, e.machine()}
	m.wantStored(p, "acceptedEpoch", e.reign.epoch)
	if first := m.promises[key]; counts && first != 0 && !p.harmed {
		m.world.violate("s%d has promised epoch %d to s%d, and again to s%d", p.ID, e.reign.epoch, first, e.out.to)
	}
	m.promises[key] = e.out.to
	// A server that has lost its history marks no promise as counting, and leaves that to the leader.
	if counts || p.harmed || p.replica.Status().Lost {
		e.reign.promised[p.ID] = true
	}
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
	return store.Inspect(s.storeOptions(disk), &b)
}

func (s *Server) storeOptions(disk *memfs.FS) store.Options {
	cfg, _ := s.Config()
	return replica.StoreOptions(cfg, disk, nil)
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
