package zab

import (
	"math"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// This file decides which candidate a server votes for. Apache only ever raises its vote to
// the best one that it hears of. zooid chooses afresh whenever something changes, and only
// among candidates that it can reach and may follow. So a candidate that cannot win does not
// hold up the others.

// choose returns the best vote that this server can give now. A voter that can back no
// candidate abstains.
func (e *election) choose() vote {
	nobody := vote{math.MinInt64, math.MinInt64, math.MinInt64}
	best := nobody
	if e.isCandidate() {
		best = e.candidacy()
	}
	for _, c := range e.contacts {
		if candidate := e.proposedBy(c); candidate != nil && c.latest.beats(best) && e.mayVoteFor(candidate, c.latest.vote) {
			best = c.latest.vote
		}
	}
	if best == nobody {
		best = e.bestInEarlierRound(nobody)
	}
	if best == nobody && !e.self.Observer && (e.members.CanLead(e.opts.ID) || e.integrity.Trust() != profile.Trusted) {
		return vote{e.opts.ID, abstention, e.epochs.Current()}
	}
	return best
}

// bestInEarlierRound returns the best candidate that runs Apache or an older zooid (its
// profile is nil), and is still in an earlier election round. If no such candidate beats the
// vote passed as `best`, it returns that vote. Apache ignores an abstention, so only a real
// vote can bring such a candidate into this round.
func (e *election) bestInEarlierRound(best vote) vote {
	for _, c := range e.contacts {
		behind := e.takesPart(c) && c.profile == nil && c.latest.round < e.ownVote.round
		if behind && c.latest.leader == c.id && c.latest.beats(best) && e.mayVoteFor(c, c.latest.vote) {
			best = c.latest.vote
		}
	}
	return best
}

// candidacy returns this server's vote for itself.
func (n *Node) candidacy() vote { return vote{n.opts.ID, n.log.Last(), n.epochs.Current()} }

// proposedBy returns the candidate that c votes for in this round. It returns nil if c's vote
// should not be considered.
func (e *election) proposedBy(c *contact) *contact {
	if !e.isVoter(c.id) || !e.hears(c) || c.latest.round != e.ownVote.round || c.latest.zxid == abstention {
		return nil
	}
	if c.latest.leader == c.id {
		return c
	}
	// c votes for a third server. Such a second-hand vote is accepted only for a reachable
	// candidate that runs Apache or an older zooid (its profile is nil), because Apache repeats
	// its own vote only rarely.
	other := e.contact(c.latest.leader)
	if c.latest.state != looking || other == nil || other.link == nil || other.lostAsLeader || other.profile != nil {
		return nil
	}
	if other.latest != nil && other.latest.round >= c.latest.round {
		return nil // The candidate has sent a vote of its own, which is more reliable.
	}
	return other
}

// isCandidate reports whether this server offers itself as leader. Once the election has run
// for SilenceLimit, this server withdraws for as long as no quorum could vote for it. The
// servers that have voted for it are then free to choose another candidate.
func (e *election) isCandidate() bool {
	if e.self.Observer || !e.members.CanLead(e.opts.ID) || !e.fitToLead() {
		return false
	}
	if e.clock.Awake-e.began <= e.opts.SilenceLimit {
		return true
	}
	return e.isQuorum(func(id int64) bool {
		c := e.contact(id)
		switch {
		case id == e.opts.ID:
			return true
		case c.profile == nil:
			return c.latest != nil && (c.promptedAt == 0 || e.clock.Awake-c.promptedAt <= e.opts.SilenceLimit)
		}
		return e.hears(c) && !c.refuses && (c.latest.state == looking || c.latest.leader == e.opts.ID && c.latest.round == e.ownVote.round)
	})
}

// fitToLead reports whether this server's data is trustworthy enough for the server to be a
// candidate.
func (e *election) fitToLead() bool {
	switch e.integrity.Trust() {
	case profile.Trusted:
		return true
	case profile.Empty:
		return e.mayStartEnsemble()
	case profile.Conflicting:
		// A server whose history conflicted with the ensemble's may lead if no other voter has any
		// data left, since the history that it conflicted with is then gone.
		return !e.integrity.Lost() && e.hearsAll() && !e.anyVoterHasHistory()
	}
	return false
}

// refuses reports whether this server would not vote for c even if c were a candidate. The
// notification to c carries the answer, so that c can withdraw.
func (e *election) refuses(c *contact) bool { return c.profile == nil || !e.mayVoteFor(c, vote{}) }

// mayVoteFor reports whether this server may vote for c. The parameter `said` is a vote for c.
// If c sends no summary of its history (c.profile is nil), that vote is all that is known
// about its history.
func (e *election) mayVoteFor(c *contact, said vote) bool {
	if e.self.Observer || !e.members.CanLead(c.id) || e.clock.Awake < c.skipUntil {
		return false
	}
	own := e.integrity.Profile()
	if p := c.profile; p != nil {
		fit := p.MayLead() || p.Trust == profile.Conflicting && own.HasNothing()
		if !e.hears(c) || !fit || own.Objection(p, false) != nil {
			return false
		}
		if p.Rescued && p.Lineage.Rescue > own.Epoch {
			return true
		}
		if own.CannotCompare(p) && e.hearsQuorumWithout(c, &own) {
			return false
		}
		said = c.claimedHistory()
	}
	switch {
	case own.Trust == profile.Trusted:
		return !e.members.CanLead(e.opts.ID) || !e.candidacy().recency().beats(said.recency())
	case !said.hasHistory():
		return own.Trust == profile.Empty && e.mayStartEnsemble()
	case own.Trust == profile.Conflicting && c.profile == nil:
		return false
	}
	// This server's own history is not trusted, so it may have lost a committed txn that only
	// one other voter still has. It therefore votes only when it hears every voter, and only for
	// the one with the newest history.
	return e.hearsAll() && !e.anyMember(func(other *contact) bool {
		trusted := other.profile == nil || other.profile.Trust == profile.Trusted
		return e.isVoter(other.id) && e.members.CanLead(other.id) && trusted && other.claimedHistory().recency().beats(said.recency())
	})
}

// claimedHistory returns how recent c's history is, in the form of a vote. A server never
// votes for an older history than its own. So if c sends no summary of its history (c.profile
// is nil), its vote serves as an upper bound.
func (c *contact) claimedHistory() vote {
	if c.profile == nil {
		return c.latest.vote
	}
	return vote{c.id, c.profile.Lineage.Last(), c.profile.Epoch}
}

// hearsQuorumWithout reports whether there is a quorum without c. It counts only the trusted
// voters whose histories can be compared with this server's history. If they form a quorum,
// they have every committed txn among them, and c is not needed.
func (e *election) hearsQuorumWithout(c *contact, own *profile.Profile) bool {
	return own.Trust == profile.Trusted && e.isQuorum(func(id int64) bool {
		other := e.contact(id)
		if other == nil {
			return id == e.opts.ID
		}
		return other != c && e.takesPart(other) && other.profile != nil && other.profile.Trust == profile.Trusted && !own.CannotCompare(other.profile)
	})
}

// recency returns the vote without its candidate's id, for comparing histories alone. A
// history counts as at least as recent as the start of its epoch, even if that epoch has no
// txn.
func (v vote) recency() vote {
	return vote{zxid: max(v.zxid, txn.MakeZxid(v.epoch, 0)), epoch: v.epoch}
}

func (v vote) hasHistory() bool { return v.epoch > 0 || v.zxid > 0 }

// mayStartEnsemble reports whether servers without data may elect a leader and begin a new
// history. They may not if any voter is known to have data. If some voter has not been heard
// yet, they first wait until this server has been running for SilenceLimit.
func (e *election) mayStartEnsemble() bool {
	return !e.anyVoterHasHistory() && (e.hearsAll() || e.clock.Awake-e.startedAt >= e.opts.SilenceLimit)
}

func (n *Node) anyVoterHasHistory() bool {
	return n.anyMember(func(c *contact) bool { return n.isVoter(c.id) && c.hasHistory })
}

func (e *election) hearsAll() bool {
	return !e.anyMember(func(c *contact) bool { return e.isVoter(c.id) && !e.hears(c) })
}

// noteFailedJoin records that c was elected, but did not accept this server as a follower.
// After two such failures in a row, this server does not vote for c for a while.
func (n *Node) noteFailedJoin(c *contact) {
	c.failedJoins++
	if c.failedJoins >= 2 {
		c.skipUntil = n.clock.Awake + 2*n.opts.SilenceLimit
	}
}

// skipStalledCandidate stops voting for a candidate that has long failed to gather a quorum,
// if the other voters could form one without it. This is only for a candidate that runs Apache
// or an older zooid (its profile is nil). Any other candidate withdraws by itself.
func (e *election) skipStalledCandidate() {
	c, now := e.contact(e.ownVote.leader), e.clock.Awake
	if c == nil || c.profile != nil || now-e.votedAt < finalWait+2*e.opts.SilenceLimit {
		return
	}
	if e.isQuorum(func(id int64) bool { return id == e.opts.ID || id != c.id && e.latestFrom(id) != nil }) {
		c.skipUntil = now + e.opts.InitLimit
	}
}
