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
	// maxFromLeader is the longest packet that is accepted from a leader. It is far above
	// jute.maxbuffer, because refusing a txn that the other servers have accepted would only
	// keep this server out of the ensemble.
	maxFromLeader = 1 << 30
	// bindWait is how long an elected Apache server may take to open its quorum port.
	bindWait = time.Second
)

// A follower is the role of a server that has a leader. Observers have this role too.
type follower struct {
	*Node
	leader *contact
	// link is the connection to the leader. It is nil while waiting to dial again.
	link  *Link
	began time.Duration
	// phase is how far this server has come with its leader. Here, syncing lasts from the
	// DIFF, TRUNC or SNAP until NEWLEADER has been acknowledged.
	phase phase
	// epoch is the leader's epoch, from LEADERINFO.
	epoch int64
	// extended means that the leader runs zooid.
	extended bool
	// operable means that the leader has announced the feature of that name.
	operable bool
	// keeper means that both this server and the leader serve Keeper's dialect.
	keeper bool
	// observer means that this server introduced itself to the leader as an observer.
	observer bool
	// skippedElection means that no election was held, because the previous leader named the
	// present one as its successor.
	skippedElection bool
	// votedForLeader means that this server chose the leader, or would have. It is false if
	// the server merely joined a leader that others had elected.
	votedForLeader bool
	// leaderLineage summarizes which txns the leader's history holds, if the leader has sent
	// that summary.
	leaderLineage txn.Lineage
	// digestsBeforeSync is how many digests had been checked when an Apache leader began to
	// synchronize this server. Apache does not compare trees, so the next check shows whether
	// that synchronization left this server with the right tree. The field is nil if no such
	// check is pending.
	digestsBeforeSync *int64

	// reported is the zxid that this server sent in ACKEPOCH as the end of its history.
	reported txn.Zxid
	// resentUpTo is the last txn that the leader may send although this server already has it.
	resentUpTo txn.Zxid
	// received is the zxid of the last PROPOSAL.
	received txn.Zxid
	// committed is the zxid of the last COMMIT. Before UPTODATE it is tentative, because a
	// new leader may still fail to get a quorum for its history.
	committed txn.Zxid
	// acked is the zxid of the last ACK that this server has sent.
	acked txn.Zxid
	// incoming is the history that is being built from a snapshot, or nil.
	incoming *incoming
	// congested means that the link is paused until the disk has caught up.
	congested bool
	// decoded is scratch space for checking each proposal.
	decoded txn.Txn

	// syncs and resumes are the clients' sync requests and the requests to resume a session that
	// await the leader's answer, oldest first.
	syncs   []func()
	resumes []*resume
}

// A resume is a pending request to move a session to this server.
type resume struct {
	session int64
	done    func(alive bool)
}

// follow makes this server a learner of the candidate in its vote.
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

// connect dials the leader, and begins discovery with FOLLOWERINFO or OBSERVERINFO.
func (f *follower) connect() {
	leader, _ := f.members.Find(f.leader.id)
	f.link = f.dial(QuorumPort, leader.QuorumAddrs(), nil)
	f.link.limit, f.link.lost = maxFromLeader, f.lose
	f.link.packets(f.receive)

	kind, wanted := followerInfo, f.ownFeatures()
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
	// An Apache leader, or one that took over without an election, may not be accepting learners
	// yet. Dial again at the next tick.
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

// heard gives up on the chosen leader if that leader votes for another server or starts a
// new election round. It does so only until this server has sent ACKEPOCH.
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
		f.readDelay(pk)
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
			length := min(time.Duration(r.Long()), f.opts.Lease)
			f.keeperEverywhere = f.keeper && r.Bool()
			f.service.Lease(time.Duration(pk.zxid) + length)
		}
	case annotation:
		f.service.Annotated(pk.zxid, pk.data)
	case succession:
		return f.followHeir(pk)
	case resync:
		if f.extended {
			f.diverged(fmt.Errorf("its tree differs from a quorum's at %v", pk.zxid))
		}
	}
	return r.Err()
}

// holdUntil pauses the leader's packets, and returns a callback for a disk write. That
// callback calls the function `then`, and resumes the packets. It does nothing if this role
// has ended meanwhile.
func (f *follower) holdUntil(then func()) func() {
	f.link.hold()
	return func() {
		if f.role == f {
			then()
			f.link.release()
		}
	}
}

// promise answers LEADERINFO with ACKEPOCH, once the promise to follow no earlier epoch is
// durable.
func (f *follower) promise(pk *packet) error {
	r := wire.NewReader(pk.data)
	r.Int()
	leader := readFeatures(&r)
	f.leader.software, f.leader.failedJoins, f.phase = implementationOf(leader), 0, promising
	f.epoch, f.extended, f.operable = pk.zxid.Epoch(), f.leader.software == zooid, leader&operable != 0
	f.leader.keeper = leader&keeper != 0
	f.keeper = f.leader.keeper && f.opts.Keeper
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

// epochReport returns the current epoch and the last zxid to send in ACKEPOCH. Some leaders,
// such as Apache, do not read profiles (zooid's summaries of a history). An epoch of -1 tells
// such a leader to leave this promise out of its quorum. Together with a zxid of 0, that epoch
// also asks for the leader's whole history. The parameter `fresh` is true if this server had
// not accepted the leader's epoch before.
func (f *follower) epochReport(fresh, leaderReadsProfiles bool) (epoch int64, last txn.Zxid) {
	epoch, last = f.epochs.Current(), f.log.Last()
	if f.integrity.Lost() {
		epoch, last = 0, 0
	}
	// Only the first promise for an epoch may count. Otherwise two candidates that picked the
	// same epoch could both get a quorum.
	counts := fresh
	if leaderReadsProfiles {
		counts = counts && !f.integrity.Lost()
	} else if f.integrity.Trust() != profile.Trusted {
		// This server's history may lack txns, and this leader has no way to know that. So let the
		// promise count only if this server voted for the leader. This server casts such a vote
		// only when that is safe.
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

// propose checks a txn from the leader, and adds it to the log, or, during a SNAP, to the new
// history that is being built from the leader's snapshot.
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
		// The txns have a gap. Another DIFF would have the same one, so ask for a snapshot.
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
	// A membership of version 0 was written by an operator, and overrules the reconfigs in the
	// log.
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
		return nil // Such a zxid names no txn. Apache sends one for a write that it could not decode.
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

// applyCommitted applies the txns that the leader has committed so far, and begins to serve
// once it may. COMMITs are normally applied in one batch at the end of a turn of the event
// loop. If a packet must take effect after the COMMITs that came before it, its handler must
// call applyCommitted first.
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
	// A tree that was loaded from disk can hold txns that have not committed yet. Serve
	// clients only once those txns have committed.
	if !f.serving && f.state.Applied() <= f.committed {
		f.opts.Logger.Info("following", "leader", f.leader.id, "epoch", f.epoch, "zxid", f.state.Applied(), "event", "election")
		f.serve(Term{Epoch: f.epoch, Extended: f.extended, Annotated: f.operable, Keeper: f.keeper})
		if !f.extended {
			f.service.Lease(math.MaxInt64)
		}
	}
}

// flush applies what has committed, and acknowledges what has become durable.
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
	// An ACK also promises that this server has stored the membership under which that txn was
	// proposed. So send none while a membership is being saved.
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

// answerHeartbeat answers a PING with the sessions that are alive here. A zooid leader also
// gets the digest of this server's tree, and its clock reading, from which the leader counts
// how long this server may answer clients.
func (f *follower) answerHeartbeat(round txn.Zxid) {
	f.applyCommitted()
	data := []byte{} // The data must not be null, or Apache drops the follower.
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
		// An Apache leader answers at once, even while writes from the session's old connection
		// are still uncommitted. So follow the question with a sync request, and hold the answer
		// until that request returns.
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
