package zab

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// CanActivate reports whether this leader and the followers that are in sync with it form a
// quorum of m. If not, a change to m could not commit.
func (n *Node) CanActivate(m *quorum.Membership) bool {
	l := n.role.(*leader)
	return m.Quorum(func(id int64) bool {
		p := l.learner(id)
		// Do not count a follower that has just been made an observer. It is about to reconnect as
		// an observer, and will acknowledge nothing more.
		own, _ := l.members.Find(id)
		return id == l.opts.ID || p != nil && !p.observer && !own.Observer && p.phase == broadcasting
	})
}

// assignFirstVersion replaces version 0, which marks a membership that an operator wrote. The
// new version is the first zxid of this epoch. Apache's leaders do the same.
func (l *leader) assignFirstVersion() {
	if l.opts.Memberships != nil && l.newest().Version == 0 {
		l.noteProposed(&quorum.Membership{Members: l.members.Members, Version: int64(txn.MakeZxid(l.epoch, 0))})
	}
}

// versionEpoch returns an epoch that the leader's new epoch must exceed. A membership's
// version is a zxid, normally that of the reconfig that made it, and each version must be
// above the last. So the new epoch must be above the epoch in the newest version, even if this
// server's data is older than its membership file.
func (l *leader) versionEpoch() int64 {
	if l.opts.Memberships == nil {
		return 0
	}
	return txn.Zxid(l.newest().Version).Epoch()
}

// staysLeader reports whether this server may go on leading under the proposed membership. It
// must still be a voter with weight, at the same address.
func (l *leader) staysLeader() bool {
	own, _ := l.next.Find(l.opts.ID)
	return l.next.CanLead(l.opts.ID) && own.QuorumAddr == l.self.QuorumAddr
}

// successor returns the server that should lead under the proposed membership. That is this
// server if it may go on leading, and otherwise the voter that has acknowledged the most.
func (l *leader) successor() int64 {
	best, acked := l.opts.ID, txn.Zxid(l.next.Version-1)
	if l.staysLeader() {
		return best
	}
	for _, p := range l.learners {
		if !p.observer && p.acked > acked && l.next.CanLead(p.id) {
			best, acked = p.id, p.acked
		}
	}
	return best
}

var errReconfigured = errors.New("the membership has changed this server's role or its leader")

// activate commits the proposed membership, which a quorum of both the old and the new one has
// acknowledged. If this server stays leader, it also commits the later txns up to target.
func (l *leader) activate(target txn.Zxid) {
	z, stays, successor := txn.Zxid(l.next.Version), l.staysLeader(), l.successor()
	l.commitThrough(z - 1)
	data := wire.AppendLong(nil, successor)
	for _, p := range l.learners {
		switch {
		case p.phase < syncing:
		case p.observer:
			p.send(informAndActivate, z, append(data[:8:8], l.log.Between(z-1, z)[0]...))
		default:
			p.send(commitAndActivate, z, data)
		}
	}
	l.setMemberships(l.next, nil)
	l.advanceCommit(z)
	if !stays {
		l.appoint(successor, z)
		l.leave(errReconfigured)
		return
	}
	// Invariant: before a quorum of the new membership can commit a txn without the old
	// voters, it must acknowledge some txn that was proposed after this activation. The
	// servers of that quorum then know of the activation. They would refuse a leader that the
	// old voters elected and that lacks the txn. The no-op below gives them a txn to
	// acknowledge at once.
	l.commitThrough(target)
	l.activatedAt = l.log.Last()
	if l.activatedAt > l.committed {
		l.proposeNoOp()
	}
}

// appoint makes this server skip the next election and follow the given successor, if some
// voter may be running Apache. After a reconfig, Apache goes straight to the successor that
// the old leader named, so an election would lack the Apache server's vote.
func (n *Node) appoint(successor int64, z txn.Zxid) {
	if n.members.CanLead(successor) && n.anyMember(func(c *contact) bool { return c.software != zooid && n.isVoter(c.id) }) {
		n.appointed = &vote{leader: successor, zxid: z, epoch: n.epochs.Current()}
	}
}

// takeAppointment skips the election after a reconfig in which the old leader named its
// successor. This server leads if it is that successor, and otherwise follows it.
func (n *Node) takeAppointment() {
	n.ownVote.vote, n.appointed = *n.appointed, nil
	if n.ownVote.leader == n.opts.ID {
		l := n.newLeader()
		l.skippedElection = true
		l.begin()
	} else {
		n.follow().skippedElection = true
	}
}

// commitChange handles the commit of a reconfig. A follower gets COMMITANDACTIVATE. An
// observer gets INFORMANDACTIVATE, which also carries the txn.
func (f *follower) commitChange(pk *packet) error {
	r := wire.NewReader(pk.data)
	successor := r.Long()
	if r.Err() != nil {
		return r.Err()
	}
	if pk.kind == informAndActivate {
		if err := f.propose(pk.zxid, r.Rest()); err != nil {
			return err
		}
	}
	if err := f.commit(pk.zxid); err != nil {
		return err
	}
	if f.opts.Memberships == nil {
		f.opts.Logger.Error("the membership has changed, and this server keeps the old one; set reconfigEnabled=true and restart it")
		return nil
	}
	f.applyCommitted()
	if f.phase == broadcasting && successor != f.leader.id {
		f.appoint(successor, pk.zxid)
		f.leave(fmt.Errorf("server %d hands over to server %d", f.leader.id, successor))
	}
	return nil
}
