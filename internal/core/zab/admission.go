package zab

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/core/profile"
)

// This file is how a leader treats learners that have had an accident: one that may
// have forgotten what it acknowledged, and one whose history is not the leader's.

// vetting is what a leader has concluded about a learner's past.
type admission struct {
	// profile is nil for Apache and for older releases of zooid.
	profile *profile.Profile
	// objection is why the learner cannot take this leader's history, or nil.
	objection error
	// fresh means that it has promised this epoch on this link, and so to no other leader.
	freshPromise bool
	// forgetful means that it may have lost txns that it once acknowledged.
	// empty means that it has no data at all, and so is forgetful too.
	mayHaveForgotten, empty bool
	// probation is the first round that began after it had connected. Once that is
	// confirmed, this leader is known to have had a quorum since, and so every committed txn.
	firstHeartbeat int64
	// admitted means that it needs no probation, and reviewed that its probation is over.
	admitted, waitOver bool
}

// vouches reports whether its promise shows that the leader lacks nothing that it has acknowledged.
func (p *learner) promiseCounts() bool { return p.freshPromise && !p.mayHaveForgotten }

// screen compares a new learner's history with the leader's. Only one that passes
// has a say in the choice of the next epoch.
func (l *leader) compareHistory(p *learner) {
	established := l.phase == broadcasting
	if p.profile != nil {
		own := l.integrity.Profile()
		p.objection = p.profile.Objection(&own, established)
		if own.Lineage.Rescue > p.profile.Epoch {
			p.features |= wantsSnap
		}
		if p.objection == nil && !established && own.CannotCompare(p.profile) {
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
func (p *learner) readPromise(epoch int64, leaderEpoch int64) {
	unsure := epoch == -1 || p.from == abstention
	if unsure && p.from <= 0 {
		p.features |= wantsSnap
	}
	p.freshPromise = p.accepted < leaderEpoch
	if p.profile != nil {
		p.mayHaveForgotten, p.empty = p.profile.Trust != profile.Trusted, p.profile.Trust == profile.Empty
		return
	}
	p.empty = epoch == 0 && p.from == 0
	p.mayHaveForgotten = p.empty || unsure && (p.freshPromise || p.from <= 0)
}

// decisive reports whether the promises so far show that this history has every
// committed txn that any server still has.
//
// Invariant: a learner that may have forgotten counts toward no quorum with one
// that has history, while a voter is unheard. That voter may have the last copy.
func (l *leader) promisesSuffice() bool {
	own := l.integrity.Profile()
	switch {
	case own.Trust == profile.Empty:
		return l.hasQuorumOf(func(p *learner) bool { return p.freshPromise && p.empty })
	case !l.hasQuorumOf(func(p *learner) bool { return p.freshPromise }):
		return false
	case own.Rescued, l.hasTrustedQuorum():
		return true
	}
	return !l.anyMember(func(c *contact) bool {
		p := l.learner(c.id)
		return l.isVoter(c.id) && (p == nil || !p.freshPromise)
	})
}

func (l *leader) hasTrustedQuorum() bool {
	return l.integrity.Trust() == profile.Trusted && l.hasQuorumOf((*learner).promiseCounts)
}

// admitPromisers lets the learners whose promises were decisive be synced at once.
func (l *leader) admitPromisers() {
	if l.hasTrustedQuorum() {
		return
	}
	for _, p := range l.learners {
		p.admitted = p.freshPromise
	}
}

// admits reports whether p may be synced, after which its ACKs count. One that has
// forgotten its promises must not give a deposed leader a quorum again.
func (l *leader) maySync(p *learner) bool {
	return !p.mayHaveForgotten || p.observer || p.admitted || l.hadQuorumSince(p)
}

// outlasted reports whether a quorum has answered a ping that was sent after p connected.
func (l *leader) hadQuorumSince(p *learner) bool {
	return l.phase == broadcasting && l.confirmed >= p.firstHeartbeat
}

// reviewProbation syncs or refuses a learner that has waited for a confirmed round.
func (l *leader) admitOrRefuse(p *learner) {
	switch {
	case p.closed || p.waitOver || !l.hadQuorumSince(p):
	case p.objection != nil:
		if p.profile != nil {
			own := l.integrity.Profile()
			p.send(refuse, 0, own.Append(nil))
		}
		l.warn(fmt.Sprint("refused ", p.id), "refused a server whose data is not of this history", "server", p.id, "because", p.objection)
		p.Fail(errRefused)
	case p.phase == promised:
		p.waitOver = true
		if p.mayHaveForgotten {
			l.sync(p)
		}
	}
}
