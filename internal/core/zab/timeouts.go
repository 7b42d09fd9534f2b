package zab

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// This file decides when a leader drops a learner, and when it steps down itself.

func (l *leader) tick() {
	if l.standalone {
		return
	}
	for _, p := range l.learners {
		if err := l.checkLearner(p); err != nil {
			p.Fail(err)
			if l.role != l {
				return
			}
		} else if p.phase == streaming && p.catchup.ended.Load() {
			l.continueSync(p)
		} else {
			l.admitOrRefuse(p)
			if l.role != l {
				return
			}
		}
		if p.phase != broadcasting {
			l.keepInTouch(l.contact(p.id))
		}
	}
	if err := l.checkSelf(); err != nil {
		l.leave(err)
		return
	}
	l.pingIfDue()
}

// checkLearner returns why the learner must be dropped, or nil.
func (l *leader) checkLearner(p *learner) error {
	limit := l.opts.SyncLimit
	switch {
	case p.socket.Backlog() > l.opts.MaxBacklog:
		return fmt.Errorf("it is more than %d bytes behind", l.opts.MaxBacklog)
	case p.phase != broadcasting:
		limit = l.opts.InitLimit
		if p.catchup != nil && p.catchup.moved.Swap(false) {
			p.heard = l.clock.Awake
		}
		if l.phase != broadcasting && l.cutOff(l.contact(p.id), p.Link) {
			limit = l.opts.SilenceLimit
		}
	case p.observer || p.acked >= l.mustAck():
		p.ackedAt = l.clock.Awake
	}
	if p.phase == broadcasting {
		if l.clock.Awake-min(p.ackedAt, p.reportedUpTo) > l.opts.SyncLimit {
			return fmt.Errorf("it has not kept up for %v", l.opts.SyncLimit)
		}
		if l.canRepair(p) {
			return errors.New("it may not have truncated its log, and gets a snapshot")
		}
		// A learner has to apply all the history that it was sent before it can answer a
		// heartbeat. So the short timeout between zooid servers (SilenceLimit) applies only after
		// its first answer.
		if p.extended() && p.answered > 0 {
			limit = l.opts.SilenceLimit
		}
	}
	if p.silence() > limit {
		return fmt.Errorf("it was silent for %v", limit)
	}
	return nil
}

// mustAck returns the zxid that a follower must have acknowledged to count as keeping up.
// While a voter is missing, that is the last proposal: a stuck follower may be blocking all
// commits, and another quorum could do better. With every voter present, no other quorum
// could do better, so a follower only has to acknowledge the committed txns.
func (l *leader) mustAck() txn.Zxid {
	switch {
	case l.lacksAVoter():
		return l.log.Last()
	case l.committed.Epoch() < l.epoch:
		return 0
	}
	return l.committed
}

func (l *leader) lacksAVoter() bool {
	return l.anyMember(func(c *contact) bool {
		p := l.learner(c.id)
		return l.isVoter(c.id) && (p == nil || p.phase < streaming)
	})
}

// checkStart returns an error if this leader is taking too long to begin its epoch, and should
// make way for another candidate.
func (l *leader) checkStart() error {
	// Sending the history to a quorum may take any length of time, so restart the phase's
	// timer. The limit on each learner's silence applies instead.
	if l.phase == syncing && l.hasQuorumOf(func(p *learner) bool { return p.phase >= syncing }) {
		l.phaseBegan = l.clock.Awake
	}
	// The limit doubles with each failure, so that an ensemble whose disks are all slow still
	// gets a leader in the end.
	const mostDoublings = 8
	limit := min(l.opts.SilenceLimit<<min(l.slowStarts, mostDoublings), l.opts.InitLimit)
	if !l.writing && l.anyMember(func(c *contact) bool { return c.software == apache }) {
		limit = l.opts.InitLimit
	}
	switch {
	case l.writing && l.log.DiskFull():
		return errors.New("this server's disk is full, so it cannot begin an epoch")
	case l.clock.Awake-l.phaseBegan <= limit:
		return nil
	}
	if l.phase != introducing || l.writing {
		l.slowStarts++
	}
	if l.writing {
		return fmt.Errorf("this server's disk did not store the epoch within %v", limit)
	}
	return fmt.Errorf("no quorum joined within %v", limit)
}

// checkSelf returns why this leader must step down, or nil.
func (l *leader) checkSelf() error {
	now := l.clock.Awake
	if l.phase != broadcasting {
		return l.checkStart()
	}
	// A stuck disk on the leader matters if commits have got ahead of it, or if it is blocking
	// commits. It blocks them when a follower has acknowledged more than the leader has on disk,
	// and could form a quorum with the missing voters under another leader.
	durable := l.log.Durable()
	holdsUp := l.lacksAVoter() && slices.ContainsFunc(l.learners, func(p *learner) bool { return p.acked > durable })
	if durable != l.diskAt || durable >= l.committed && !holdsUp {
		l.diskAt, l.diskMovedAt = durable, now
	}
	stuck := now - l.diskMovedAt
	switch {
	case stuck > l.opts.SyncLimit, stuck > l.opts.SilenceLimit && l.log.DiskFull():
		return errors.New("the followers' disks work, and this server's does not")
	case l.leaving != nil && now > l.leaveBy:
		return l.leaving
	}
	return nil
}
