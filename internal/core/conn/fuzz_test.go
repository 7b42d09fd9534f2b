package conn

import (
	"bytes"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// replay sends a stream in pieces, and returns the frames that it got back.
func replay(t *testing.T, stream []byte, pieceSize int) (frames [][]byte, closed bool) {
	s := newServer(t)
	bystander, c := s.connect(), s.dial()
	bystander.send(frame(1, wire.OpAddWatch, "/", 1))
	for piece := range slices.Chunk(stream, pieceSize) {
		c.send(piece)
	}
	frames, closed = c.frames(), c.socket.closed

	bystander.frames()
	bystander.send(ping())
	if got := bystander.frames(); len(got) != 1 || bystander.socket.closed {
		t.Errorf("another client's ping got %x", got)
	}
	s.Remove(c.Conn)
	s.Remove(bystander.Conn)
	if used, watches := s.budget.used.Load(), s.Status().Watches; used != 0 || watches != 0 {
		t.Errorf("%d bytes and %d watches outlive their connections", used, watches)
	}
	return frames, closed
}

// xids returns the xid that should answer each whole request of a stream.
func xids(stream []byte) (list []int32) {
	r := wire.NewReader(stream)
	r.Buf()
	for {
		header := wire.NewReader(r.Buf())
		xid, op := header.Int(), wire.Op(header.Int())
		if header.Err() != nil {
			return list
		}
		if op == wire.OpPing {
			xid = wire.XidPing
		}
		list = append(list, xid)
	}
}

func FuzzClientFrames(f *testing.F) {
	for _, requests := range [][][]byte{
		{create(1, "/a", 0), frame(2, wire.OpGetData, "/a", true), setData(3, "/a", "x"), frame(4, wire.OpDelete, "/a", 1), ping()},
		{create(1, "/", wire.EphemeralSequential), frame(2, wire.OpGetEphemerals, "/0"), frame(3, wire.OpCloseSession), ping()},
		{frame(1, wire.OpCreateTTL, "/t", -1, openACL(), 5, int64(9)), frame(2, wire.OpCreateContainer, "/t/c", "", openACL(), 4),
			frame(3, wire.OpGetAllChildrenNumber, "/"), frame(4, wire.OpGetChildren2, "/t", true), frame(5, wire.OpSync, "/")},
		{frame(-4, wire.OpAuth, 0, "digest", "u:p"), frame(1, wire.OpSetACL, "/", 2, 31, "auth", "", 1, "ip", "127.0.0.0/8", -1),
			frame(2, wire.OpGetACL, "/"), frame(3, wire.OpWhoAmI), frame(4, wire.OpSASL, ""), frame(5, wire.OpReconfig, -1, -1, "", int64(-1))},
		{frame(1, wire.OpMulti, entry(wire.OpCreate2, "/a", "", openACL(), 1), entry(wire.OpSetData, "/a", "x", 0),
			entry(wire.OpCheck, "/a", 1), entry(wire.OpDelete, "/a", -1), multiEnd()),
			frame(2, wire.OpMultiRead, entry(wire.OpGetData, "/a", false), entry(wire.OpGetChildren, "/", false), multiEnd())},
		{frame(-8, wire.OpSetWatches2, int64(0), 1, "/", 1, "/a", 1, "/b", 1, "/", 1, "/"), frame(1, wire.OpAddWatch, "/a", 0),
			frame(2, wire.OpCheckWatches, "/a", 3), frame(3, wire.OpRemoveWatches, "/a", 4), frame(4, wire.OpExists, "/a", true), create(5, "/a", 0)},
		{create(1, "/zookeeper/quota/a", 0), create(2, "/zookeeper/quota/a/zookeeper_limits", 0),
			create(3, "/zookeeper/quota/a/zookeeper_stats", 0), create(4, "/a", 0), setData(5, "/a", "x")},
	} {
		f.Add(slices.Concat(hello(), slices.Concat(requests...)), uint8(0))
	}
	f.Fuzz(func(t *testing.T, stream []byte, pieceSize uint8) {
		// Events have the xid -1. A reply with that xid looks like an event, so the test ignores
		// both.
		replies := func(frames [][]byte) [][]byte {
			return slices.DeleteFunc(frames[min(1, len(frames)):], func(f []byte) bool { return bytes.HasPrefix(f, encode(-1)) })
		}
		want := slices.DeleteFunc(xids(stream), func(xid int32) bool { return xid == wire.XidEvent })

		frames, closed := replay(t, stream, len(stream)+1)
		whole := replies(frames)
		if len(whole) > len(want) || len(whole) < len(want) && !closed {
			t.Fatalf("%d requests got %d replies; closed is %v", len(want), len(whole), closed)
		}
		for i, reply := range whole {
			if r := wire.NewReader(reply); r.Int() != want[i] {
				t.Fatalf("reply %d is %x, want the xid %d", i, reply, want[i])
			}
		}

		// A connection that breaks a limit is closed without its pending replies, so the
		// run in pieces may get more replies before that happens.
		frames, closedToo := replay(t, stream, int(pieceSize)+1)
		pieces := replies(frames)
		if closed != closedToo || len(pieces) < len(whole) || !slices.EqualFunc(whole, pieces[:len(whole)], bytes.Equal) {
			t.Fatalf("in one piece the stream got\n%x, closed %v, but in many\n%x, closed %v", whole, closed, pieces, closedToo)
		}
	})
}
