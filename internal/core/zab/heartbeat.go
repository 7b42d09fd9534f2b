package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// rounds are the leader's numbered pings. A round that a quorum has echoed is
// confirmed: no other leader had been established when it began.
type heartbeats struct {
	lastHeartbeat, confirmed int64
	heartbeatWanted          bool
	nextPing                 time.Duration
	// recent ends with the newest round, and reaches back as far as any learner lags.
	recent   []*heartbeat
	leaseEnd time.Duration
}

type heartbeat struct {
	now, awake time.Duration
	// A ping follows the COMMITs before it, so each zooid server reads it with its
	// tree at zxid. digests has those trees' digests, by server.
	zxid    txn.Zxid
	digests map[int64]uint64
}

// echo is a learner's latest answer to a ping.
type heartbeatReply struct {
	answered     int64
	reportedUpTo time.Duration // when that round began
	// stamp is the learner's own clock as it answered. Its lease counts from there,
	// so no delay on the way can stretch it.
	stamp     int64
	leaseOwed bool // a lease for stamp
}

func (l *leader) pingIfDue() {
	if l.clock.Now < l.nextPing {
		return
	}
	if l.phase == broadcasting {
		l.sendHeartbeat()
	}
	l.nextPing = l.clock.Now + l.opts.PingInterval
	// These only show a waiting zooid server that this one is alive.
	for _, p := range l.learners {
		if p.extended() && p.phase != broadcasting {
			p.send(ping, 0, nil)
		}
	}
}

func (l *leader) sendHeartbeat() {
	l.lastHeartbeat++
	l.heartbeatWanted = false
	l.recent = append(l.recent, &heartbeat{l.clock.Now, l.clock.Awake, l.state.Applied(), map[int64]uint64{l.opts.ID: l.state.Digest()}})
	for _, p := range l.learners {
		if p.phase == broadcasting {
			p.send(ping, txn.Zxid(l.lastHeartbeat), nil)
		}
	}
	const maxRounds = 1 << 16
	for len(l.recent) > maxRounds || l.clock.Awake-l.recent[0].awake > l.opts.SyncLimit {
		l.recent[0], l.recent = nil, l.recent[1:]
	}
	l.confirm()
}

func (l *leader) recentHeartbeat(number int64) *heartbeat {
	if i := int64(len(l.recent)) - 1 - (l.lastHeartbeat - number); number > 0 && number <= l.lastHeartbeat && i >= 0 {
		return l.recent[i]
	}
	return nil
}

func (l *leader) readHeartbeatReply(p *learner, pk *packet) error {
	r := wire.NewReader(pk.data)
	var (
		stamp  int64
		zxid   txn.Zxid
		digest uint64
	)
	if p.extended() {
		stamp, zxid, digest = r.Long(), txn.Zxid(r.Long()), uint64(r.Long())
	}
	for len(r.Rest()) > 0 {
		if session, timeout := r.Long(), r.Int(); r.Err() == nil {
			l.service.Touch(p.id, session, timeout)
		}
	}
	number := int64(pk.zxid)
	rd := l.recentHeartbeat(number)
	if r.Err() != nil || rd == nil || number <= p.answered {
		return r.Err()
	}
	p.heartbeatReply = heartbeatReply{answered: number, reportedUpTo: rd.awake, stamp: stamp, leaseOwed: p.extended()}
	// A zxid with counter 0 is a snapshot's label, and another name for the last txn of the epoch before.
	if p.extended() && (zxid == rd.zxid || max(zxid, rd.zxid).Counter() == 0) {
		rd.digests[p.id], p.differs = digest, digest != rd.digests[l.opts.ID]
		if p.differs {
			l.warn(fmt.Sprint("differs ", p.id), "a server's tree differs from this one's, so it counts toward no quorum", "server", p.id, "zxid", zxid)
		}
		l.dropDiverged(rd)
		if l.role != l {
			return nil
		}
	}
	l.confirm()
	return nil
}

func (l *leader) confirm() {
	confirmed := quorumReached(&l.memberships, l.confirmed, func(id int64) int64 {
		if id == l.opts.ID {
			return l.lastHeartbeat
		}
		if p := l.learner(id); p != nil && p.counts() {
			return p.answered
		}
		return 0
	})
	if rd := l.recentHeartbeat(confirmed); rd != nil {
		l.leaseEnd = rd.now + l.opts.Lease
	}
	l.confirmed = confirmed
	l.renewLeases()
}

// renewLeases passes on what remains of the leader's own lease.
//
// Invariant: every server falls silent within Lease of the last confirmed round.
// The next leader gives each session a full timeout from a later moment, so a
// client always notices the silence before its session can expire.
func (l *leader) renewLeases() {
	left := l.leaseEnd - l.clock.Now
	if l.needsOwnCommit || left <= 0 {
		return
	}
	l.service.Lease(l.leaseEnd)
	for _, p := range l.learners {
		if p.leaseOwed && !p.differs && p.answered <= l.confirmed {
			p.leaseOwed = false
			p.send(leaseGrant, txn.Zxid(p.stamp), wire.AppendLong(nil, left))
		}
	}
}

// judge sends away each server whose tree differs from the one that a quorum has.
func (l *leader) dropDiverged(rd *heartbeat) {
	for _, m := range l.members.Members {
		want, ok := rd.digests[m.ID]
		differs := func(id int64) bool {
			digest, reported := rd.digests[id]
			return reported && digest != want
		}
		if !ok || !l.isQuorum(func(id int64) bool { _, ok := rd.digests[id]; return ok && !differs(id) }) {
			continue
		}
		if differs(l.opts.ID) {
			l.diverged(fmt.Errorf("its tree differs from a quorum's at %v", rd.zxid))
			return
		}
		for _, p := range l.learners {
			if p.answered > 0 && differs(p.id) {
				delete(rd.digests, p.id)
				p.send(resync, rd.zxid, nil)
				p.Fail(fmt.Errorf("its tree differs from a quorum's at %v", rd.zxid))
			}
		}
		return
	}
}

// diverged gives up a history that has proved wrong.
func (n *Node) diverged(cause error) {
	n.integrity.Distrust(cause)
	n.leave(errors.New("its data cannot be trusted"))
}
