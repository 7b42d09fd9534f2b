package zab

import (
	"errors"
	"fmt"
	"math"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A barrier is a pending answer to a request that makes no txn, such as a client's sync
// request. The answer is given in order with the commits.
type barrier struct {
	// The field `after` is the last txn that had been proposed when the request arrived. That
	// txn must commit before the answer is given.
	after txn.Zxid
	// heartbeat is the number of a heartbeat that a quorum must have answered before the request
	// is answered, unless a txn later than the one in `after` commits. Either event proves that
	// no other leader had taken over when the request arrived. 0 asks for no proof.
	heartbeat int64
	done      func()
}

// serveLearner handles a packet, other than an ACK, from a learner that is serving clients.
func (l *leader) serveLearner(p *learner, pk *packet) error {
	r := wire.NewReader(pk.data)
	switch pk.kind {
	case ping:
		return l.readHeartbeatReply(p, pk)
	case request, localRequest:
		req := wire.Request{Session: r.Long(), Cxid: r.Int(), Op: wire.Op(r.Int()), Body: r.Rest(), Identities: pk.identities}
		req.Local, req.Keeper = pk.kind == localRequest || !p.extended(), p.features&keeper != 0
		switch {
		case r.Err() != nil:
		case req.Op == wire.OpSync:
			l.afterCommits(true, func() { p.send(syncReply, 0, nil) })
		default:
			l.prepare(p.id, &req)
		}
	case revalidate:
		if session, timeout := r.Long(), r.Int(); r.Err() == nil {
			l.revalidate(p.id, session, timeout, func(alive bool) {
				p.send(revalidate, -1, wire.AppendBool(wire.AppendLong(nil, session), alive))
			})
		}
	}
	return r.Err()
}

// prepare has the Service turn a write into a txn. A leader that is stepping down drops the
// write, and the server that sent it sends it again to the next leader.
func (l *leader) prepare(server int64, req *wire.Request) {
	if l.leaving == nil {
		l.service.Prepare(server, req)
	}
}

func (l *leader) revalidate(server, session int64, timeoutMs int32, done func(alive bool)) {
	if l.leaving != nil {
		return
	}
	before := l.log.Last()
	alive := l.service.Resume(server, session, timeoutMs)
	// If the session's move was logged as a txn, its commit proves that this server still leads.
	// Otherwise a heartbeat has to prove that.
	l.afterCommits(l.log.Last() == before, func() { done(alive) })
}

// afterCommits calls done once every txn proposed so far has committed. If the parameter
// `confirm` is true, it also waits for proof that this server still leads.
func (l *leader) afterCommits(confirm bool, done func()) {
	if l.leaving != nil {
		return
	}
	b := barrier{after: l.log.Last(), done: done}
	if confirm && !l.standalone {
		b.heartbeat, l.heartbeatWanted = l.lastHeartbeat+1, true
	}
	l.barriers = append(l.barriers, b)
}

// proposeNoOp proposes a txn that changes nothing. Its commit proves that everything before it
// is durable on a quorum.
func (l *leader) proposeNoOp() {
	if z, ok := l.nextZxid(); ok {
		x := txn.Txn{
			Header:  txn.Header{Zxid: z, Time: l.clock.UnixMs, Type: wire.OpError},
			Changes: []txn.Change{{Type: wire.OpError}},
		}
		l.propose(x.Append(nil))
	}
}

func (l *leader) nextZxid() (txn.Zxid, bool) {
	z := max(l.log.Last(), txn.MakeZxid(l.epoch, 0)) + 1
	if z.Counter() == 0 {
		z++ // The counter has overflowed, which only a standalone server lets happen.
	}
	return z, l.phase == broadcasting && l.leaving == nil
}

func (l *leader) propose(payload []byte) {
	z := txn.ZxidOf(payload)
	l.log.Append(payload)
	l.stats.Proposals++
	l.noteProposed(l.parseIfNewer(proposedMembership(payload)))
	for _, p := range l.learners {
		if p.phase >= syncing && !p.observer {
			p.send(proposal, z, payload)
		}
	}
	l.lastSize = len(payload)
	if l.minSize < 0 || l.lastSize < l.minSize {
		l.minSize = l.lastSize
	}
	l.maxSize = max(l.maxSize, l.lastSize)
	if z.Counter() >= l.opts.LastCounter && !l.standalone {
		l.handOver(errors.New("the zxid counter is near its end"))
	}
}

// handOver makes the leader step down gracefully. It proposes no more txns, and leaves once
// those that it has proposed have committed.
func (l *leader) handOver(reason error) {
	if l.leaving == nil {
		l.leaving, l.leaveBy = reason, l.clock.Awake+l.opts.SilenceLimit
	}
}

// ack records that the learner has every txn up to z on disk.
func (l *leader) ack(p *learner, z txn.Zxid) error {
	switch {
	case z.Counter() == 0 || z <= p.acked:
	case z > l.log.Last(), z.Epoch() != l.epoch && z > l.committed:
		return fmt.Errorf("it acknowledged %v, which was never proposed", z)
	default:
		p.acked, p.ackedAt, l.timing.lastAcker = z, l.clock.Awake, p.id
	}
	return nil
}

// flush commits every txn that a quorum has acknowledged.
func (l *leader) flush() {
	if l.phase != broadcasting {
		return
	}
	if l.heartbeatWanted && l.confirmed == l.lastHeartbeat {
		l.sendHeartbeat()
	}
	l.noteDurable()
	// Invariant: a txn commits only when it is durable on a quorum. The leader's own log counts
	// like a follower's.
	target := quorumReached(&l.memberships, l.committed, func(id int64) txn.Zxid {
		if id == l.opts.ID {
			return l.log.Durable()
		}
		if p := l.learner(id); p != nil && p.counts() {
			return p.acked
		}
		return math.MinInt64
	})
	// If the leader's own disk is far behind, commit only what it has written. Clients that get
	// no replies stop sending, which bounds the memory that the unwritten txns take.
	if l.log.Congested() {
		target = min(target, max(l.committed, l.log.Durable()))
	}
	switch {
	case target <= l.activatedAt:
		l.commitThrough(l.committed)
	case l.next != nil && target >= txn.Zxid(l.next.Version):
		l.activate(target)
	default:
		l.commitThrough(target)
	}
	if l.role == l {
		l.stepDownIfDone()
	}
}

// commitThrough commits the txns up to target. It also answers the requests in l.barriers,
// such as clients' sync requests, which each wait for a txn and perhaps for a heartbeat. Each
// one whose wait is over is answered right after its txn commits.
func (l *leader) commitThrough(target txn.Zxid) {
	for len(l.barriers) > 0 {
		b := l.barriers[0]
		if b.after > target || b.after == target && b.heartbeat > l.confirmed {
			break
		}
		l.commit(b.after)
		l.barriers[0], l.barriers = barrier{}, l.barriers[1:]
		b.done()
	}
	l.commit(target)
}

// commit tells the learners that the txns up to z have committed, and applies them. A zooid
// follower gets one COMMIT for all these txns, and an Apache follower gets one COMMIT for
// each. An observer gets the txns themselves.
func (l *leader) commit(z txn.Zxid) {
	if z <= l.committed || z.Counter() == 0 && !l.standalone {
		return
	}
	txns := l.log.Between(l.committed, z)
	l.noteCommits(txns)
	var delay []byte
	if len(txns) > 0 {
		delay = l.explainCommit(txns[0], z)
	}
	for _, p := range l.learners {
		switch {
		case p.phase < syncing:
		case p.observer:
			for _, payload := range txns {
				p.send(inform, txn.ZxidOf(payload), payload)
			}
		case p.features&operable != 0:
			p.send(commit, z, delay)
		case p.extended():
			p.send(commit, z, nil)
		default:
			for _, payload := range txns {
				p.send(commit, txn.ZxidOf(payload), nil)
			}
		}
	}
	l.advanceCommit(z)
}

// advanceCommit applies the txns up to z on the leader itself. It then tries again to
// synchronize the learners that were waiting for a commit.
func (l *leader) advanceCommit(z txn.Zxid) {
	l.committed = z
	l.state.Commit(z)
	if l.needsOwnCommit {
		l.needsOwnCommit = false
		l.renewLeases()
	}
	for _, p := range l.learners {
		if p.phase == promised {
			l.sync(p)
		}
	}
}
