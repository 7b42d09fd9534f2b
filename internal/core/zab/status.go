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
	// Diffs, Truncs and Snaps count how often this server, as a learner, has begun each kind of
	// synchronization with a leader.
	Diffs, Truncs, Snaps int64
	// Proposals, DiffsSent and SnapsSent count what this server has sent as a leader.
	Proposals, DiffsSent, SnapsSent int64
	// QuorumAck is the time from a txn's proposal to its commit, on a leader.
	QuorumAck metrics.Distribution
	// ElectionTime is the time from the start of an election until a leader is chosen.
	ElectionTime metrics.Distribution
	// SyncTime is the time from the choice of a leader until this server serves as its learner.
	SyncTime metrics.Distribution
}

// noteElected records how long the election took. It must be called before the role changes.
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
	// Membership is the committed membership.
	Membership *quorum.Membership
	// Self is this server's own server.N line in the membership.
	Self quorum.Member
	// StaysOut means that the server's history conflicts with its ensemble's, so it waits for an
	// operator.
	StaysOut bool
	// Leader is the id of the leader, while serving.
	Leader int64

	// The fields below are only set on a leader.
	Learners, SyncedFollowers, SyncedObservers, PendingSyncs int
	SyncedNonVoters                                          int
	Observers                                                []int64 // The ids of the synced observers.
	LeaderUptime                                             time.Duration
	LastProposal, MinProposal, MaxProposal                   int // Sizes in bytes, or -1 before the first proposal.
}

// Status returns the Node's state and counters.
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

// AdminOf returns the Options.Admin of a server, as it last announced it, or "".
func (n *Node) AdminOf(id int64) string {
	if c := n.contact(id); c != nil {
		return c.admin
	} else if id == n.opts.ID {
		return n.opts.Admin
	}
	return ""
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
