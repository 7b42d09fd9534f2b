package sim

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// In this file, the monitor counts quorums independently of the servers, from the packets that
// they send. So it catches a server that miscounts, even if no crash turns the mistake into
// lost data.

// A leadership is one process's attempt to lead one epoch, as the monitor sees it. The keys of
// its maps are the learners' ids.
type leadership struct {
	leader *process
	epoch  int64
	// The set `promised` holds the learners whose promise to follow (ACKEPOCH) the leader may
	// count toward its quorum.
	promised map[int64]bool
	// acked maps each learner to the highest zxid that it has acknowledged.
	acked map[int64]txn.Zxid
	// answeredPing has the time at which each learner last answered a heartbeat.
	answeredPing map[int64]time.Duration
}

func newLeadership(leader *process, epoch int64) *leadership {
	return &leadership{leader: leader, epoch: epoch, promised: map[int64]bool{}, acked: map[int64]txn.Zxid{}, answeredPing: map[int64]time.Duration{}}
}

// hasMajority reports whether a majority of the voters agree. The leader always agrees, and
// the function `agrees` answers for each other voter. The monitor does not track changes of
// membership, so the result is always true in a run that allows reconfig.
func (r *leadership) hasMajority(agrees func(id int64) bool) bool {
	opts, count := r.leader.world.opts, 0
	for id := int64(1); id <= int64(opts.Voters); id++ {
		if id == r.leader.ID || agrees(id) {
			count++
		}
	}
	return opts.Reconfig || 2*count > opts.Voters
}

// wantAcked checks that a majority has acknowledged z, which the leader is treating as
// committed.
func (r *leadership) wantAcked(z txn.Zxid) {
	if !r.hasMajority(func(id int64) bool { return r.acked[id] >= z }) {
		r.leader.world.violate("s%d takes %v for committed, and no quorum has acknowledged it", r.leader.ID, z)
	}
}

// checkLease is called when p sends to a client. A server may do that only while it holds a
// serving lease, a permission that lasts at most for the duration `longest`. So checkLease
// checks that, within that time, a quorum has answered the heartbeats of p's leader. If p is a
// learner, it also checks that the leader has sent p a lease within that time.
func (m *monitor) checkLease(p *process, longest time.Duration) {
	w := m.world
	switch r := p.leadership; {
	case r == nil:
	case !r.hasMajority(func(id int64) bool { at, ok := r.answeredPing[id]; return ok && w.now-at <= longest }):
		w.violate("s%d answers a client, and no quorum has answered s%d for %v", p.ID, r.leader.ID, longest)
	case w.opts.Reconfig:
		// A reconfig may have made p the only voter. It then leads without sending a
		// packet, so p.leadership may still name its old leader.
	case r.leader != p && w.now-p.leaseSent > longest:
		w.violate("s%d answers a client %v after its last lease was sent", p.ID, w.now-p.leaseSent)
	}
}

// checkCommitted checks that p regards a txn as committed only after some leader has committed
// it. Otherwise a later leader could rightly drop that txn, and p would refuse to join that
// leader in order to keep the txn.
func (m *monitor) checkCommitted(p *process) {
	switch believed := p.replica.Committed(); {
	case believed <= m.committed:
	case p.leadership != nil && p.leadership.leader == p, m.world.opts.Voters == 1, m.world.opts.Reconfig:
		m.committed = believed
	case !p.accidentProne:
		m.world.violate("s%d takes %v for committed, and no leader has", p.ID, believed)
	}
}
