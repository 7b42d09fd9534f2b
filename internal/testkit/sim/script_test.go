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

// A scriptConn is the test's side of a connection to a real server, for a test that plays the
// part of another server. Received bytes collect in the field `in` until the test reads them.
type scriptConn struct {
	*endpoint
	s  *scene
	in []byte
}

// takeOver wraps e in a scriptConn, and starts to collect its input.
func (s *scene) takeOver(e *endpoint) *scriptConn {
	l := &scriptConn{endpoint: e, s: s}
	e.receive, e.failed = func(p []byte) { l.in = append(l.in, p...) }, func(error) { e.Close() }
	e.Hold(false)
	return l
}

func (l *scriptConn) send(kind int32, z txn.Zxid, data []byte) {
	l.Send(wire.AppendInt(wire.AppendBuf(wire.AppendLong(wire.AppendInt(nil, kind), z), data), int32(-1)))
}

// read waits until the function `decode` can read a whole message from the input, and consumes
// that message. It reports false if the connection closes first.
func (l *scriptConn) read(decode func(*wire.Reader)) (ok bool) {
	l.s.t.Helper()
	l.s.await("a message comes", func() bool {
		r := wire.NewReader(l.in)
		decode(&r)
		if r.Err() == nil {
			l.in, ok = r.Rest(), true
		}
		return ok || l.closed
	})
	return ok
}

// expect reads the next packet, skipping pings and commits, and returns its zxid. The test
// fails unless the packet has the type given in `want`.
func (l *scriptConn) expect(want int32) (z txn.Zxid) {
	l.s.t.Helper()
	kind := ping
	for kind == ping || kind == commit {
		l.s.require(l.read(func(r *wire.Reader) {
			kind, z = r.Int(), txn.Zxid(r.Long())
			r.Buf()
			r.Int()
		}), "the connection ended before a packet of type %d", want)
	}
	l.s.require(kind == want, "got a packet of type %d for %v, not of type %d", kind, z, want)
	return z
}

// A script takes the place of one server. It lets a test send, packet by packet, what an
// Apache server might send.
type script struct {
	*scene
	// The embedded scriptConn is the connection between leader and follower.
	*scriptConn
	// ballots is the connection to the real server's election port.
	ballots *scriptConn
	id      int64
	// peer is the real server that this scripted server talks to.
	peer *Server
	// round is the election round that the scripted server puts in its votes.
	round int64
	// epoch is the epoch in which the scripted server leads or follows.
	epoch int64
	// history holds the encoded txns that the scripted server pretends to have in its log when
	// it leads.
	history [][]byte
}

// impersonate kills v, and returns a script: a fake server that the test controls. The script
// takes v's place, and talks to the real server `peer`.
func (s *scene) impersonate(v, peer *Server) *script {
	v.Kill()
	s.Run(moment) // Let the packets that v had already sent arrive.
	a := &script{scene: s, id: v.ID, peer: peer}
	v.script = func(e *endpoint) { a.scriptConn = s.takeOver(e) }
	return a
}

// playLeader runs a scenario in which the test plays the part of the leader. The scenario gets
// the scripted leader as `a`, and its real follower, server 1, as `f`.
func playLeader(t *testing.T, story func(a *script, f *Server)) {
	play(t, Options{Voters: 3}, func(s *scene) {
		a := s.scriptLeader()
		story(a, a.peer)
	})
}

// scriptLeader replaces server 3 with a scripted server that talks to server 1, and returns
// the script. It also kills server 2.
func (s *scene) scriptLeader() *script {
	// Let the ensemble form first. A server that has never synchronized with a leader would not
	// vote while another server is dead.
	s.settle()
	s.Servers[1].Kill()
	a := s.impersonate(s.Servers[2], s.Servers[0])
	a.peer.powerCycle()
	return a
}

func (a *script) dial(port zab.Port) *scriptConn {
	l := a.takeOver(a.World.connect(nil, route{a.id, a.peer.ID}))
	l.reachPeer(port)
	return l
}

// vote starts a new election round, and votes for the server with the id `leader`. It sends
// that vote to the real server repeatedly, until the function `effect` returns true.
func (a *script) vote(leader int64, z txn.Zxid, epoch int64, effect func() bool) {
	const looking int32 = 0
	a.round += 100
	a.notify(looking, leader, z, epoch, effect)
}

// claimToLead tells the real server that the scripted server has won the current election
// round and is leading. It repeats the message until the function `effect` returns true.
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
		a.ballots.Send(wire.AppendBuf(nil, wire.AppendString(b, "")))
		if a.Until(100*time.Millisecond, effect) {
			return
		}
	}
	a.t.Fatal("its vote had no effect")
}

// peersVote waits until the real server votes for itself, and returns the zxid in that vote.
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

// lead makes the scripted server the leader of the given epoch. It closes the old quorum
// connection, wins an election, and takes the real server through Zab's discovery phase. It
// returns the last zxid that the real server reports in its ACKEPOCH.
func (a *script) lead(epoch int64) txn.Zxid {
	a.t.Helper()
	if a.scriptConn != nil {
		a.scriptConn.Close()
	}
	a.scriptConn, a.epoch = nil, epoch
	a.vote(a.id, max(a.last(), a.epochStart()), epoch, func() bool { return a.scriptConn != nil })
	a.expect(followerInfo)
	a.send(leaderInfo, a.epochStart(), wire.AppendInt(nil, protocolVersion))
	return a.expect(ackEpoch)
}

// epochStart returns the zxid with counter 0 in the epoch a.epoch. The packets LEADERINFO and
// NEWLEADER carry that zxid.
func (a *script) epochStart() txn.Zxid { return txn.MakeZxid(a.epoch, 0) }

// follow connects to the real server as a follower whose history ends at z, and goes through
// discovery up to the ACKEPOCH.
func (a *script) follow(z txn.Zxid) {
	a.t.Helper()
	a.introduce(z.Epoch())
	a.epoch = a.expect(leaderInfo).Epoch()
	a.send(ackEpoch, z, wire.AppendInt(nil, int32(z.Epoch())))
}

// introduce connects to the real server's quorum port, and sends FOLLOWERINFO.
func (a *script) introduce(acceptedEpoch int64) {
	a.scriptConn = a.dial(zab.QuorumPort)
	a.send(followerInfo, txn.MakeZxid(acceptedEpoch, 0), wire.AppendLong(wire.AppendInt(wire.AppendLong(nil, a.id), protocolVersion), int64(0)))
}

func (a *script) last() txn.Zxid {
	if len(a.history) == 0 {
		return 0
	}
	return txn.ZxidOf(a.history[len(a.history)-1])
}

func nodeOf(z txn.Zxid) string { return root + z.String() }

// extend adds n txns of the given epoch to a.history, and returns the last zxid. The txn with
// zxid z creates the node nodeOf(z).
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

// offer sends a PROPOSAL for each txn in a.history whose zxid is higher than the argument
// `after`. If the zxid is no higher than the argument `committed`, it also sends a COMMIT.
func (a *script) offer(after, committed txn.Zxid) {
	for _, payload := range a.history {
		if z := txn.ZxidOf(payload); z > after {
			a.send(proposal, z, payload)
			if z <= committed {
				a.send(commit, z, nil)
			}
		}
	}
}

// sendDiff sends a DIFF that proposes and commits each txn in a.history whose zxid is higher
// than the argument `after`.
func (a *script) sendDiff(after txn.Zxid) {
	a.send(diff, a.last(), nil)
	a.offer(after, a.last())
}

// sendSnapshot sends a SNAP with the tree that results from all txns in a.history.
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

// sendNewLeader sends NEWLEADER, calls the function `then`, and waits for the real server's
// next ACK. The test fails if that ACK is for anything but NEWLEADER.
func (a *script) sendNewLeader(then func()) {
	a.t.Helper()
	a.send(newLeader, a.epochStart(), nil)
	then()
	z := a.expect(ack)
	a.require(z == a.epochStart(), "the ACK of %v came before that of NEWLEADER", z)
}

// finishSync sends NEWLEADER and UPTODATE, and waits until the real server serves.
func (a *script) finishSync() {
	a.t.Helper()
	a.sendNewLeader(func() {})
	a.send(upToDate, -1, nil)
	a.await("the follower serves", a.peer.serving)
}

// establish makes the scripted server the leader of epoch 2, and synchronizes the real server
// to a history of two committed txns. It returns the last zxid.
func (a *script) establish() txn.Zxid {
	a.t.Helper()
	a.extend(1, 2)
	a.sendDiff(a.lead(2))
	a.finishSync()
	return a.last()
}

// broadcast proposes n more txns without committing them, waits until the real server has
// acknowledged them, and returns the last zxid.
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
