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

// phase is how far a leader and one learner have come. Each is named for what is
// under way. The leader's own is how far a quorum has come.
type phase uint8

const (
	introducing  phase = iota // FOLLOWERINFO has arrived
	promising                 // LEADERINFO is sent
	promised                  // ACKEPOCH has arrived
	streaming                 // the part of its sync that comes from files is being sent
	syncing                   // NEWLEADER is sent
	synced                    // its ACK has arrived
	broadcasting              // UPTODATE is sent
)

// A learner is a follower or an observer, as its leader sees it.
type learner struct {
	*Link
	id       int64
	phase    phase
	observer bool
	features features
	accepted int64    // its accepted epoch, before this leader's
	from     txn.Zxid // the end of its history, at ACKEPOCH
	admission
	catchup *catchup
	snapped bool // its sync began with a snapshot

	acked   txn.Zxid
	ackedAt time.Duration // when it last was, or got closer to being, up to date
	heartbeatReply
	// differs means that its tree was not the leader's when they were last compared.
	differs bool
}

func (p *learner) extended() bool { return p.features&extended != 0 }

// counts reports whether its ACKs and echoes count toward a commit or a lease.
//
// Invariant: two different trees are never both served. So a zooid learner counts
// only from its first echo, which shows its tree, and while that is the leader's.
func (p *learner) counts() bool {
	return !p.observer && !p.differs && (p.answered > 0 || !p.extended())
}

// A leader is the role of the elected server.
type leader struct {
	*Node
	standalone bool
	// unelected means that the last leader chose it, so no vote says who will follow.
	skippedElection bool
	epoch           int64
	phase           phase
	phaseBegan      time.Duration
	// writing is set while the leader's own epoch file holds up the next phase.
	writing      bool
	learners     []*learner
	unidentified []*Link // yet to send FOLLOWERINFO
	// inherited is how recent the history was when this server was elected.
	inherited vote

	// committed is, until the broadcast begins, the end of the inherited history.
	committed txn.Zxid
	// needsProof means that an Apache server acknowledged NEWLEADER after a DIFF,
	// which 3.8.0 does before that DIFF is durable. Then the inherited history is
	// safe only once a txn of this epoch commits.
	needsOwnCommit bool
	// activatedAt is the last txn proposed before the membership last changed.
	activatedAt txn.Zxid
	barriers    []barrier
	heartbeats
	leaving                    error
	leaveBy                    time.Duration
	diskMovedAt                time.Duration
	diskAt                     txn.Zxid
	lastSize, minSize, maxSize int
}

func (n *Node) newLeader() *leader {
	n.noteElected()
	l := &leader{Node: n, phaseBegan: n.clock.Awake, committed: n.log.Last(), lastSize: -1, minSize: -1, maxSize: -1}
	l.inherited = n.candidacy().recency()
	n.role, n.ownVote.state = l, leading
	return l
}

// standAlone leads a quorum of one. It counts on from the last zxid and touches
// no epoch file, so a member started alone by mistake cannot win an election later.
func (n *Node) serveStandalone() {
	n.members = &quorum.Membership{Members: []quorum.Member{{ID: n.opts.ID}}}
	l := n.newLeader()
	n.ownVote.leader = n.opts.ID
	l.standalone, l.epoch, l.phase = true, l.committed.Epoch(), broadcasting
	n.state.Commit(l.committed)
	n.serve(Term{Epoch: l.epoch, Leading: true, Extended: true})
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
		// A server that pauses between elections will not lead soon.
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

// backed reports whether the leader, with the followers that satisfy is, is a quorum.
func (l *leader) hasQuorumOf(is func(*learner) bool) bool {
	return l.isQuorum(func(id int64) bool {
		p := l.learner(id)
		return id == l.opts.ID || p != nil && !p.observer && is(p)
	})
}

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
	// What is still queued on an older link must not be taken for this one's.
	if old := l.learner(p.id); old != nil {
		old.Fail(errors.New("it connected again"))
		if l.role != l {
			return nil
		}
	}
	if c := l.contact(p.id); c != nil {
		c.software = implementationOf(p.features)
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
	// Its ACKs go with it: it may come back without the txns that they were for.
	l.learners = slices.DeleteFunc(slices.Clone(l.learners), func(other *learner) bool { return other == p })
	if !errors.Is(reason, errRefused) {
		l.opts.Logger.Info("lost a learner", "server", p.id, "because", reason)
	}
	if p.catchup != nil && p.catchup.failure.Load() != nil {
		// A new snapshot gets round a damaged file, but none is written before a quorum
		// has confirmed the tree. Until then this server would win every election, and fail.
		failure := *p.catchup.failure.Load()
		if l.opts.Transfer.IsDamage(failure) && l.phase != broadcasting {
			l.diverged(failure)
			return
		}
		l.opts.Transfer.RequestSnapshot()
	}
	if p.phase == broadcasting {
		// An Apache server has no lease, and serves until it misses the leader.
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

// checkSupport gives up as soon as no quorum follows this leader or still means to.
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
		// Apache 3.8.0 also acknowledges the txns of a DIFF, even before NEWLEADER.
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

func (l *leader) promise(p *learner, pk *packet) error {
	r := wire.NewReader(pk.data)
	epoch := int64(r.Int())
	if r.Err() != nil {
		return r.Err()
	}
	p.phase, p.from = promised, pk.zxid
	p.readPromise(epoch, l.epoch)
	// Invariant: a leader's history is at least as recent as each of a quorum's.
	// Every committed txn is in one of those, and would otherwise be lost.
	//
	// A late promise is heeded too, in case an earlier one came from a server that
	// has been wiped since, and has helped another leader to commit.
	inTime := l.phase <= promising || l.phase != broadcasting && p.profile != nil
	// One that cannot lead has nothing committed that the others' quorum lacks.
	rival := l.members.CanLead(p.id) || p.observer && l.members.Version == 0
	if inTime && p.promiseCounts() && rival && (vote{epoch: epoch, zxid: p.from}).beats(l.inherited) {
		l.leave(fmt.Errorf("server %d has a more recent history", p.id))
		return nil
	}
	l.advance()
	return nil
}

// advance takes the leader, and then each learner, as far as a quorum allows.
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
		// It promised a candidate that failed, and can never join this epoch.
		l.handOver(fmt.Errorf("server %d needs an epoch above %d", p.id, l.epoch))
	case p.phase == introducing && l.phase >= promising:
		p.phase = promising
		p.send(leaderInfo, txn.MakeZxid(l.epoch, 0), wire.AppendBuf(appendFeatures(wire.AppendInt(nil, protocolVersion), extended|profiled), l.text))
	case p.phase == promised && l.phase >= syncing:
		l.sync(p)
	case p.phase == synced && l.phase == broadcasting:
		p.phase, p.heard, p.ackedAt, p.reportedUpTo = broadcasting, l.clock.Awake, l.clock.Awake, l.clock.Awake
		p.send(upToDate, -1, nil)
		l.heartbeatWanted, l.nextPing = true, 0
	}
}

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
	l.opts.Logger.Info("leading", "epoch", l.epoch, "zxid", l.committed)
	l.serve(Term{Epoch: l.epoch, Leading: true, Extended: true})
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
