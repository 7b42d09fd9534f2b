package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// heartbeats are the leader's numbered PINGs. A heartbeat is confirmed once a quorum has
// answered it. That proves that no other leader had been established when it was sent.
type heartbeats struct {
	// lastHeartbeat is the number of the latest heartbeat sent.
	lastHeartbeat int64
	// confirmed is the number of the latest heartbeat that a quorum has answered.
	confirmed int64
	// heartbeatWanted means that something waits for a new heartbeat, so one is sent as soon as
	// a quorum has answered the last one.
	heartbeatWanted bool
	nextPing        time.Duration
	// recent holds the heartbeats that a learner may still answer, oldest first.
	recent []*heartbeat
	// leaseEnd is when the leader's own serving lease, its right to answer clients, ends.
	leaseEnd time.Duration
}

type heartbeat struct {
	// The fields `now` and `awake` are the leader's Clock.Now and Clock.Awake at the time when
	// it sent the heartbeat.
	now, awake time.Duration
	// zxid is the leader's last commit when it sent the heartbeat. A learner handles a PING
	// only after the earlier COMMITs, so each zooid learner's tree is at exactly this zxid when
	// it answers.
	zxid txn.Zxid
	// digests holds the digest of each server's tree at zxid, by server id.
	digests map[int64]uint64
}

// A heartbeatReply is a learner's latest answer to a heartbeat.
type heartbeatReply struct {
	// answered is the number of the latest heartbeat that the learner has answered, or 0 before
	// the first answer.
	answered int64
	// reportedUpTo is when the leader sent the heartbeat that the learner last answered.
	// The reply listed every session that the learner had heard from until at least then.
	reportedUpTo time.Duration
	// stamp is the learner's own clock reading when it answered. Its serving lease, the time for
	// which it may answer clients, is counted from there, so a delay in the network cannot make
	// the lease last longer.
	stamp int64
	// leaseOwed means that the learner has not yet been granted more time to answer clients in
	// return for this reply.
	leaseOwed bool
}

func (l *leader) pingIfDue() {
	if l.clock.Now < l.nextPing {
		return
	}
	if l.phase == broadcasting {
		l.sendHeartbeat()
	}
	l.nextPing = l.clock.Now + l.opts.PingInterval
	// A zooid learner that is not in the broadcast yet gets a PING with no number. Such a
	// PING only tells the learner that the leader is alive.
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
	const maxRecent = 1 << 16
	for len(l.recent) > maxRecent || l.clock.Awake-l.recent[0].awake > l.opts.SyncLimit {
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

// readHeartbeatReply handles a learner's PING. It renews the sessions that the PING lists,
// compares the learner's tree with the leader's, and counts the reply toward the quorum that
// must answer the heartbeat.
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
	beat := l.recentHeartbeat(number)
	if r.Err() != nil || beat == nil || number <= p.answered {
		return r.Err()
	}
	p.heartbeatReply = heartbeatReply{answered: number, reportedUpTo: beat.awake, stamp: stamp, leaseOwed: p.extended()}
	// Compare the digests if both trees are at the same txn. A tree loaded from a snapshot may
	// carry a zxid with counter 0, which is another name for the last txn of the epoch before.
	if p.extended() && (zxid == beat.zxid || max(zxid, beat.zxid).Counter() == 0) {
		beat.digests[p.id], p.differs = digest, digest != beat.digests[l.opts.ID]
		if p.differs {
			l.warn(fmt.Sprint("differs ", p.id), "a server's tree differs from this one's, so it counts toward no quorum", "server", p.id, "zxid", zxid)
		}
		l.dropDiverged(beat)
		if l.role != l {
			return nil
		}
	}
	l.confirm()
	return nil
}

// confirm finds the latest heartbeat that a quorum has answered, and extends the serving
// leases (the time for which servers may answer clients) from when that heartbeat was sent.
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
	if beat := l.recentHeartbeat(confirmed); beat != nil {
		l.leaseEnd = beat.now + l.opts.Lease
	}
	l.confirmed = confirmed
	l.renewLeases()
}

// renewLeases extends the leader's serving lease, the time for which it may answer clients. It
// grants the remaining time to each learner that is owed a lease for its latest heartbeat
// reply.
//
// Invariant: every zooid server stops answering clients, except in read-only mode, within
// Options.Lease of the sending of the last heartbeat that a quorum has answered. The next
// leader gives each session a full timeout from a later moment. So a client always notices the
// silence before its session can expire.
func (l *leader) renewLeases() {
	left := l.leaseEnd - l.clock.Now
	if l.needsOwnCommit || left <= 0 {
		return
	}
	l.keeperEverywhere = l.allVotersServeKeeper()
	l.service.Lease(l.leaseEnd)
	for _, p := range l.learners {
		if p.leaseOwed && !p.differs && p.answered <= l.confirmed {
			p.leaseOwed = false
			data := wire.AppendLong(nil, left)
			if l.opts.Keeper && p.features&keeper != 0 {
				data = wire.AppendBool(data, l.keeperEverywhere)
			}
			p.send(leaseGrant, txn.Zxid(p.stamp), data)
		}
	}
}

// dropDiverged looks for a digest that a quorum agrees on. If there is one, each server with a
// different digest must discard its tree and get a new one from a leader. That may be the
// leader itself.
func (l *leader) dropDiverged(beat *heartbeat) {
	for _, m := range l.members.Members {
		want, ok := beat.digests[m.ID]
		differs := func(id int64) bool {
			digest, reported := beat.digests[id]
			return reported && digest != want
		}
		if !ok || !l.isQuorum(func(id int64) bool { _, ok := beat.digests[id]; return ok && !differs(id) }) {
			continue
		}
		if differs(l.opts.ID) {
			l.diverged(fmt.Errorf("its tree differs from a quorum's at %v", beat.zxid))
			return
		}
		for _, p := range l.learners {
			if p.answered > 0 && differs(p.id) {
				delete(beat.digests, p.id)
				p.send(resync, beat.zxid, nil)
				p.Fail(fmt.Errorf("its tree differs from a quorum's at %v", beat.zxid))
			}
		}
		return
	}
}

// diverged gives up this server's data, which has proved wrong, and looks for a leader to
// replace it.
func (n *Node) diverged(cause error) {
	n.integrity.Distrust(cause)
	n.leave(errors.New("its data cannot be trusted"))
}
