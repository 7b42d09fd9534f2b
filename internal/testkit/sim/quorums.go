package sim

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// This file is the monitor's own count of quorums. It has only what went over the
// wire, so a server that counts wrongly is caught even if no crash makes that matter.

// A reign is one process's attempt to lead an epoch.
type reign struct {
	leader *process
	epoch  int64
	// By follower: whether its promise counts, its last ACK, and when it last answered a ping.
	promised map[int64]bool
	acked    map[int64]txn.Zxid
	echoed   map[int64]time.Duration
}

func newReign(leader *process, epoch int64) *reign {
	return &reign{leader: leader, epoch: epoch, promised: map[int64]bool{}, acked: map[int64]txn.Zxid{}, echoed: map[int64]time.Duration{}}
}

// backed reports whether the leader and the voters that agree are a majority. The
// monitor does not follow changes of membership, so it is always true with those.
func (r *reign) backed(agrees func(id int64) bool) bool {
	opts, count := r.leader.world.opts, 0
	for id := int64(1); id <= int64(opts.Voters); id++ {
		if id == r.leader.ID || agrees(id) {
			count++
		}
	}
	return opts.Reconfig || 2*count > opts.Voters
}

func (r *reign) wantAcked(z txn.Zxid) {
	if !r.backed(func(id int64) bool { return r.acked[id] >= z }) {
		r.leader.world.violate("s%d takes %v for committed, and no quorum has acknowledged it", r.leader.ID, z)
	}
}

// checkLease checks that a server which answers a client has a reason to believe
// that its leader had a quorum within the longest lease.
func (m *monitor) checkLease(p *process, longest time.Duration) {
	w := m.world
	switch r := p.reign; {
	case r == nil:
	case !r.backed(func(id int64) bool { at, ok := r.echoed[id]; return ok && w.now-at <= longest }):
		w.violate("s%d answers a client, and no quorum has answered s%d for %v", p.ID, r.leader.ID, longest)
	case w.opts.Reconfig: // A sole voter leads with no packet, so its last reign is out of date.
	case r.leader != p && w.now-p.granted > longest:
		w.violate("s%d answers a client %v after its last lease was sent", p.ID, w.now-p.granted)
	}
}

// checkBelief checks that a server takes a txn for committed only after a leader has.
// It would otherwise stay out when a later leader drops that txn.
func (m *monitor) checkBelief(p *process) {
	switch believed := p.replica.Committed(); {
	case believed <= m.committed:
	case p.reign != nil && p.reign.leader == p, m.world.opts.Voters == 1, m.world.opts.Reconfig:
		m.committed = believed
	case !p.harmed:
		m.world.violate("s%d takes %v for committed, and no leader has", p.ID, believed)
	}
}
