package zab

import (
	"math"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
)

const (
	// finalWait is how long a server waits for a better vote after a quorum has agreed. zooid
	// skips the wait unless some reachable voter could still send a better vote.
	finalWait = 200 * time.Millisecond
	// A vote is sent again after firstResend, and then at doubling intervals up to maxResend.
	// Each message restarts an Apache server's final wait, so firstResend must be longer than
	// that wait.
	firstResend = 250 * time.Millisecond
	maxResend   = time.Second
	// staleLink is how long an election connection may be silent before it is dialled again. The
	// peer may have restarted without this side noticing.
	staleLink = 2 * time.Second
)

// An election is the role of a server that is looking for a leader. It only has to pick one
// that is likely to succeed. A wrong choice cannot lose data, because discovery checks the
// histories again. The exception is a leader, such as Apache, that ignores profiles (zooid's
// summaries of a history). With such a leader, only the rules for voting keep a server that
// has lost data from counting toward the quorum.
type election struct {
	*Node
	began time.Duration
	// decideAt is when the final wait ends, or 0 while no quorum agrees.
	decideAt time.Duration
	resendAt time.Duration
	interval time.Duration
	// outvotedAt is when a server that runs Apache or an older zooid began to hold a better vote
	// than this server is willing to give. It is 0 if none does.
	outvotedAt time.Duration
	// votedAt is when this server last changed its candidate.
	votedAt time.Duration
}

func (n *Node) elect() {
	e := &election{Node: n, began: n.clock.Awake, votedAt: n.clock.Awake, interval: firstResend}
	n.role = e
	n.stats.Elections++
	n.ownVote = notification{state: looking, round: n.ownVote.round + 1}

	// Keep the votes that arrived just before this election began, since their senders will not
	// repeat them soon. Forget the stale ones.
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

// takesPart reports whether c is a voter that is looking for a leader, according to a
// notification that is still current.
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
	// If this server's vote has not changed, send it to c again when c is in an earlier round.
	// Also send it again if c has a worse vote and runs Apache or an older zooid (c.profile is
	// nil). Other servers keep every vote that they hear, so they need no reminder.
	if !e.revote(round) && e.takesPart(c) && (c.latest.round < round || c.profile == nil && e.backsCandidate() && e.ownVote.beats(c.latest.vote)) {
		e.notify(c)
	}
	e.decide()
}

// revote chooses a candidate again for the given round, and notifies each voter for which
// something has changed. It reports whether the vote or the round has changed.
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

// backsCandidate reports whether this server's vote names a candidate, and is not an
// abstention.
func (e *election) backsCandidate() bool {
	return e.ownVote.zxid != abstention && e.ownVote.leader != math.MinInt64
}

// mustAnswer reports whether c is bound to answer this server's vote. That applies only if c
// runs Apache or an older zooid (c.profile is nil). Apache answers a vote from a later round,
// and a better vote in its own round.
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

// nextRound returns the round to vote in. It moves to a new round if Apache has long held a
// vote that this server cannot share. Within one round Apache never goes back to a worse
// candidate, even if the better one has died.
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

// decide ends the election if it can, and makes this server the leader or a follower.
func (e *election) decide() {
	if e.joinEstablished() {
		return
	}
	agrees := func(id int64) bool {
		said := e.latestFrom(id)
		return id == e.opts.ID || said != nil && said.round == e.ownVote.round && said.vote == e.ownVote.vote
	}
	// If the candidate already leads, follow it without counting votes. The candidate may hear
	// voters that this server does not.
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
		// The last try to join this candidate failed, perhaps because it needs more votes than
		// this server knows of. This time, wait until the candidate announces that it leads.
	default:
		e.follow().votedForLeader = true
	}
}

// mayBringBetterVote reports whether it is worth waiting for this voter's vote.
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

// joinEstablished follows a server that says it leads, if a quorum follows it already, or
// would with this server's vote. It reports whether it found one.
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
