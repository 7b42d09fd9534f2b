package zab

import (
	"math"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
)

const (
	// finalWait is how long a quorum's choice stands open for a better vote.
	finalWait = 200 * time.Millisecond
	// Each message restarts an Apache server's final wait, so resends are rarer.
	firstResend = 250 * time.Millisecond
	maxResend   = time.Second
	// staleLink is the silence after which an election link may be half open.
	staleLink = 2 * time.Second
)

// An election is the role of a server that looks for a leader. It only has to
// pick one that is likely to succeed: safety rests on discovery.
type election struct {
	*Node
	began    time.Duration
	decideAt time.Duration // 0 while no quorum agrees
	resendAt time.Duration
	interval time.Duration
	// outvotedAt, unless 0, is since when a server without profiles has held to a
	// better vote that this one cannot share.
	outvotedAt time.Duration
	// votedAt is when the vote last went to another candidate.
	votedAt time.Duration
}

func (n *Node) elect() {
	e := &election{Node: n, began: n.clock.Awake, votedAt: n.clock.Awake, interval: firstResend}
	n.role = e
	n.stats.Elections++
	n.ownVote = notification{state: looking, round: n.ownVote.round + 1}

	// A vote that came just before this server began to look still counts.
	for _, c := range n.contacts {
		if c.latest != nil && (c.latest.state != looking || c.link.silence() > maxResend || !n.hears(c)) {
			c.latest = nil
		}
		if e.takesPart(c) {
			n.ownVote.round = max(n.ownVote.round, c.latest.round)
		}
	}
	n.ownVote.vote = e.choose()
	e.resend()
	e.decide()
}

// takesPart reports whether c's latest word is that of a voter in a running election.
func (e *election) takesPart(c *contact) bool {
	return !e.self.Observer && e.isVoter(c.id) && e.hears(c) && c.latest.state == looking &&
		(c.latest.zxid != abstention || c.profile != nil)
}

func (e *election) heard(c *contact) {
	if c.hasNewerThan(e.members) {
		e.rest(0)
		return
	}
	round := e.ownVote.round
	if e.takesPart(c) {
		round = max(round, c.latest.round)
	}
	// A server that sends profiles hears of every change, and needs no reminder of a better vote.
	if !e.revote(round) && e.takesPart(c) && (c.latest.round < round || c.profile == nil && e.backsCandidate() && e.ownVote.beats(c.latest.vote)) {
		e.notify(c)
	}
	e.decide()
}

// revote chooses again, tells the others what is new to them, and reports whether the stance changed.
func (e *election) revote(round int64) bool {
	before := e.ownVote
	e.ownVote.round = round
	e.ownVote.vote = e.choose()
	if e.ownVote != before {
		e.decideAt = 0
		if e.ownVote.leader != before.leader {
			e.votedAt = e.clock.Awake
		}
		e.broadcast()
		return true
	}
	for _, c := range e.contacts {
		if e.takesPart(c) && c.profile != nil && c.toldRefused != e.refuses(c) {
			e.notify(c)
		}
	}
	return false
}

// votes reports whether the stance names a candidate.
func (e *election) backsCandidate() bool {
	return e.ownVote.zxid != abstention && e.ownVote.leader != math.MinInt64
}

// prompts reports whether c, if it runs Apache, has to answer the stance. It answers
// a vote from a later round, and a better vote in its own.
func (e *election) mustAnswer(c *contact) bool {
	if c.profile != nil || !e.backsCandidate() || !e.takesPart(c) {
		return false
	}
	return c.latest.round < e.ownVote.round || c.latest.round == e.ownVote.round && e.ownVote.beats(c.latest.vote)
}

func (e *election) broadcast() {
	for _, c := range e.contacts {
		if e.isVoter(c.id) {
			e.notify(c)
		}
	}
}

func (e *election) resend() {
	now := e.clock.Awake
	e.resendAt, e.interval = now+e.interval, min(2*e.interval, maxResend)
	e.broadcast()
	for _, c := range e.contacts {
		stale := c.link != nil && min(c.link.silence(), now-e.began, now-c.dialledAt) > staleLink
		if e.isVoter(c.id) && (c.link == nil || stale) {
			e.connect(c)
		}
	}
}

func (e *election) tick() {
	e.skipStalledCandidate()
	e.revote(e.nextRound())
	if e.clock.Awake >= e.resendAt {
		e.resend()
	}
	for _, c := range e.contacts {
		if e.isVoter(c.id) {
			e.keepInTouch(c)
		}
	}
	e.warnIfStuck()
	e.decide()
}

// nextRound raises the round to make Apache forget a vote. Within a round it never
// goes back to a lesser candidate, even when the better one is gone.
func (e *election) nextRound() int64 {
	outvoted := e.integrity.Trust() == profile.Trusted && e.anyMember(func(c *contact) bool {
		return e.takesPart(c) && c.profile == nil && c.latest.round == e.ownVote.round && c.latest.beats(e.ownVote.vote)
	})
	switch now := e.clock.Awake; {
	case !outvoted:
		e.outvotedAt = 0
	case e.outvotedAt == 0:
		e.outvotedAt = now
	case now-e.outvotedAt > 2*e.opts.SilenceLimit:
		e.outvotedAt = 0
		return e.ownVote.round + 1
	}
	return e.ownVote.round
}

func (e *election) latestFrom(id int64) *notification {
	if c := e.contact(id); c != nil && e.hears(c) {
		return c.latest
	}
	return nil
}

func (e *election) decide() {
	if e.joinEstablished() {
		return
	}
	agrees := func(id int64) bool {
		said := e.latestFrom(id)
		return id == e.opts.ID || said != nil && said.round == e.ownVote.round && said.vote == e.ownVote.vote
	}
	// The candidate may hear voters that this server does not.
	if said := e.latestFrom(e.ownVote.leader); e.backsCandidate() && said != nil && said.state == leading && agrees(said.leader) {
		e.follow().votedForLeader = true
		return
	}
	if !e.backsCandidate() || !e.isQuorum(agrees) {
		e.decideAt = 0
		return
	}
	if e.decideAt == 0 {
		e.decideAt = e.clock.Awake + finalWait
	}
	undecided := e.anyMember(func(c *contact) bool { return e.isVoter(c.id) && !agrees(c.id) && e.mayBringBetterVote(c) })
	if (undecided || !agrees(e.ownVote.leader)) && e.clock.Awake < e.decideAt {
		return
	}
	switch c := e.contact(e.ownVote.leader); {
	case e.ownVote.leader == e.opts.ID:
		e.newLeader().begin()
	case c.profile != nil && c.failedJoins > 0:
		// It may need more votes than this server knows of, so this time it has to say that it leads.
	default:
		e.follow().votedForLeader = true
	}
}

// mayOutbid reports whether a voter could still bring a better vote.
func (e *election) mayBringBetterVote(c *contact) bool {
	switch {
	case c.latest == nil && e.stats.Elections == 1:
		return true // Servers that start together take a moment to find each other.
	case c.link == nil || c.lostAsLeader:
		return false
	case c.latest == nil:
		return true
	case c.profile != nil:
		return e.hears(c) && c.profile.MayLead()
	}
	return c.latest.zxid != abstention
}

// join follows a leader that a quorum has settled on already, or would have with this server.
func (e *election) joinEstablished() bool {
	for _, c := range e.contacts {
		leader := e.latestFrom(c.id)
		if leader == nil || leader.state != leading || leader.leader != c.id || !e.members.IsVoter(c.id) {
			continue
		}
		settled := func(id int64) bool {
			said := e.latestFrom(id)
			return said != nil && said.state != looking && said.leader == c.id && said.epoch == leader.epoch
		}
		backs := e.mayVoteFor(c, leader.vote)
		if !e.members.Quorum(func(id int64) bool { return settled(id) || id == e.opts.ID && backs }) || e.mustAvoid(c) {
			continue
		}
		e.ownVote = *leader
		e.follow().votedForLeader = backs
		return true
	}
	return false
}

func (*election) flush() {}
func (*election) end()   {}
