package zab

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// CanActivate reports whether this leader and its synced followers are a quorum of m.
func (n *Node) CanActivate(m *quorum.Membership) bool {
	l := n.role.(*leader)
	return m.Quorum(func(id int64) bool {
		p := l.learner(id)
		// One that has just been made an observer is about to leave, and would not vote again.
		own, _ := l.members.Find(id)
		return id == l.opts.ID || p != nil && !p.observer && !own.Observer && p.phase == broadcasting
	})
}

// versionFirst gives an operator's list its first version, as Apache's leaders do.
func (l *leader) assignFirstVersion() {
	if l.opts.Memberships != nil && l.newest().Version == 0 {
		l.noteProposed(&quorum.Membership{Members: l.members.Members, Version: int64(txn.MakeZxid(l.epoch, 0))})
	}
}

// versionEpoch keeps each change's zxid above the version that it replaces, even
// if the data is older than the dynamic file.
func (l *leader) versionEpoch() int64 {
	if l.opts.Memberships == nil {
		return 0
	}
	return txn.Zxid(l.newest().Version).Epoch()
}

// staysLeader reports whether the next membership lets this server go on as it is.
func (l *leader) staysLeader() bool {
	own, _ := l.next.Find(l.opts.ID)
	return l.next.CanLead(l.opts.ID) && own.QuorumAddr == l.self.QuorumAddr
}

// successor returns the server that is to lead under the next membership.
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

// activate commits the change of membership, which both quorums have acknowledged,
// and what they have acknowledged after it, up to target.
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
	// Invariant: the new voters alone commit a txn only by acknowledging one that
	// follows the activation. So a quorum of them knows that it has happened, and
	// refuses a leader of the old voters that lacks the txn.
	l.commitThrough(target)
	l.activatedAt = l.log.Last()
	if l.activatedAt > l.committed {
		l.proposeNoOp()
	}
}

// appoint skips the coming election if an Apache server takes part, since that
// goes straight to the successor and would not vote.
func (n *Node) appoint(successor int64, z txn.Zxid) {
	if n.members.CanLead(successor) && n.anyMember(func(c *contact) bool { return c.software != zooid && n.isVoter(c.id) }) {
		n.appointed = &vote{leader: successor, zxid: z, epoch: n.epochs.Current()}
	}
}

// takeAppointment starts the role that appoint chose.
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

// commitChange takes a COMMITANDACTIVATE, or the INFORMANDACTIVATE of an observer.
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
