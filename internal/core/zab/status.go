package zab

import (
	"time"

	"github.com/zooid/zooid/internal/core/metrics"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// Stats are a Node's counters.
type Stats struct {
	Elections int64
	// The syncs that this server has begun to take as a learner.
	Diffs, Truncs, Snaps int64
	// What it has done as leader. QuorumAck runs from a proposal to its commit.
	Proposals, DiffsSent, SnapsSent int64
	QuorumAck                       metrics.Distribution
	// ElectionTime runs until a leader is chosen, and SyncTime from then until
	// this server serves as its learner.
	ElectionTime, SyncTime metrics.Distribution
}

// noteElected precedes the change of role.
func (n *Node) noteElected() {
	if e, ok := n.role.(*election); ok {
		n.stats.ElectionTime.Add(n.clock.Awake-e.began, 1)
	}
	n.electedAt = n.clock.Awake
}

func (n *Node) noteServing(term Term) {
	if !term.Leading {
		n.stats.SyncTime.Add(n.clock.Awake-n.electedAt, 1)
	}
}

func (l *leader) noteCommits(txns [][]byte) {
	for _, payload := range txns {
		l.stats.QuorumAck.Add(time.Duration(l.clock.UnixMs-txn.TimeOf(payload))*time.Millisecond, 1)
	}
}

func (l *leader) noteSync(p *learner) {
	if p.snapped {
		l.stats.SnapsSent++
	} else {
		l.stats.DiffsSent++
	}
}

// Status describes a Node.
type Status struct {
	Stats
	// Mode is standalone, leader, follower or observer, or empty while not serving.
	Mode string
	// Membership is the one that has committed, and Self this server's line.
	Membership *quorum.Membership
	Self       quorum.Member
	// StaysOut means that the server's history is not its ensemble's, and that it waits for an operator.
	StaysOut bool
	// Leader is the id of the leader, while serving.
	Leader int64

	// Only a leader has these.
	Learners, SyncedFollowers, SyncedObservers, PendingSyncs int
	SyncedNonVoters                                          int
	Observers                                                []int64 // the ids of those that are synced
	LeaderUptime                                             time.Duration
	LastProposal, MinProposal, MaxProposal                   int // bytes, or -1
}

// Status returns the Node's figures.
func (n *Node) Status() Status {
	s := Status{Stats: n.stats, Membership: n.members, Self: n.self, Leader: n.ownVote.leader, StaysOut: n.StaysOut() != nil}
	l, leads := n.role.(*leader)
	switch {
	case !n.serving:
	case leads && l.standalone:
		s.Mode = "standalone"
	case leads:
		s.Mode = "leader"
		l.describe(&s)
	case n.self.Observer:
		s.Mode = "observer"
	default:
		s.Mode = "follower"
	}
	return s
}

func (l *leader) describe(s *Status) {
	s.Learners, s.PendingSyncs, s.LeaderUptime = len(l.learners), len(l.barriers), l.clock.Awake-l.phaseBegan
	s.LastProposal, s.MinProposal, s.MaxProposal = l.lastSize, l.minSize, l.maxSize
	for _, p := range l.learners {
		switch {
		case p.phase != broadcasting:
		case p.observer:
			s.SyncedObservers++
			s.Observers = append(s.Observers, p.id)
		case !l.members.IsVoter(p.id):
			s.SyncedNonVoters++
		default:
			s.SyncedFollowers++
		}
	}
}
