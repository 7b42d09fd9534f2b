package zab

import (
	"bytes"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

type packetType int32

const (
	request           packetType = 1
	proposal          packetType = 2
	ack               packetType = 3
	commit            packetType = 4
	ping              packetType = 5
	revalidate        packetType = 6
	syncReply         packetType = 7
	inform            packetType = 8
	commitAndActivate packetType = 9
	newLeader         packetType = 10
	followerInfo      packetType = 11
	upToDate          packetType = 12
	diff              packetType = 13
	trunc             packetType = 14
	snap              packetType = 15
	observerInfo      packetType = 16
	leaderInfo        packetType = 17
	ackEpoch          packetType = 18
	informAndActivate packetType = 19

	// The types below are zooid's own, and are only sent between zooid servers.

	// leaseGrant gives a learner a serving lease, the time for which it may answer clients. Its
	// zxid field holds the learner's own clock reading from its last heartbeat reply. Its data
	// is how many nanoseconds after that reading the lease ends. If both sides have the feature
	// `keeper`, a byte follows that says whether every voter has it.
	leaseGrant packetType = 0x7a01
	// resync tells a learner that its tree differs from a quorum's, so it must take a snapshot
	// from the leader.
	resync packetType = 0x7a02
	// busy shows that its sender is alive during a long turn of its event loop. It has no other
	// effect.
	busy packetType = 0x7a03
	// localRequest is a write from a local session. Apache has no such packet, so an Apache
	// leader cannot tell such writes from the writes of an expired session.
	localRequest packetType = 0x7a04
	// refuse tells a learner that its history conflicts with the leader's. Its data is the
	// leader's profile, a summary of the leader's history.
	refuse packetType = 0x7a05
	// leaderProfile carries a summary of the leader's history, just before NEWLEADER. A learner
	// that got a snapshot learns from this summary which txns its new history holds.
	leaderProfile packetType = 0x7a06
	// annotation carries a note about a txn from the leader's Service to the learner's.
	annotation packetType = 0x7a07
	// succession tells a learner that the leader is leaving, and which server to follow next.
	succession packetType = 0x7a08
)

const (
	protocolVersion int32 = 0x10000
	// snapEnd is the fixed text that Apache sends after the snapshot in a SNAP, with its length
	// prefix.
	snapEnd = "\x00\x00\x00\x0aBenWasHere"
)

// A packet is one message on the quorum port. Its data points into the link's input, so it
// must be copied to be kept.
type packet struct {
	kind       packetType
	zxid       txn.Zxid
	data       []byte
	identities []wire.Identity
}

// readPacket decodes the packet at the start of p, and returns its size.
func readPacket(p []byte) (packet, int, error) {
	r := wire.NewReader(p)
	pk := packet{kind: packetType(r.Int()), zxid: txn.Zxid(r.Long()), data: r.Buf()}
	for range r.Count(8) {
		pk.identities = append(pk.identities, wire.Identity{Scheme: string(r.Buf()), ID: string(r.Buf())})
	}
	return pk, len(p) - len(r.Rest()), r.Err()
}

func appendPacket(b []byte, kind packetType, zxid txn.Zxid, data []byte) []byte {
	b = wire.AppendBuf(wire.AppendLong(wire.AppendInt(b, kind), zxid), data)
	return wire.AppendInt(b, int32(-1))
}

// appendPair appends a committed txn in the form that is used to synchronize a learner: a
// PROPOSAL and then its COMMIT.
func appendPair(b, payload []byte) []byte {
	z := txn.ZxidOf(payload)
	return appendPacket(appendPacket(b, proposal, z, payload), commit, z, nil)
}

func appendRequest(b []byte, req *wire.Request, toZooid bool) []byte {
	kind := request
	if req.Local && toZooid {
		kind = localRequest
	}
	b, mark := wire.BeginFrame(wire.AppendLong(wire.AppendInt(b, kind), int64(-1)))
	b = wire.AppendInt(wire.AppendInt(wire.AppendLong(b, req.Session), req.Cxid), req.Op)
	b = wire.EndFrame(append(b, req.Body...), mark)
	if req.Identities == nil {
		return wire.AppendInt(b, int32(-1))
	}
	b = wire.AppendInt(b, int32(len(req.Identities)))
	for _, id := range req.Identities {
		b = wire.AppendString(wire.AppendString(b, id.Scheme), id.ID)
	}
	return b
}

// features are zooid's feature flags. They are appended to a message at a place where Apache
// ignores extra bytes. Their presence shows that the sender runs zooid, and they apply to that
// connection only.
type features int32

const (
	// extended turns on zooid's extensions of the protocol. The leader grants each learner a
	// limited time in which it may answer clients, and logs a txn when a session moves to
	// another server. Heartbeat replies carry the digest of the learner's tree. A silent peer is
	// dropped after the short Options.SilenceLimit. One ACK or COMMIT also covers all earlier
	// txns.
	extended features = 1 << iota
	// wantsSnap is a learner's request for a SNAP, whatever its zxid.
	wantsSnap
	// profiled means that the sender sends profiles (summaries of its history), and reads those
	// of others. It also promises to repeat its notification often during an election or a
	// learner's synchronization, so that its silence can be taken for a failure.
	profiled
	// operable means that the sender has what the operator's commands need. Its notifications
	// carry its admin address, and it knows annotations, successions, and the data of a COMMIT.
	operable
	// keeper means that the sender serves ClickHouse Keeper's dialect: it can prepare those writes, and
	// answer them from their txns. Its notifications list the servers that it knows to do the same.
	keeper
)

const featuresMagic = "zooid\x00\x00\x01"

func appendFeatures(b []byte, f features) []byte {
	return wire.AppendInt(append(b, featuresMagic...), f)
}

func readFeatures(r *wire.Reader) features {
	rest, ok := bytes.CutPrefix(r.Rest(), []byte(featuresMagic))
	if !ok {
		return 0
	}
	*r = wire.NewReader(rest)
	return features(r.Int())
}
