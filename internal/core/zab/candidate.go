package zab

import (
	"math"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// This file decides whom a server votes for. Apache only ever raises its vote to
// the best that it hears of. zooid chooses afresh whenever something changes, and
// only among candidates that it can reach and may follow, so one that cannot win
// does not hold up the others.

// choose returns the best vote that this server can give now.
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

// bestLeftBehind returns the best candidate without profiles that is still in an
// earlier round, if it beats best. Apache ignores an abstention, so only a vote can
// bring it into this round.
func (e *election) bestInEarlierRound(best vote) vote {
	for _, c := range e.contacts {
		behind := e.takesPart(c) && c.profile == nil && c.latest.round < e.ownVote.round
		if behind && c.latest.leader == c.id && c.latest.beats(best) && e.mayVoteFor(c, c.latest.vote) {
			best = c.latest.vote
		}
	}
	return best
}

func (n *Node) candidacy() vote { return vote{n.opts.ID, n.log.Last(), n.epochs.Current()} }

// proposedBy returns the candidate that c puts forward in this round, or nil.
func (e *election) proposedBy(c *contact) *contact {
	if !e.isVoter(c.id) || !e.hears(c) || c.latest.round != e.ownVote.round || c.latest.zxid == abstention {
		return nil
	}
	if c.latest.leader == c.id {
		return c
	}
	// Apache repeats its own vote rarely, so another's word for it has to do.
	other := e.contact(c.latest.leader)
	if c.latest.state != looking || other == nil || other.link == nil || other.lostAsLeader || other.profile != nil {
		return nil
	}
	if other.latest != nil && other.latest.round >= c.latest.round {
		return nil // It has spoken for itself.
	}
	return other
}

// stands reports whether this server is a candidate. After a grace, it steps aside
// for as long as no quorum could vote for it, which frees those that have.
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

func (e *election) fitToLead() bool {
	switch e.integrity.Trust() {
	case profile.Trusted:
		return true
	case profile.Empty:
		return e.mayStartEnsemble()
	case profile.Conflicting:
		// The history that it conflicted with is gone from every voter.
		return !e.integrity.Lost() && e.hearsAll() && !e.anyVoterHasHistory()
	}
	return false
}

// refuses reports whether this server would not vote for c, even if c stood.
func (e *election) refuses(c *contact) bool { return c.profile == nil || !e.mayVoteFor(c, vote{}) }

// backs reports whether this server may vote for c. said is the vote for c, which
// is all that is known of its history unless it sends profiles.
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
	// This server may have forgotten a txn that only an unheard voter still has.
	return e.hearsAll() && !e.anyMember(func(other *contact) bool {
		trusted := other.profile == nil || other.profile.Trust == profile.Trusted
		return e.isVoter(other.id) && e.members.CanLead(other.id) && trusted && other.claimedHistory().recency().beats(said.recency())
	})
}

// claim returns the most that c's latest notification says of its own history.
// Without a profile that is its vote, which is never for a lesser history.
func (c *contact) claimedHistory() vote {
	if c.profile == nil {
		return c.latest.vote
	}
	return vote{c.id, c.profile.Lineage.Last(), c.profile.Epoch}
}

// hearsQuorumWithout reports whether voters whose histories can be compared with
// this one are a quorum without c. They then have every committed txn among them.
func (e *election) hearsQuorumWithout(c *contact, own *profile.Profile) bool {
	return own.Trust == profile.Trusted && e.isQuorum(func(id int64) bool {
		other := e.contact(id)
		if other == nil {
			return id == e.opts.ID
		}
		return other != c && e.takesPart(other) && other.profile != nil && other.profile.Trust == profile.Trusted && !own.CannotCompare(other.profile)
	})
}

// recency is the vote without its candidate. A history is at least as recent as the start of its epoch.
func (v vote) recency() vote {
	return vote{zxid: max(v.zxid, txn.MakeZxid(v.epoch, 0)), epoch: v.epoch}
}

func (v vote) hasHistory() bool { return v.epoch > 0 || v.zxid > 0 }

// mayFound reports whether servers without data may begin a new history. They
// first give the others a moment to speak, and never do so beside one that has data.
func (e *election) mayStartEnsemble() bool {
	return !e.anyVoterHasHistory() && (e.hearsAll() || e.clock.Awake-e.startedAt >= e.opts.SilenceLimit)
}

func (n *Node) anyVoterHasHistory() bool {
	return n.anyMember(func(c *contact) bool { return n.isVoter(c.id) && c.hasHistory })
}

func (e *election) hearsAll() bool {
	return !e.anyMember(func(c *contact) bool { return e.isVoter(c.id) && !e.hears(c) })
}

// missed notes that c was elected, and did not take this server as a follower.
// After two such times in a row it is passed over for a while.
func (n *Node) noteFailedJoin(c *contact) {
	c.failedJoins++
	if c.failedJoins >= 2 {
		c.skipUntil = n.clock.Awake + 2*n.opts.SilenceLimit
	}
}

// giveUpOnLoser passes over a candidate that has long failed to gather a quorum, if
// the others could do without it. Only a candidate that sends profiles steps aside itself.
func (e *election) skipStalledCandidate() {
	c, now := e.contact(e.ownVote.leader), e.clock.Awake
	if c == nil || c.profile != nil || now-e.votedAt < finalWait+2*e.opts.SilenceLimit {
		return
	}
	if e.isQuorum(func(id int64) bool { return id == e.opts.ID || id != c.id && e.latestFrom(id) != nil }) {
		c.skipUntil = now + e.opts.InitLimit
	}
}
