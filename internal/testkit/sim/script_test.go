package sim

import (
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const protocolVersion int32 = 0x10000

// A line is a script's end of a connection.
type line struct {
	*end
	s  *scene
	in []byte
}

func (s *scene) pickUp(e *end) *line {
	l := &line{end: e, s: s}
	e.receive, e.failed = func(p []byte) { l.in = append(l.in, p...) }, func(error) { e.Close() }
	e.Hold(false)
	return l
}

func (l *line) send(kind int32, z txn.Zxid, data []byte) {
	l.Send(wire.AppendInt(wire.AppendBuf(wire.AppendLong(wire.AppendInt(nil, kind), z), data), int32(-1)))
}

// read waits for a whole message, and reports false if the line ends first.
func (l *line) read(decode func(*wire.Reader)) (ok bool) {
	l.s.t.Helper()
	l.s.await("a message comes", func() bool {
		r := wire.NewReader(l.in)
		if decode(&r); r.Err() == nil {
			l.in, ok = r.Rest(), true
		}
		return ok || l.closed
	})
	return ok
}

// expect returns the zxid of the next packet but pings and commits, which must be of that kind.
func (l *line) expect(want int32) (z txn.Zxid) {
	l.s.t.Helper()
	kind := ping
	for kind == ping || kind == commit {
		l.s.require(l.read(func(r *wire.Reader) {
			kind, z = r.Int(), txn.Zxid(r.Long())
			r.Buf()
			r.Int()
		}), "the line ended before a packet of type %d", want)
	}
	l.s.require(kind == want, "got a packet of type %d for %v, not of type %d", kind, z, want)
	return z
}

// A script stands in for one server, and sends what an Apache server may send.
type script struct {
	*scene
	// line is on the quorum port, and ballots on the election port.
	*line
	ballots *line
	id      int64
	// peer is the real server that it talks to.
	peer         *Server
	round, epoch int64
	// history is its log, when it leads.
	history [][]byte
}

func (s *scene) impersonate(v, peer *Server) *script {
	v.Kill()
	s.Run(moment) // for what it had sent to arrive
	a := &script{scene: s, id: v.ID, peer: peer}
	v.script = func(e *end) { a.line = s.pickUp(e) }
	return a
}

// playLeader tells a story in which a script leads server 1.
func playLeader(t *testing.T, story func(a *script, f *Server)) {
	play(t, Options{Voters: 3}, func(s *scene) {
		a := s.scriptLeader()
		story(a, a.peer)
	})
}

// scriptLeader returns a script that stands in for server 3, with server 1 as its peer.
func (s *scene) scriptLeader() *script {
	// A server that has never been synced would not vote while another is dead.
	s.settle()
	s.Servers[1].Kill()
	a := s.impersonate(s.Servers[2], s.Servers[0])
	a.peer.restart()
	return a
}

func (a *script) dial(port zab.Port) *line {
	l := a.pickUp(a.World.connect(nil, route{a.id, a.peer.ID}))
	l.reachPeer(port)
	return l
}

// vote starts a round, and repeats a vote until it has had its effect.
func (a *script) vote(leader int64, z txn.Zxid, epoch int64, effect func() bool) {
	const looking int32 = 0
	a.round += 100
	a.notify(looking, leader, z, epoch, effect)
}

// claimToLead says that it has won the last round.
func (a *script) claimToLead(epoch int64, effect func() bool) {
	const leading int32 = 2
	a.notify(leading, a.id, a.last(), epoch, effect)
}

func (a *script) notify(state int32, leader int64, z txn.Zxid, epoch int64, effect func() bool) {
	const format int32 = 2
	a.ballots = a.dial(zab.ElectionPort)
	a.ballots.Send(wire.AppendLong(nil, a.id))
	for range 20 {
		b := wire.AppendLong(wire.AppendLong(wire.AppendInt(nil, state), leader), z)
		b = wire.AppendInt(wire.AppendLong(wire.AppendLong(b, a.round), epoch), format)
		if a.ballots.Send(wire.AppendBuf(nil, wire.AppendString(b, ""))); a.Until(100*time.Millisecond, effect) {
			return
		}
	}
	a.t.Fatal("its vote had no effect")
}

// peersVote waits until the peer votes for itself, and returns the zxid that it claims.
func (a *script) peersVote() (z txn.Zxid) {
	for leader := int64(0); leader != a.peer.ID; {
		a.require(a.ballots.read(func(outer *wire.Reader) {
			r := wire.NewReader(outer.Buf())
			r.Int()
			leader, z = r.Long(), txn.Zxid(r.Long())
		}), "the election link ended")
	}
	return z
}

// lead hangs up, wins an election for an epoch, and returns the zxid that the peer reports.
func (a *script) lead(epoch int64) txn.Zxid {
	a.t.Helper()
	if a.line != nil {
		a.line.Close()
	}
	a.line, a.epoch = nil, epoch
	a.vote(a.id, max(a.last(), a.start()), epoch, func() bool { return a.line != nil })
	a.expect(followerInfo)
	a.send(leaderInfo, a.start(), wire.AppendInt(nil, protocolVersion))
	return a.expect(ackEpoch)
}

// start is the zxid of NEWLEADER.
func (a *script) start() txn.Zxid { return txn.MakeZxid(a.epoch, 0) }

// follow introduces it to the peer as a follower whose history ends at z.
func (a *script) follow(z txn.Zxid) {
	a.t.Helper()
	a.introduce(z.Epoch())
	a.epoch = a.expect(leaderInfo).Epoch()
	a.send(ackEpoch, z, wire.AppendInt(nil, int32(z.Epoch())))
}

func (a *script) introduce(acceptedEpoch int64) {
	a.line = a.dial(zab.QuorumPort)
	a.send(followerInfo, txn.MakeZxid(acceptedEpoch, 0), wire.AppendLong(wire.AppendInt(wire.AppendLong(nil, a.id), protocolVersion), int64(0)))
}

func (a *script) last() txn.Zxid {
	if len(a.history) == 0 {
		return 0
	}
	return txn.ZxidOf(a.history[len(a.history)-1])
}

func nodeOf(z txn.Zxid) string { return root + z.String() }

// extend adds n txns of an epoch to its history, and returns the last. Each creates nodeOf its zxid.
func (a *script) extend(epoch int64, n int) txn.Zxid {
	for range n {
		z := max(a.last(), txn.MakeZxid(epoch, 0)) + 1
		x := txn.Txn{Header: txn.Header{Zxid: z, Type: wire.OpCreate}, Changes: []txn.Change{{
			Type: wire.OpCreate, Path: []byte(nodeOf(z)), Data: make([]byte, 300), ACL: wire.WorldACL(wire.PermAll), Version: -1,
		}}}
		payload := x.Append(nil)
		a.appended(a.last(), payload)
		a.history = append(a.history, payload)
	}
	return a.last()
}

// offer proposes its txns after one zxid, and commits those up to another.
func (a *script) offer(after, committed txn.Zxid) {
	for _, payload := range a.history {
		if z := txn.ZxidOf(payload); z > after {
			if a.send(proposal, z, payload); z <= committed {
				a.send(commit, z, nil)
			}
		}
	}
}

// sendDiff sends all of its txns after a zxid as committed.
func (a *script) sendDiff(after txn.Zxid) {
	a.send(diff, a.last(), nil)
	a.offer(after, a.last())
}

// sendSnapshot sends its whole history as a SNAP.
func (a *script) sendSnapshot() {
	t := tree.New(tree.Options{})
	defer t.Close()
	for _, payload := range a.history {
		var x txn.Txn
		must(a.t, x.Decode(payload))
		t.Apply(&x, nil)
	}
	view := t.Freeze()
	defer view.Release()
	a.send(snap, a.last(), nil)
	for more := true; more; {
		var part []byte
		part, more = view.Next(nil)
		a.Send(part)
	}
	a.Send(wire.AppendString(nil, "BenWasHere"))
}

// sendNewLeader also waits for the answer, which must be the peer's first ACK.
func (a *script) sendNewLeader(then func()) {
	a.t.Helper()
	a.send(newLeader, a.start(), nil)
	then()
	z := a.expect(ack)
	a.require(z == a.start(), "the ACK of %v came before that of NEWLEADER", z)
}

// finishSync ends a sync, and waits until the peer serves.
func (a *script) finishSync() {
	a.t.Helper()
	a.sendNewLeader(func() {})
	a.send(upToDate, -1, nil)
	a.await("the follower serves", a.peer.serving)
}

// establish leads epoch 2 with a history of two committed txns, and returns the last.
func (a *script) establish() txn.Zxid {
	a.t.Helper()
	a.extend(1, 2)
	a.sendDiff(a.lead(2))
	a.finishSync()
	return a.last()
}

// broadcast proposes n more txns, waits for their ACKs, and returns the last.
func (a *script) broadcast(n int) txn.Zxid {
	a.t.Helper()
	before := a.last()
	a.extend(a.epoch, n)
	a.offer(before, 0)
	a.awaitAck(a.last())
	return a.last()
}

func (a *script) awaitAck(z txn.Zxid) {
	a.t.Helper()
	for got := txn.Zxid(0); got != z; {
		got = a.expect(ack)
	}
}
