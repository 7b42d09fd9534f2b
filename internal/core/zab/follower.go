package zab

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const (
	// maxFromLeader limits a leader's packet. It is far above jute.maxbuffer, since
	// refusing a txn would only keep this server out of the ensemble.
	maxFromLeader = 1 << 30
	// bindWait is how long an elected Apache server may take to open its quorum port.
	bindWait = time.Second
)

// A follower is the role of a server that has a leader, observers included.
type follower struct {
	*Node
	leader *contact
	link   *Link // nil between dials
	began  time.Duration
	// phase is as in the leader, except that syncing runs from the DIFF, TRUNC or
	// SNAP to the ACK of NEWLEADER.
	phase    phase
	epoch    int64
	extended bool
	// observer is how it introduced itself, and unelected is as in the leader.
	observer, skippedElection bool
	// voted means that this server backed the leader, and did not merely find it in office.
	votedForLeader bool
	// source is the lineage of the leader's history, if the leader has sent it.
	leaderLineage txn.Lineage
	// probe, unless nil, is how many digests had been compared when a leader that
	// compares no trees took this history for a part of its own.
	digestsBeforeSync *int64

	// reported is the zxid in ACKEPOCH.
	reported txn.Zxid
	// kept is the last txn that the leader may send although this server has it.
	resentUpTo txn.Zxid
	// The last zxid of a PROPOSAL, of a COMMIT and of an ACK. committed is final
	// only from UPTODATE on.
	received, committed, acked txn.Zxid
	incoming                   *incoming
	congested                  bool
	decoded                    txn.Txn

	syncs   []func()
	resumes []*resume
}

type resume struct {
	session int64
	done    func(alive bool)
}

func (n *Node) follow() *follower {
	n.noteElected()
	f := &follower{Node: n, leader: n.contact(n.ownVote.leader), began: n.clock.Awake, observer: n.self.Observer}
	n.role, n.ownVote.state = f, following
	if n.self.Observer {
		n.ownVote.state = observing
	}
	for _, link := range n.earlyLearners {
		link.close()
	}
	n.earlyLearners = nil
	f.connect()
	return f
}

func (f *follower) connect() {
	leader, _ := f.members.Find(f.leader.id)
	f.link = f.dial(QuorumPort, leader.QuorumAddrs(), nil)
	f.link.limit, f.link.lost = maxFromLeader, f.lose
	f.link.packets(f.receive)

	kind, wanted := followerInfo, extended|profiled
	if f.observer {
		kind = observerInfo
	}
	if f.wantSnap {
		wanted |= wantsSnap
	}
	data := wire.AppendLong(wire.AppendInt(wire.AppendLong(nil, f.opts.ID), protocolVersion), f.members.Version)
	own := f.integrity.Profile()
	f.link.send(kind, txn.MakeZxid(f.epochs.Accepted(), 0), own.Append(appendFeatures(data, wanted)))
}

func (f *follower) lose(reason error) {
	late := f.skippedElection || f.leader.software == apache && f.leader.link != nil
	if f.phase == introducing && late && f.clock.Awake-f.began < bindWait {
		f.link = nil
		return
	}
	f.leader.lostAsLeader = true
	if f.phase == introducing {
		f.noteFailedJoin(f.leader)
	}
	f.leave(fmt.Errorf("lost the leader, server %d: %w", f.leader.id, reason))
}

// heard gives up on a candidate that has moved on.
func (f *follower) heard(c *contact) {
	if c != f.leader || c.latest == nil || f.phase > promising {
		return
	}
	if c.latest.leader != c.id || c.latest.state == looking && c.latest.round > f.ownVote.round {
		f.leave(fmt.Errorf("server %d does not lead", c.id))
	}
}

func (f *follower) tick() {
	if f.link == nil {
		f.connect()
		return
	}
	if f.phase != broadcasting {
		f.keepInTouch(f.leader)
	}
	limit := f.opts.InitLimit
	switch {
	case f.link.held && f.phase != broadcasting:
		return
	case f.phase == introducing && f.leader.software == zooid, f.phase >= synced && f.extended, f.cutOff(f.leader, f.link):
		limit = f.opts.SilenceLimit
	case f.phase == broadcasting:
		limit = f.opts.SyncLimit
	}
	if f.link.silence() > limit {
		f.link.Fail(fmt.Errorf("nothing came for %v", limit))
	}
}

func (f *follower) receive(pk *packet) error {
	switch {
	case pk.kind == ping && f.phase != broadcasting:
		return nil
	case f.phase == introducing && pk.kind == leaderInfo:
		return f.promise(pk)
	case f.phase == introducing && pk.kind == refuse:
		return f.refused(pk)
	case f.phase == promised:
		return f.beginSync(pk)
	case f.phase < syncing:
		return fmt.Errorf("it sent a packet of type %d out of turn", pk.kind)
	}
	r := wire.NewReader(pk.data)
	switch pk.kind {
	case proposal:
		return f.propose(pk.zxid, pk.data)
	case commit:
		return f.commit(pk.zxid)
	case inform:
		if err := f.propose(pk.zxid, pk.data); err != nil {
			return err
		}
		return f.commit(pk.zxid)
	case commitAndActivate, informAndActivate:
		return f.commitChange(pk)
	case leaderProfile:
		f.leaderLineage = profile.Read(&r).Lineage
	case newLeader:
		return f.adopt(pk.zxid, f.parseIfNewer(pk.data))
	case upToDate:
		return f.upToDate()
	case ping:
		f.answerHeartbeat(pk.zxid)
	case syncReply:
		return f.synced()
	case revalidate:
		return f.revalidated(&r)
	case leaseGrant:
		f.applyCommitted()
		if f.serving && f.extended {
			f.service.Lease(time.Duration(pk.zxid) + min(time.Duration(r.Long()), f.opts.Lease))
		}
	case resync:
		if f.extended {
			f.diverged(fmt.Errorf("its tree differs from a quorum's at %v", pk.zxid))
		}
	}
	return r.Err()
}

// after holds the leader's packets until the disk has done something.
func (f *follower) holdUntil(then func()) func() {
	f.link.hold()
	return func() {
		if f.role == f {
			then()
			f.link.release()
		}
	}
}

func (f *follower) promise(pk *packet) error {
	r := wire.NewReader(pk.data)
	r.Int()
	leader := readFeatures(&r)
	f.leader.software, f.leader.failedJoins, f.phase = implementationOf(leader), 0, promising
	f.epoch, f.extended = pk.zxid.Epoch(), f.leader.software == zooid
	if f.extended {
		f.learnCommitted(f.parseIfNewer(r.Buf()))
		f.link.signalWhileBusy()
	}
	accepted := f.epochs.Accepted()
	if f.epoch < accepted {
		return fmt.Errorf("its epoch is %d, and this server has accepted %d", f.epoch, accepted)
	}
	epoch, last := f.epochReport(f.epoch > accepted, leader&profiled != 0)
	answer := func() {
		f.phase, f.reported = promised, last
		f.link.send(ackEpoch, last, wire.AppendInt(nil, int32(epoch)))
	}
	if f.epoch == accepted {
		answer()
	} else {
		f.epochs.Accept(f.epoch, f.holdUntil(answer))
	}
	return nil
}

// report returns the current epoch and the zxid for ACKEPOCH. An epoch of -1 keeps the
// answer from counting, and with a zxid of 0 it asks for the leader's whole history.
func (f *follower) epochReport(fresh, leaderReadsProfiles bool) (epoch int64, last txn.Zxid) {
	epoch, last = f.epochs.Current(), f.log.Last()
	if f.integrity.Lost() {
		epoch, last = 0, 0
	}
	// A promise counts once, or two leaders could share an epoch.
	counts := fresh
	if leaderReadsProfiles {
		counts = counts && !f.integrity.Lost()
	} else if f.integrity.Trust() != profile.Trusted {
		// This leader counts every promise, so the election has to decide whether this one may.
		counts = counts && f.votedForLeader
	}
	switch {
	case counts:
		return epoch, last
	case f.wantSnap:
		return -1, 0
	}
	return -1, last
}

func (f *follower) propose(z txn.Zxid, payload []byte) error {
	if err := f.decoded.Decode(payload); err != nil || f.decoded.Zxid != z || z.Epoch() > f.epoch {
		return fmt.Errorf("its txn %v is malformed", z)
	}
	switch {
	case f.decoded.LacksOwnZxid(f.received), z > f.resentUpTo && f.decoded.LacksOwnZxid(f.last()):
		if f.phase == broadcasting {
			f.warn("repeated zxid", "the Apache leader has reused a zxid for a write that it could not decode; if it commits nothing more, restart it", "zxid", z)
		}
		return nil
	case z <= f.resentUpTo && z > f.received:
	case z <= f.received || !z.Follows(f.last()):
		// The same hole would be in the next DIFF.
		f.wantSnap = true
		return fmt.Errorf("it sent %v after %v", z, f.last())
	case f.incoming != nil:
		f.incoming.add(payload)
	default:
		f.append(append([]byte(nil), payload...))
		if f.log.Congested() {
			f.congested = true
			f.link.hold()
		}
	}
	f.received = z
	return nil
}

func (f *follower) append(payload []byte) {
	f.log.Append(payload)
	// Version 0 is an operator's list, which overrules the changes of the past.
	if f.newest().Version != 0 {
		f.noteProposed(f.parseIfNewer(proposedMembership(payload)))
	}
}

func (f *follower) last() txn.Zxid {
	if f.incoming != nil {
		return f.incoming.last
	}
	return f.log.Last()
}

func (f *follower) commit(z txn.Zxid) error {
	if z.Counter() == 0 {
		return nil // Its proposal had no zxid of its own.
	}
	if z > f.last() {
		return fmt.Errorf("it committed %v, which it never proposed", z)
	}
	f.committed = max(f.committed, z)
	if f.incoming != nil {
		f.incoming.apply(f.committed)
	} else if f.phase != broadcasting {
		f.state.ApplyEarly(f.committed)
	}
	return nil
}

// apply brings the tree up to the COMMITs so far. They are applied in batches, so
// every packet that has a place among them calls it first.
func (f *follower) applyCommitted() {
	if f.phase != broadcasting {
		return
	}
	if f.next != nil && txn.Zxid(f.next.Version) <= max(f.committed, txn.MakeZxid(f.epoch, 0)) {
		f.setMemberships(f.next, nil)
	}
	if f.pendingVoter {
		f.pendingVoter = false
		f.updateContacts()
	}
	f.state.Commit(f.committed)
	// A tree loaded from disk can be ahead of what has committed.
	if !f.serving && f.state.Applied() <= f.committed {
		f.opts.Logger.Info("following", "leader", f.leader.id, "epoch", f.epoch, "zxid", f.state.Applied())
		f.serve(Term{Epoch: f.epoch, Extended: f.extended})
		if !f.extended {
			f.service.Lease(math.MaxInt64)
		}
	}
}

func (f *follower) flush() {
	if f.congested && !f.log.Congested() {
		f.congested = false
		f.link.release()
		if f.role != f {
			return
		}
	}
	f.applyCommitted()
	if f.firstDigestDiffers() {
		f.diverged(fmt.Errorf("its tree does not match the digests in the leader's txns, at %v", f.state.Applied()))
		return
	}
	if f.observer != f.self.Observer {
		f.leave(errReconfigured)
		return
	}
	// An ACK also says that the membership in force for that txn is durable here.
	if f.phase < synced || f.observer || f.saving > 0 || f.phase == synced && f.next != nil {
		return
	}
	// Invariant: acked <= durable. The leader answers the client once a quorum has
	// acknowledged, so an ACK ahead of the disk could lose that write.
	upTo := min(f.received, f.log.Durable())
	if f.extended {
		f.acked = max(f.acked, upTo-1)
	}
	for f.acked < upTo {
		f.acked++
		f.link.send(ack, f.acked, nil)
	}
}

func (f *follower) answerHeartbeat(round txn.Zxid) {
	f.applyCommitted()
	data := []byte{} // Apache drops a follower for null
	if f.extended {
		data = wire.AppendLong(wire.AppendLong(wire.AppendLong(data, f.clock.Now), f.state.Applied()), int64(f.state.Digest()))
	}
	f.service.Touched(func(session int64, timeoutMs int32) {
		data = wire.AppendInt(wire.AppendLong(data, session), timeoutMs)
	})
	f.link.send(ping, round, data)
}

func (f *follower) sync(req *wire.Request, done func()) {
	f.link.out = appendRequest(f.link.out, req, f.extended)
	f.syncs = append(f.syncs, done)
}

func (f *follower) synced() error {
	if len(f.syncs) == 0 {
		return errors.New("it answered a sync that was not asked for")
	}
	f.applyCommitted()
	done := f.syncs[0]
	f.syncs[0], f.syncs = nil, f.syncs[1:]
	done()
	return nil
}

func (f *follower) revalidate(session int64, timeoutMs int32, done func(alive bool)) {
	f.link.send(revalidate, -1, wire.AppendInt(wire.AppendLong(nil, session), timeoutMs))
	r := &resume{session, done}
	f.resumes = append(f.resumes, r)
	if !f.extended {
		// Apache answers at once, even with the session's old writes still open.
		var alive bool
		r.done = func(answer bool) { alive = answer }
		f.sync(&wire.Request{Session: session, Op: wire.OpSync, Body: wire.AppendString(nil, "/")}, func() { done(alive) })
	}
}

func (f *follower) revalidated(r *wire.Reader) error {
	session, alive := r.Long(), r.Bool()
	if r.Err() != nil || len(f.resumes) == 0 || f.resumes[0].session != session {
		return errors.New("it revalidated a session that was not asked for")
	}
	f.applyCommitted()
	done := f.resumes[0].done
	f.resumes[0], f.resumes = nil, f.resumes[1:]
	done(alive)
	return nil
}

func (f *follower) end() {
	if f.link != nil {
		f.link.close()
	}
	if f.incoming != nil {
		f.incoming.state.Discard()
	}
	if f.serving {
		f.state.Commit(f.committed)
	}
}
