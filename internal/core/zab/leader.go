package zab

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A phase is how far a leader and one learner have come in discovery and synchronization.
// The leader's own phase is the one that a quorum has reached.
type phase uint8

const (
	introducing  phase = iota // The learner has sent FOLLOWERINFO, with its accepted epoch.
	promising                 // The leader has sent LEADERINFO, with the new epoch.
	promised                  // The learner has sent ACKEPOCH, with the end of its history.
	streaming                 // The leader is sending old history from its files.
	syncing                   // The leader has sent the whole sync, and NEWLEADER.
	synced                    // The learner has acknowledged NEWLEADER.
	broadcasting              // The leader has sent UPTODATE, so the learner may serve.
)

// A learner is a follower or an observer, as its leader sees it.
type learner struct {
	*Link
	id       int64
	phase    phase
	observer bool
	features features
	// accepted is the epoch that the learner had accepted before it connected.
	accepted int64
	// The field `from` is the zxid at which the learner's history ended when it sent ACKEPOCH.
	from txn.Zxid
	admission
	// catchup is the latest stream from the leader's files to this learner, or nil.
	catchup *catchup
	// snapped means that the learner's synchronization began with a snapshot.
	snapped bool

	// acked is the zxid in the learner's latest ACK. Before the first ACK, it is the last
	// committed txn that the learner had once it was synchronized.
	acked txn.Zxid
	// ackedAt is when the learner last acknowledged something new, or had nothing left to acknowledge.
	ackedAt time.Duration
	heartbeatReply
	// differs means that the learner's tree had a different digest from the leader's when they
	// were last compared.
	differs bool
}

func (p *learner) extended() bool { return p.features&extended != 0 }

// counts reports whether the learner's ACKs and heartbeat replies count toward a quorum.
//
// Invariant: clients are never served from two different trees. So a zooid learner counts only
// after its first heartbeat reply, which carries its tree's digest, and only while that digest
// matches the leader's.
func (p *learner) counts() bool {
	return !p.observer && !p.differs && (p.answered > 0 || !p.extended())
}

// A leader is the role of the elected server.
type leader struct {
	*Node
	// standalone means that this server has no ensemble, and is a quorum by itself.
	standalone bool
	// skippedElection means that the previous leader appointed this one. So there are no
	// votes that would show which servers mean to follow it.
	skippedElection bool
	epoch           int64
	phase           phase
	phaseBegan      time.Duration
	// writing means that the next phase waits for this server's own epoch file to be written.
	writing  bool
	learners []*learner
	// unidentified are the connections that have not sent FOLLOWERINFO yet.
	unidentified []*Link
	// inherited is how recent this server's history was when it was elected.
	inherited vote

	// committed is the last txn that has committed. Until the broadcast begins, it is the end
	// of the inherited history, all of which commits once a quorum has adopted it.
	committed txn.Zxid
	// needsOwnCommit means that no server may be granted a serving lease (the right to answer
	// clients) until a txn of this epoch has committed. It is set if an Apache learner gets txns
	// or a TRUNC before the broadcast begins. Apache 3.8.0 acknowledges NEWLEADER before those
	// changes are durable, and only its ACK of a later txn proves that they are.
	needsOwnCommit bool
	// activatedAt is the last txn that had been proposed when the membership last changed.
	activatedAt txn.Zxid
	barriers    []barrier
	heartbeats
	timing commitTiming
	// leaving is why this leader is stepping down, or nil.
	leaving error
	// heir is the learner that the operator wants as the next leader, or nil.
	heir *learner
	// leaveBy is when a leader that is stepping down leaves, even if its last proposals have not
	// committed.
	leaveBy time.Duration
	// diskAt is the zxid up to which the leader's log was durable at the time diskMovedAt.
	diskAt txn.Zxid
	// diskMovedAt is the last time that the leader's disk made progress, or was neither
	// behind the commits nor blocking them.
	diskMovedAt time.Duration
	// These are sizes of proposals in bytes, for monitoring. They are -1 before the first
	// proposal.
	lastSize, minSize, maxSize int
}

func (n *Node) newLeader() *leader {
	n.noteElected()
	l := &leader{Node: n, phaseBegan: n.clock.Awake, committed: n.log.Last(), lastSize: -1, minSize: -1, maxSize: -1}
	l.inherited = n.candidacy().recency()
	n.role, n.ownVote.state = l, leading
	return l
}

// serveStandalone makes this server the leader of a quorum of one. It continues from its last
// zxid, and begins no new epoch. So a member that is started alone by mistake does not gain an
// epoch with which it could win a later election.
func (n *Node) serveStandalone() {
	n.members = &quorum.Membership{Members: []quorum.Member{{ID: n.opts.ID}}}
	l := n.newLeader()
	n.ownVote.leader = n.opts.ID
	l.standalone, l.epoch, l.phase = true, l.committed.Epoch(), broadcasting
	n.state.Commit(l.committed)
	n.serve(Term{Epoch: l.epoch, Leading: true, Extended: true, Annotated: true, Keeper: n.opts.Keeper})
	n.keeperEverywhere = n.opts.Keeper
	n.service.Lease(math.MaxInt64)
}

func (l *leader) begin() {
	early := l.earlyLearners
	l.earlyLearners = nil
	for _, link := range early {
		l.accept(link)
		link.release()
	}
	l.advance()
}

func (n *Node) acceptLearner(link *Link) {
	switch r := n.role.(type) {
	case *leader:
		r.accept(link)
	case *follower:
		link.close()
	default:
		// A server that is backing off between elections will not lead soon, so do not keep the
		// learner waiting.
		if rest, ok := r.(*resting); ok && n.clock.Awake < rest.until {
			link.close()
			return
		}
		link.deadline = n.clock.Awake + n.opts.SilenceLimit
		link.hold()
		n.earlyLearners = append(slices.DeleteFunc(n.earlyLearners, func(l *Link) bool { return l.closed }), link)
	}
}

func (l *leader) accept(link *Link) {
	l.unidentified = append(slices.DeleteFunc(l.unidentified, func(l *Link) bool { return l.closed }), link)
	link.packets(func(pk *packet) error { return l.introduce(link, pk) })
}

func (l *leader) learner(id int64) *learner {
	for _, p := range l.learners {
		if p.id == id {
			return p
		}
	}
	return nil
}

// hasQuorumOf reports whether the leader, together with the followers for which the
// callback `is` returns true, forms a quorum.
func (l *leader) hasQuorumOf(is func(*learner) bool) bool {
	return l.isQuorum(func(id int64) bool {
		p := l.learner(id)
		return id == l.opts.ID || p != nil && !p.observer && is(p)
	})
}

// introduce handles the first packet on a connection, FOLLOWERINFO or OBSERVERINFO, and adds
// the learner.
func (l *leader) introduce(link *Link, pk *packet) error {
	r := wire.NewReader(pk.data)
	p := &learner{Link: link, id: r.Long(), observer: pk.kind == observerInfo, accepted: pk.zxid.Epoch()}
	r.Int()
	version := r.Long()
	switch {
	case pk.kind != followerInfo && pk.kind != observerInfo, r.Err() != nil, p.id == l.opts.ID, p.accepted >= math.MaxInt32:
		return wire.ErrMalformed
	case version > l.members.Version:
		l.opts.Logger.Warn("refused a server with a newer membership", "server", p.id, "version", txn.Zxid(version))
		return errors.New("newer membership")
	}
	p.features = readFeatures(&r)
	if p.features&profiled != 0 {
		p.profile = profile.Read(&r)
		if r.Err() != nil {
			return wire.ErrMalformed
		}
	}
	// Drop the learner's older connection, if it has one. Packets that are still on their way
	// over the old connection must not be mistaken for packets on the new one.
	if old := l.learner(p.id); old != nil {
		old.Fail(errors.New("it connected again"))
		if l.role != l {
			return nil
		}
	}
	if c := l.contact(p.id); c != nil {
		c.software, c.keeper = implementationOf(p.features), p.features&keeper != 0
	}
	l.compareHistory(p)
	p.firstHeartbeat, l.heartbeatWanted = l.lastHeartbeat+1, true
	if p.extended() {
		link.signalWhileBusy()
	}
	l.learners = append(l.learners, p)
	link.deadline, link.limit = 0, l.opts.MaxRequest
	link.lost = func(reason error) { l.lose(p, reason) }
	link.packets(func(pk *packet) error { return l.receive(p, pk) })
	l.advance()
	return nil
}

func (l *leader) lose(p *learner, reason error) {
	// Forget the learner's ACKs along with it. It may come back without the txns that it
	// acknowledged.
	l.learners = slices.DeleteFunc(slices.Clone(l.learners), func(other *learner) bool { return other == p })
	if !errors.Is(reason, errRefused) {
		l.opts.Logger.Info("lost a learner", "server", p.id, "because", reason, "event", "peer")
	}
	if p.catchup != nil && p.catchup.failure.Load() != nil {
		// The learner's synchronization failed because this leader could not read its own files. A
		// new snapshot would make those files needless, but none is written before a quorum has
		// adopted the history. So a leader whose broadcast has not begun gives up its damaged
		// data. Otherwise it would win every election and fail every time.
		failure := *p.catchup.failure.Load()
		if l.opts.Transfer.IsDamage(failure) && l.phase != broadcasting {
			l.diverged(failure)
			return
		}
		l.opts.Transfer.RequestSnapshot()
	}
	if p.phase == broadcasting {
		// An Apache learner does not need a lease from the leader to answer clients. Unless it
		// closed the connection itself, it may go on answering its clients for up to syncLimit.
		until := l.clock.Awake
		if !p.extended() && !errors.Is(reason, io.EOF) {
			until += l.opts.SyncLimit
		}
		l.service.Lost(p.id, until)
	}
	l.checkSupport()
}

func (l *leader) heard(c *contact) {
	if c.hasNewerThan(l.members) {
		l.leave(fmt.Errorf("server %d has a newer membership", c.id))
	} else {
		l.checkSupport()
	}
}

// checkSupport makes the leader step down as soon as its supporters are not a quorum. A
// supporter is a server that follows this leader, or is about to. That is faster than waiting
// for a timeout.
func (l *leader) checkSupport() {
	supports := func(id int64) bool {
		p, c := l.learner(id), l.contact(id)
		switch {
		case id == l.opts.ID:
			return true
		case l.phase == broadcasting:
			return p != nil && !p.observer && p.phase >= streaming
		case p != nil:
			return !p.observer && p.objection == nil
		case l.skippedElection && (c.latest == nil || c.latest.state != looking):
			return true
		}
		return c.latest != nil && c.latest.leader == l.opts.ID && c.latest.round <= l.ownVote.round
	}
	if !l.isQuorum(supports) {
		l.leave(errors.New("no quorum follows this server"))
	}
}

func (l *leader) receive(p *learner, pk *packet) error {
	switch {
	case p.phase == promising && pk.kind == ackEpoch:
		return l.promise(p, pk)
	case p.phase == syncing && pk.kind == ack:
		// Accept only the ACK of NEWLEADER, and ignore the others. Apache 3.8.0 also acknowledges
		// the txns of a DIFF, even before NEWLEADER.
		if pk.zxid == txn.MakeZxid(l.epoch, 0) {
			p.phase = synced
			l.advance()
		}
		return nil
	case p.phase >= synced && pk.kind == ack:
		return l.ack(p, pk.zxid)
	case p.phase == broadcasting:
		return l.serveLearner(p, pk)
	}
	return fmt.Errorf("it sent a packet of type %d out of turn", pk.kind)
}

// promise handles a learner's ACKEPOCH. The leader steps down if the learner has a more recent
// history.
func (l *leader) promise(p *learner, pk *packet) error {
	r := wire.NewReader(pk.data)
	epoch := int64(r.Int())
	if r.Err() != nil {
		return r.Err()
	}
	p.phase, p.from = promised, pk.zxid
	p.readPromise(epoch, l.epoch)
	// Invariant: the leader's history is at least as recent as that of each server in a quorum.
	// Every committed txn is on one of those servers, and would otherwise be lost.
	//
	// A server in that quorum may have been wiped since it promised, and may then have helped
	// another leader to commit. So until the broadcast begins, a later promise is checked too,
	// if its learner sends profiles (zooid's summaries of a history).
	inTime := l.phase <= promising || l.phase != broadcasting && p.profile != nil
	// Ignore a newer history on a server that cannot lead: whatever was committed is also on a
	// quorum of the others. That does not hold for an observer in a membership of version 0,
	// which an operator wrote: the observer may have been a voter before.
	rival := l.members.CanLead(p.id) || p.observer && l.members.Version == 0
	if inTime && p.promiseCounts() && rival && (vote{epoch: epoch, zxid: p.from}).beats(l.inherited) {
		l.leave(fmt.Errorf("server %d has a more recent history", p.id))
		return nil
	}
	l.advance()
	return nil
}

// advance moves the leader to its next phase if a quorum is ready for that, and then moves
// each learner on as far as it can go.
func (l *leader) advance() {
	enter := func(next phase) func() {
		l.writing, l.phaseBegan = true, l.clock.Awake
		return func() {
			if l.role == l {
				l.phase, l.phaseBegan, l.writing = next, l.clock.Awake, false
				l.advance()
			}
		}
	}
	switch {
	case l.role != l:
		return
	case l.writing:
	case l.phase == introducing && l.hasQuorumOf(func(p *learner) bool { return p.objection == nil }):
		l.epoch = max(l.epochs.Accepted(), l.epochFloor, l.versionEpoch()) + 1
		l.epochs.Accept(l.epoch, enter(promising))
	case l.phase == promising && l.promisesSuffice():
		l.admitPromisers()
		l.phase = promised
		l.assignFirstVersion()
		l.epochs.Adopt(l.epoch, enter(syncing))
	case l.phase == syncing && l.hasQuorumOf(func(p *learner) bool { return p.phase == synced }):
		l.establish()
	}
	for _, p := range l.learners {
		l.advanceLearner(p)
	}
}

func (l *leader) advanceLearner(p *learner) {
	switch {
	case p.closed, p.objection != nil:
	case p.phase == introducing && l.phase == broadcasting && p.accepted > l.epoch && l.epochFloor > l.epoch:
		// The learner has promised a higher epoch to a candidate that then failed, so it can never
		// join this one. Step down, so that the next leader begins a high enough epoch.
		l.handOver(fmt.Errorf("server %d needs an epoch above %d", p.id, l.epoch))
	case p.phase == introducing && l.phase >= promising:
		p.phase = promising
		p.send(leaderInfo, txn.MakeZxid(l.epoch, 0), wire.AppendBuf(appendFeatures(wire.AppendInt(nil, protocolVersion), l.ownFeatures()), l.text))
	case p.phase == promised && l.phase >= syncing:
		l.sync(p)
	case p.phase == synced && l.phase == broadcasting:
		p.phase, p.heard, p.ackedAt, p.reportedUpTo = broadcasting, l.clock.Awake, l.clock.Awake, l.clock.Awake
		p.send(upToDate, -1, nil)
		l.joins++
		l.heartbeatWanted, l.nextPing = true, 0
	}
}

// establish begins the broadcast, once a quorum has acknowledged NEWLEADER. That commits the
// whole history that this leader had when it was elected.
func (l *leader) establish() {
	l.phase, l.phaseBegan, l.diskMovedAt = broadcasting, l.clock.Awake, l.clock.Awake
	l.integrity.Confirm()
	l.state.Commit(l.committed)
	for _, p := range l.learners {
		if p.objection != nil {
			l.compareHistory(p)
		}
	}
	if l.next != nil {
		if !l.staysLeader() {
			l.handOver(errReconfigured)
		}
		l.setMemberships(l.next, nil)
	}
	l.announce(l.epoch)
	l.opts.Logger.Info("leading", "epoch", l.epoch, "zxid", l.committed, "event", "election")
	l.serve(Term{Epoch: l.epoch, Leading: true, Extended: true, Annotated: true, Keeper: l.opts.Keeper})
	l.heartbeatWanted = true
	if l.needsOwnCommit || l.anyMember(func(c *contact) bool { return c.divergedAt >= l.committed && c.divergedAt != 0 }) {
		l.proposeNoOp()
	}
}

func (l *leader) end() {
	for _, p := range l.learners {
		p.close()
	}
	for _, link := range l.unidentified {
		link.close()
	}
}
