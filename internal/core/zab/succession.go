package zab

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file moves the leadership to a server that the operator names. The leader stops proposing,
// waits until that server has its whole log, and tells everybody to follow it without an election.
// Discovery and synchronization then run as always, and safety rests on those. If anything goes
// wrong on the way, there is an ordinary election.

// ErrNotLeader is the error for something that only a serving leader can do.
var ErrNotLeader = errors.New("this server does not lead")

// TransferLeadership begins to make the given server the leader. It does nothing if that is this
// server, and returns an error if the move could not succeed without disturbing clients.
func (n *Node) TransferLeadership(to int64) error {
	l, ok := n.role.(*leader)
	if !ok || !n.serving || l.leaving != nil {
		return ErrNotLeader
	}
	if to == n.opts.ID {
		return nil
	}
	if err := l.checkHeir(to); err != nil {
		return err
	}
	// The heir's ACK of this txn shows that it has all the others.
	l.proposeNoOp()
	l.heir = l.learner(to)
	l.handOver(fmt.Errorf("the leadership moves to server %d", to))
	return nil
}

func (l *leader) checkHeir(id int64) error {
	p := l.learner(id)
	_, listed := l.members.Find(id)
	switch {
	case !listed:
		return fmt.Errorf("server %d is not a member", id)
	case !l.members.CanLead(id):
		return fmt.Errorf("server %d is an observer or has no weight, so it cannot lead", id)
	case l.next != nil:
		return errors.New("the membership is changing")
	case p == nil || p.phase != broadcasting || !p.counts():
		return fmt.Errorf("server %d does not follow this leader", id)
	case l.clock.Awake-min(p.ackedAt, p.reportedUpTo) > l.opts.SilenceLimit/2:
		return fmt.Errorf("server %d is lagging", id)
	}
	for _, other := range l.learners {
		if other.features&operable == 0 {
			return fmt.Errorf("server %d runs Apache ZooKeeper or an older zooid; stop the leader to get an election", other.id)
		}
	}
	return nil
}

// stepDownIfDone makes a leader that is stepping down leave, once it has nothing more to wait for.
func (l *leader) stepDownIfDone() {
	if l.leaving == nil || l.committed != l.log.Last() {
		return
	}
	if p := l.heir; p != nil && !p.closed && l.stopping == nil {
		if p.acked < l.committed {
			return
		}
		for _, other := range l.learners {
			if other.phase == broadcasting && other.features&operable != 0 {
				other.send(succession, l.committed, wire.AppendLong(nil, p.id))
			}
		}
		l.appointHeir(p.id, l.committed)
	}
	l.leave(l.leaving)
}

func (n *Node) appointHeir(id int64, z txn.Zxid) {
	if n.members.CanLead(id) {
		n.appointed = &vote{leader: id, zxid: z, epoch: n.epochs.Current()}
	}
}

// followHeir handles the leader's last packet, which names the next leader.
func (f *follower) followHeir(pk *packet) error {
	r := wire.NewReader(pk.data)
	if heir := r.Long(); r.Err() == nil && f.phase == broadcasting {
		f.appointHeir(heir, pk.zxid)
		f.leave(fmt.Errorf("server %d hands over to server %d", f.leader.id, heir))
	}
	return r.Err()
}
