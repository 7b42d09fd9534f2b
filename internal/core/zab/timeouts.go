package zab

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zooid/zooid/internal/protocol/txn"
)

// This file is when a leader gives up on a learner, and on itself.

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
		// Its first answer waits until it has applied the sync.
		if p.extended() && p.answered > 0 {
			limit = l.opts.SilenceLimit
		}
	}
	if p.silence() > limit {
		return fmt.Errorf("it was silent for %v", limit)
	}
	return nil
}

// owed returns up to where a follower has to acknowledge to count as keeping up.
// If every voter is synced, no other quorum could commit what this one does not.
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

// checkStart makes way for another candidate if this one cannot begin its epoch.
func (l *leader) checkStart() error {
	// A long sync is bounded by each learner's silence instead.
	if l.phase == syncing && l.hasQuorumOf(func(p *learner) bool { return p.phase >= syncing }) {
		l.phaseBegan = l.clock.Awake
	}
	// The limit doubles with each failure, so that an ensemble whose disks are all slow gets a leader.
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

func (l *leader) checkSelf() error {
	now := l.clock.Awake
	if l.phase != broadcasting {
		return l.checkStart()
	}
	// A follower that is ahead of this disk could form a quorum with the missing voters.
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
