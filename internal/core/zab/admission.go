package zab

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/core/history"
)

// This file is how a leader treats learners that have had an accident: one that may
// have forgotten what it acknowledged, and one whose history is not the leader's.

// vetting is what a leader has concluded about a learner's past.
type vetting struct {
	// profile is nil for Apache and for older releases of zooid.
	profile *history.Profile
	// objection is why the learner cannot take this leader's history, or nil.
	objection error
	// fresh means that it has promised this epoch on this link, and so to no other leader.
	fresh bool
	// forgetful means that it may have lost txns that it once acknowledged.
	// empty means that it has no data at all, and so is forgetful too.
	forgetful, empty bool
	// probation is the first round that began after it had connected. Once that is
	// confirmed, this leader is known to have had a quorum since, and so every committed txn.
	probation int64
	// admitted means that it needs no probation, and reviewed that its probation is over.
	admitted, reviewed bool
}

// vouches reports whether its promise shows that the leader lacks nothing that it has acknowledged.
func (p *learner) vouches() bool { return p.fresh && !p.forgetful }

// screen compares a new learner's history with the leader's. Only one that passes
// has a say in the choice of the next epoch.
func (l *leader) screen(p *learner) {
	established := l.phase == broadcasting
	if p.profile != nil {
		own := l.history.Profile()
		if p.objection = p.profile.Objection(&own, established); own.Lineage.Rescue > p.profile.Epoch {
			p.features |= wantsSnap
		}
		if p.objection == nil && !established && own.CannotCheck(p.profile) {
			p.objection = errors.New("its history cannot be compared with this one")
		}
	} else if c := l.contact(p.id); c != nil && established && c.claimedEpoch > l.epoch {
		p.objection = fmt.Errorf("it claims data of epoch %d, which this ensemble has not reached", c.claimedEpoch)
	}
	if _, listed := l.find(p.id); listed && p.objection == nil {
		l.epochFloor = max(l.epochFloor, p.accepted)
	}
}

// vet reads a promise. epoch is the current epoch in it, or -1 if the promise is
// a repeated one or the learner's history is lost.
func (p *learner) vet(epoch int64, leaderEpoch int64) {
	unsure := epoch == -1 || p.from == abstention
	if unsure && p.from <= 0 {
		p.features |= wantsSnap
	}
	p.fresh = p.accepted < leaderEpoch
	if p.profile != nil {
		p.forgetful, p.empty = p.profile.Trust != history.Trusted, p.profile.Trust == history.Empty
		return
	}
	p.empty = epoch == 0 && p.from == 0
	p.forgetful = p.empty || unsure && (p.fresh || p.from <= 0)
}

// decisive reports whether the promises so far show that this history has every
// committed txn that any server still has.
//
// Invariant: a learner that may have forgotten counts toward no quorum with one
// that has history, while a voter is unheard. That voter may have the last copy.
func (l *leader) decisive() bool {
	own := l.history.Profile()
	switch {
	case own.Trust == history.Empty:
		return l.backed(func(p *learner) bool { return p.fresh && p.empty })
	case !l.backed(func(p *learner) bool { return p.fresh }):
		return false
	case own.Rescued, l.hasTrustedQuorum():
		return true
	}
	return !l.anyMember(func(c *contact) bool {
		p := l.learner(c.id)
		return l.isVoter(c.id) && (p == nil || !p.fresh)
	})
}

func (l *leader) hasTrustedQuorum() bool {
	return l.history.Trust() == history.Trusted && l.backed((*learner).vouches)
}

// admitPromisers lets the learners whose promises were decisive be synced at once.
func (l *leader) admitPromisers() {
	if l.hasTrustedQuorum() {
		return
	}
	for _, p := range l.learners {
		p.admitted = p.fresh
	}
}

// admits reports whether p may be synced, after which its ACKs count. One that has
// forgotten its promises must not give a deposed leader a quorum again.
func (l *leader) admits(p *learner) bool {
	return !p.forgetful || p.observer || p.admitted || l.outlasted(p)
}

// outlasted reports whether a quorum has answered a ping that was sent after p connected.
func (l *leader) outlasted(p *learner) bool {
	return l.phase == broadcasting && l.confirmed >= p.probation
}

// reviewProbation syncs or refuses a learner that has waited for a confirmed round.
func (l *leader) reviewProbation(p *learner) {
	switch {
	case p.closed || p.reviewed || !l.outlasted(p):
	case p.objection != nil:
		if p.profile != nil {
			own := l.history.Profile()
			p.send(refuse, 0, own.Append(nil))
		}
		l.warn(fmt.Sprint("refused ", p.id), "refused a server whose data is not of this history", "server", p.id, "because", p.objection)
		p.Fail(errRefused)
	case p.phase == promised:
		if p.reviewed = true; p.forgetful {
			l.sync(p)
		}
	}
}
