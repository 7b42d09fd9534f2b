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

// Most protocol bugs lose data only if a crash comes at exactly the wrong moment, which a
// random run seldom hits. The monitor finds such bugs without the crash. It reads each packet
// that a server sends. If the packet claims that something is stored, the monitor checks that
// a power cut would leave it on the sender's disk.

// These are the types of packets on the quorum port.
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
	// leaseGrant gives a learner a serving lease: permission to answer clients for a limited
	// time. Only zooid servers send it.
	leaseGrant int32 = 0x7a01
)

// A monitor checks the packets that servers send on their quorum ports during a random run.
type monitor struct {
	world *World
	// leaders maps each epoch to the process that sent NEWLEADER for it.
	leaders map[int64]*process
	// The map `promises` records each ACKEPOCH, with which a learner promises to follow a
	// leader. The key is the epoch and the learner's id. The value is the id of the leader that
	// got the learner's latest promise for that epoch.
	promises map[[2]int64]int64
	// The field `committed` is the zxid of the last txn that any leader has committed.
	committed txn.Zxid
}

// sent is called when a process sends packets from the endpoint e. It decodes and checks them.
func (m *monitor) sent(e *endpoint, packets []byte) {
	for r := wire.NewReader(packets); len(r.Rest()) > 0 && r.Err() == nil; {
		kind, z, data := r.Int(), txn.Zxid(r.Long()), wire.NewReader(r.Buf())
		for range r.Count(8) {
			r.Buf()
			r.Buf()
		}
		switch {
		case kind == leaderInfo:
			m.sentLeaderInfo(e, z.Epoch())
		case kind == followerInfo:
			e.process.leadership = nil
		case e.leadership == nil:
		case e.leadership.leader == e.process:
			m.sentByLeader(e, kind, z)
		default:
			m.sentByLearner(e, kind, z, &data)
		}
	}
}

// sentLeaderInfo handles a LEADERINFO, with which the sender proposes to lead the given epoch.
// The sender must already have stored that epoch as its accepted epoch.
func (m *monitor) sentLeaderInfo(e *endpoint, epoch int64) {
	p := e.process
	if p.leadership == nil || p.leadership.leader != p || p.leadership.epoch != epoch {
		p.leadership = newLeadership(p, epoch)
	}
	e.leadership, e.other.leadership = p.leadership, p.leadership
	m.wantStored(p, "acceptedEpoch", epoch)
}

func (m *monitor) sentByLeader(e *endpoint, kind int32, z txn.Zxid) {
	r := e.leadership
	switch kind {
	case newLeader:
		if other := m.leaders[r.epoch]; other != nil && other != r.leader {
			m.world.violate("s%d and s%d have both led epoch %d", other.ID, r.leader.ID, r.epoch)
		}
		if !r.hasMajority(func(id int64) bool { return r.promised[id] }) {
			m.world.violate("s%d leads epoch %d, which no quorum has promised it", r.leader.ID, r.epoch)
		}
		m.leaders[r.epoch] = r.leader
	case upToDate:
		r.wantAcked(txn.MakeZxid(r.epoch, 0))
	case commit:
		if z.Epoch() == r.epoch {
			r.wantAcked(z)
			// A leader that hands over follows its heir before the turn of its last commit has ended.
			m.committed = max(m.committed, z)
		}
	case leaseGrant:
		if to := e.other.process; to != nil {
			to.leaseSent = m.world.now
		}
	}
}

func (m *monitor) sentByLearner(e *endpoint, kind int32, z txn.Zxid, data *wire.Reader) {
	r, p := e.leadership, e.process
	switch kind {
	case ackEpoch:
		p.leadership = r
		m.sentPromise(e, data.Int() != -1)
	case ping:
		r.answeredPing[p.ID] = m.world.now
	case ack:
		r.acked[p.ID] = max(r.acked[p.ID], z)
		if z.Counter() == 0 {
			m.wantStored(p, "currentEpoch", z.Epoch())
		} else if m.world.oneIn(100) {
			m.wantLogged(p, z)
		}
	}
}

// sentPromise handles an ACKEPOCH, a learner's promise to follow no leader of an earlier
// epoch. The argument `counts` says whether the leader may count the promise toward its
// quorum. It is false if the packet has -1 in place of the learner's current epoch.
func (m *monitor) sentPromise(e *endpoint, counts bool) {
	p, key := e.process, [2]int64{e.leadership.epoch, e.machine()}
	m.wantStored(p, "acceptedEpoch", e.leadership.epoch)
	if first := m.promises[key]; counts && first != 0 && !p.accidentProne {
		m.world.violate("s%d has promised epoch %d to s%d, and again to s%d", p.ID, e.leadership.epoch, first, e.out.to)
	}
	m.promises[key] = e.out.to
	// A server that has lost its history sends -1 as its current epoch even in its first promise
	// for an epoch, so `counts` is false. The leader may still count that promise in some cases,
	// for example if every voter has promised. So the monitor counts it too.
	if counts || p.accidentProne || p.replica.Status().Lost {
		e.leadership.promised[p.ID] = true
	}
}

// wantStored checks that p has durably stored an epoch. If the power failed now, p's epoch
// file with the given name would have to hold that epoch or a later one. wantStored skips most
// calls at random, because each check copies the disk.
func (m *monitor) wantStored(p *process, name string, epoch int64) {
	if p.accidentProne || !m.world.oneIn(8) {
		return
	}
	crashed := Server{world: m.world, FS: p.afterPowerCut()}
	var stored int64
	if paths := crashed.files(name); len(paths) > 0 {
		stored, _ = strconv.ParseInt(string(crashed.readFile(paths[0])), 10, 64)
	}
	if stored < epoch {
		m.world.violate("s%d acts in epoch %d, and a power cut would leave %d in its %s", p.ID, epoch, stored, name)
	}
}

// wantLogged checks that txn z, which p is acknowledging, would survive a power cut now.
func (m *monitor) wantLogged(p *process, z txn.Zxid) {
	if p.accidentProne {
		return
	}
	if loaded := p.wantLoads(); loaded.Last < z {
		m.world.violate("s%d acknowledges %v, and a power cut would leave it at %v", p.ID, z, loaded.Last)
	}
}

// afterPowerCut returns a copy of the server's disk, as a power cut at this moment might leave
// it. Chance decides which unsynced writes survive. The server is not affected.
func (s *Server) afterPowerCut() *memfs.FS {
	disk := s.FS.Crash(s.world.rng)
	disk.SetFull(false)
	return disk
}

// wantLoads checks that the server could load its files after a power cut now. It also checks
// that the progress file, the server's record of how far its log had got, would not list a txn
// beyond the end of the loaded history. It returns what was loaded.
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

// inspect loads the history from the given disk with this server's settings, and changes no
// file.
func (s *Server) inspect(disk *memfs.FS) (store.Loaded, error) {
	var b history.Builder
	defer b.Close()
	return store.Inspect(s.storeOptions(disk), &b)
}

func (s *Server) storeOptions(disk *memfs.FS) store.Options {
	cfg, _ := s.Config()
	return replica.StoreOptions(cfg, disk, nil)
}

// afterDiskJob is called after each of p's disk jobs. Sometimes it flushes the progress file
// (the record of how far the log has got) to the disk, as the kernel may do at any time. The
// server seldom fsyncs that file, so a crash would otherwise almost always leave the version
// from the last fsync. Now and then afterDiskJob also checks that p could start after a power
// cut.
func (m *monitor) afterDiskJob(p *process) {
	if !p.alive() || m.world.unchecked {
		return
	}
	if m.world.oneIn(3) {
		p.FS.WriteBack(DataDir + "/version-2/zooid-progress")
	}
	if !p.accidentProne && m.world.oneIn(200) {
		p.wantLoads()
	}
}
