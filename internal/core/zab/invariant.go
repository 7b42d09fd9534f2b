package zab

import (
	"fmt"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// checkInvariants runs at the end of every turn of the event loop, before the output is sent.
// A server that has broken an invariant could lose or invent writes, so it panics instead.
func (n *Node) checkInvariants() {
	n.require(n.state.Applied() <= n.log.Last() && n.log.Durable() <= n.log.Last(), "the tree or the disk is ahead of the history")
	n.require(n.integrity.Lost() || n.integrity.Committed() <= n.log.Last(), "the history has lost a committed txn")
	n.require(!n.serving || n.integrity.Trust() == profile.Trusted, "a server serves data that it does not trust")
	switch r := n.role.(type) {
	case *leader:
		r.checkInvariants()
	case *follower:
		r.checkInvariants()
	default:
		n.require(!n.serving, "a server serves without a leader")
	}
}

func (l *leader) checkInvariants() {
	if l.standalone {
		return
	}
	l.require(l.phase < promising || l.epochs.Accepted() == l.epoch, "a leader asks for promises that it has not given itself")
	l.require(l.phase < syncing || l.epochs.Current() == l.epoch, "a leader syncs others to an epoch that it has not adopted")
	l.require(!l.serving || l.phase == broadcasting, "a leader serves before a quorum has its history")
	l.require(!l.serving || l.state.Applied() == l.committed, "a leader's tree is not at its last commit")
	l.require(l.confirmed <= l.lastHeartbeat, "a heartbeat is confirmed before it was sent")
	for _, p := range l.learners {
		l.require(p.acked <= l.log.Last(), "a learner has acknowledged what was never proposed")
		l.require(p.phase <= promised || l.phase >= syncing, "a learner is synced before a quorum has promised")
		l.require(p.phase == introducing || p.objection == nil, "a learner with another history is admitted")
	}
}

func (f *follower) checkInvariants() {
	f.require(f.phase < promised || f.epochs.Accepted() == f.epoch, "a follower follows an epoch other than the one that it has promised")
	f.require(f.phase < synced || f.epochs.Current() == f.epoch, "a follower has acknowledged an epoch that it has not adopted")
	f.require(f.acked <= max(f.log.Durable(), txn.MakeZxid(f.epoch, 0)), "a follower has acknowledged a txn that is not durable")
	f.require(!f.serving || f.state.Applied() <= f.committed, "a follower serves a txn that has not committed")
}

func (n *Node) require(holds bool, otherwise string) {
	if !holds {
		panic(fmt.Sprintf("zab: broken invariant on server %d: %s", n.opts.ID, otherwise))
	}
}
