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

	// These pass only between zooid servers.

	// grant lets a learner answer clients. Its zxid is the stamp of a ping's reply,
	// and its data the nanoseconds from that stamp.
	leaseGrant packetType = 0x7a01
	// resync tells a learner that its tree differs from a quorum's.
	resync packetType = 0x7a02
	// busy only shows that its sender is running, in the midst of a long turn.
	busy packetType = 0x7a03
	// localRequest is a request of a local session. Apache does not tell those from
	// others, so its leaders must take an expired session's write for one.
	localRequest packetType = 0x7a04
	// refuse tells a learner that its history is not the leader's. Its data is the leader's profile.
	refuse packetType = 0x7a05
	// leaderProfile precedes NEWLEADER, so that a snapshot comes with its lineage.
	leaderProfile packetType = 0x7a06
)

const (
	protocolVersion int32 = 0x10000
	// snapEnd follows the nodes of a SNAP, as a string with its length.
	snapEnd = "\x00\x00\x00\x0aBenWasHere"
)

// A packet is one message on the quorum port. Its data points into the input.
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

// appendPair appends a txn of the history, as a sync sends it.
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

// features follow a message at a place where Apache ignores extra bytes. They
// say that the sender is zooid, and hold for that connection alone.
type features int32

const (
	// extended stands for leases, the silence limit, digests in pings, logged
	// resumes, and ACKs and COMMITs that cover all before them.
	extended features = 1 << iota
	// wantsSnap is a learner's request for a SNAP, whatever its zxid.
	wantsSnap
	// profiled says that the sender tells of its history in profiles, and reads those
	// of others. While it looks for a leader or syncs, it also speaks on the election
	// port often enough for silence to mean failure.
	profiled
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
