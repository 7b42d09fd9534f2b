package zab

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/core/profile"
)

// This file decides whether a leader may synchronize a learner whose data is in doubt, and
// count it toward a quorum. Such a learner may have lost txns that it once acknowledged, or
// may hold another ensemble's history.

// admission is what a leader has found out about a learner's history.
type admission struct {
	// profile is the learner's summary of its history. It is nil for Apache and for older
	// releases of zooid, which send none.
	profile *profile.Profile
	// objection is why the learner must not take over this leader's history, or nil.
	objection error
	// freshPromise means that the learner accepted this epoch on this very connection. A
	// learner that had accepted it before may have done so for another leader.
	freshPromise bool
	// mayHaveForgotten means that the learner may have lost txns that it once acknowledged.
	mayHaveForgotten bool
	// empty means that the learner has no data at all. It implies mayHaveForgotten.
	empty bool
	// firstHeartbeat is the number of the first heartbeat sent after the learner connected.
	// A quorum's answer to that heartbeat proves that this leader had not been deposed
	// before the learner connected. So the leader has every committed txn.
	firstHeartbeat int64
	// admitted means that the leader may synchronize the learner at once. It need not wait for a
	// quorum to answer the heartbeat numbered firstHeartbeat.
	admitted bool
	// waitOver means that a quorum has answered the heartbeat numbered firstHeartbeat, and the
	// method admitOrRefuse has acted on that.
	waitOver bool
}

// promiseCounts reports whether the learner's promise to follow this leader (its ACKEPOCH)
// counts toward the quorum that a new epoch needs. The promise must be for this leader alone,
// and come from a server that still has all that it acknowledged.
func (p *learner) promiseCounts() bool { return p.freshPromise && !p.mayHaveForgotten }

// compareHistory records in p.objection why the learner's history conflicts with the leader's,
// if it does. Only a learner with no such conflict may raise epochFloor, which the next epoch
// must exceed. Otherwise foreign or damaged data with a high epoch could force an election.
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
	if _, listed := l.find(p.id); p.objection == nil && (listed || l.wasMember(p)) {
		l.epochFloor = max(l.epochFloor, p.accepted)
	}
}

// wasMember reports whether the learner provably has txns that this ensemble has committed. A server
// that has been removed has those, and a stranger does not.
func (l *leader) wasMember(p *learner) bool {
	return p.profile != nil && p.profile.Committed.Counter() != 0 && l.integrity.Profile().Lineage.Holds(p.profile.Lineage, p.profile.Committed)
}

// readPromise works out from a learner's ACKEPOCH how far the learner can be trusted. The
// parameter `epoch` is the current epoch that the learner reported. It is -1 if the learner
// had accepted leaderEpoch before, or has lost its history.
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

// promisesSuffice reports whether the learners' promises (ACKEPOCH) so far prove that the
// leader has every committed txn that any server still has. That takes promises from a quorum
// of servers whose data is trusted, or from every voter, or from a quorum in which no server
// has data. If an operator has chosen the leader's history with zooid rescue, promises from
// any quorum are enough.
//
// Invariant: while a voter is missing, a learner that may have forgotten txns does not help a
// leader with data to reach a quorum. The missing voter may hold the last copy of such a txn.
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

// admitPromisers handles a leader whose quorum depends on learners that may have forgotten
// txns. Such learners normally wait until a quorum has answered a heartbeat. Here that quorum
// needs them, so the leader may synchronize them at once.
func (l *leader) admitPromisers() {
	if l.hasTrustedQuorum() {
		return
	}
	for _, p := range l.learners {
		p.admitted = p.freshPromise
	}
}

// maySync reports whether the leader may synchronize the learner, whose ACKs count from then
// on. A voter that may have lost its data has also forgotten its promises to newer leaders.
// Such a voter must wait until this leader has proved that it still has a quorum. Otherwise
// the voter could give a deposed leader a quorum again.
func (l *leader) maySync(p *learner) bool {
	return !p.mayHaveForgotten || p.observer || p.admitted || l.hadQuorumSince(p)
}

// hadQuorumSince reports whether a quorum has answered a heartbeat that was sent after the
// learner connected.
func (l *leader) hadQuorumSince(p *learner) bool {
	return l.phase == broadcasting && l.confirmed >= p.firstHeartbeat
}

// admitOrRefuse acts on a waiting learner once this leader has proved that it still has a
// quorum. It refuses a learner with a conflicting history, and synchronizes one that may have
// forgotten txns.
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
