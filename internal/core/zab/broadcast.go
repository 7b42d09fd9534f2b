package zab

import (
	"errors"
	"fmt"
	"math"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A barrier is an answer that makes no txn, in its place among the commits.
type barrier struct {
	after txn.Zxid
	// round must be confirmed first, unless a later txn commits. Either shows that
	// no other leader had taken over when the question arrived.
	heartbeat int64
	done      func()
}

func (l *leader) serveLearner(p *learner, pk *packet) error {
	r := wire.NewReader(pk.data)
	switch pk.kind {
	case ping:
		return l.readHeartbeatReply(p, pk)
	case request, localRequest:
		req := wire.Request{Session: r.Long(), Cxid: r.Int(), Op: wire.Op(r.Int()), Body: r.Rest(), Identities: pk.identities}
		req.Local = pk.kind == localRequest || !p.extended()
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

// A leader that is leaving answers nothing more. Its followers ask the next one.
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
	l.afterCommits(l.log.Last() == before, func() { done(alive) })
}

// await calls done once all that is proposed has committed.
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
		z++ // only a standalone server gets here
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

// handOver proposes no more, and leaves when what was proposed has committed.
func (l *leader) handOver(reason error) {
	if l.leaving == nil {
		l.leaving, l.leaveBy = reason, l.clock.Awake+l.opts.SilenceLimit
	}
}

func (l *leader) ack(p *learner, z txn.Zxid) error {
	switch {
	case z.Counter() == 0 || z <= p.acked:
	case z > l.log.Last(), z.Epoch() != l.epoch && z > l.committed:
		return fmt.Errorf("it acknowledged %v, which was never proposed", z)
	default:
		p.acked, p.ackedAt = z, l.clock.Awake
	}
	return nil
}

func (l *leader) flush() {
	if l.phase != broadcasting {
		return
	}
	if l.heartbeatWanted && l.confirmed == l.lastHeartbeat {
		l.sendHeartbeat()
	}
	// Invariant: a txn commits only when it is durable on a quorum.
	target := quorumReached(&l.memberships, l.committed, func(id int64) txn.Zxid {
		if id == l.opts.ID {
			return l.log.Durable()
		}
		if p := l.learner(id); p != nil && p.counts() {
			return p.acked
		}
		return math.MinInt64
	})
	// Unanswered clients stop sending, which bounds what waits for this disk.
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
	if l.role == l && l.leaving != nil && l.committed == l.log.Last() {
		l.leave(l.leaving)
	}
}

// commitThrough commits up to target, and answers the barriers on the way.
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

func (l *leader) commit(z txn.Zxid) {
	if z <= l.committed || z.Counter() == 0 && !l.standalone {
		return
	}
	txns := l.log.Between(l.committed, z)
	l.noteCommits(txns)
	for _, p := range l.learners {
		switch {
		case p.phase < syncing:
		case p.observer:
			for _, payload := range txns {
				p.send(inform, txn.ZxidOf(payload), payload)
			}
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

// advanceCommit applies what the learners have just been told has committed.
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
