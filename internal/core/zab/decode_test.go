package zab_test

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/zooid/zooid/internal/core/profile"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file turns the bytes on the two ports into the lines of a script's output. It shares
// no constant with package zab, so the scripts fail if someone renumbers a packet type.

var (
	portNames  = map[zab.Port]string{zab.ElectionPort: "election port", zab.QuorumPort: "quorum port"}
	stateNames = []string{"LOOKING", "FOLLOWING", "LEADING", "OBSERVING"}
	trustNames = []string{"Trusted", "Empty", "Blank", "Damaged", "Conflicting"}

	packetNames = map[int32]string{
		1: "REQUEST", 2: "PROPOSAL", 3: "ACK", 4: "COMMIT", 5: "PING", 6: "REVALIDATE", 7: "SYNC", 8: "INFORM",
		9: "COMMITANDACTIVATE", 10: "NEWLEADER", 11: "FOLLOWERINFO", 12: "UPTODATE", 13: "DIFF", 14: "TRUNC",
		15: "SNAP", 16: "OBSERVERINFO", 17: "LEADERINFO", 18: "ACKEPOCH", 19: "INFORMANDACTIVATE",
		0x7a01: "LEASE", 0x7a02: "RESYNC", 0x7a05: "REFUSE", 0x7a06: "PROFILE",
	}
)

func describeHello(p []byte) string {
	r := wire.NewReader(p)
	r.Long() // the format
	return fmt.Sprint("HELLO id=", r.Long())
}

// describeMessages returns a line for each message in p.
func describeMessages(port zab.Port, p []byte) (lines []string) {
	// A server pads its hello with eight zeros if it only asks to be called back.
	if port == zab.ElectionPort && bytes.Equal(p, make([]byte, 8)) {
		return nil
	}
	for r := wire.NewReader(p); len(r.Rest()) > 0; {
		if port == zab.ElectionPort {
			lines = append(lines, describeNotification(r.Buf()))
		} else {
			lines = append(lines, describePacket(&r))
		}
		if r.Err() != nil {
			failf("a message on the %s: %v", portNames[port], r.Err())
		}
	}
	return lines
}

func describeNotification(p []byte) string {
	r := wire.NewReader(p)
	state, leader, zxid, round, epoch := stateNames[r.Int()], r.Long(), txn.Zxid(r.Long()), r.Long(), r.Long()
	r.Int() // the format
	r.Buf() // the membership
	skipFeatures(&r)
	r.Buf() // the proposed membership
	vote := fmt.Sprintf("vote=%d epoch=%d zxid=%v", leader, epoch, zxid)
	if zxid == -1 || leader == math.MinInt64 {
		vote = "vote=none"
	}
	line := fmt.Sprintf("%s round=%d %s%s", state, round, vote, describeTrust(&r))
	if r.Bool() {
		line += " (would not vote for you)"
	}
	return line
}

func describePacket(stream *wire.Reader) string {
	kind, zxid, data := stream.Int(), txn.Zxid(stream.Long()), stream.Buf()
	stream.Int() // the number of identities, of which scripts have none
	r := wire.NewReader(data)
	switch name := packetNames[kind]; name {
	case "FOLLOWERINFO", "OBSERVERINFO":
		r.Long() // the server's id
		r.Int()  // the protocol's version
		r.Long() // the membership's version
		skipFeatures(&r)
		return fmt.Sprintf("%s acceptedEpoch=%d%s", name, zxid.Epoch(), describeTrust(&r))
	case "LEADERINFO", "NEWLEADER":
		return fmt.Sprintf("%s epoch=%d", name, zxid.Epoch())
	case "ACKEPOCH":
		return fmt.Sprintf("%s currentEpoch=%d last=%v", name, r.Int(), zxid)
	case "SNAP":
		state := history(stream.Bufs())
		stream.Buf() // the text that closes a snapshot
		return fmt.Sprintf("%s %v %v", name, zxid, state)
	case "PROPOSAL", "INFORM":
		return name + " " + describeTxn(data)
	case "COMMITANDACTIVATE", "INFORMANDACTIVATE":
		return fmt.Sprintf("%s %v leader=%d", name, zxid, r.Long())
	case "REQUEST":
		r.Long() // the session
		r.Int()  // the cxid
		if wire.Op(r.Int()) == wire.OpSync {
			return name + " sync"
		}
		return fmt.Sprintf("%s write %s", name, r.Rest())
	case "PING":
		if data == nil {
			return fmt.Sprintf("%s #%d", name, zxid)
		}
		return fmt.Sprintf("%s #%d reply clock=%v", name, zxid, time.Duration(r.Long()))
	case "LEASE":
		return fmt.Sprintf("%s %v from clock=%v", name, time.Duration(r.Long()), time.Duration(zxid))
	case "PROFILE", "REFUSE":
		p := profile.Read(&r)
		return fmt.Sprintf("%s epoch=%d last=%v", name, p.Epoch, p.Lineage.Last())
	case "UPTODATE", "SYNC":
		return name
	case "":
		return fmt.Sprintf("packet of type %d", kind)
	default:
		return fmt.Sprintf("%s %v", name, zxid)
	}
}

func skipFeatures(r *wire.Reader) {
	r.Long() // the magic text
	r.Int()  // the feature flags
}

// describeTrust reads a server's summary of its history, and returns how far that history can
// be trusted. For a fully trusted one it returns no text.
func describeTrust(r *wire.Reader) string {
	if trust := profile.Read(r).Trust; trust != profile.Trusted {
		return " trust=" + trustNames[trust]
	}
	return ""
}
