package conn

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func wantBody(t *testing.T, got []byte, fields ...any) {
	t.Helper()
	if want := encode(fields...); !bytes.Equal(got, want) {
		t.Errorf("the body is %q, want %q", got, want)
	}
}

func TestHandshake(t *testing.T) {
	s, zeros := newServer(t), string(make([]byte, 16))
	old := s.dial()
	old.send((&wire.Hello{Timeout: 1}).AppendClient(nil), ping())
	frames := old.frames()
	if len(frames) != 2 {
		t.Fatalf("a handshake with a ping behind it got %x", frames)
	}
	wantBody(t, frames[0], 0, 1000, int64(1), zeros)

	resume := func() *client {
		c := s.dial()
		c.feed((&wire.Hello{Timeout: 1 << 30, Session: 1, Password: []byte(zeros), HasReadOnly: true, ReadOnly: true}).AppendClient(nil))
		if _, ok := c.Hello(time.Second, sessionTimeout); !ok || !c.Resuming() {
			t.Fatal("the handshake is not handed to the loop")
		}
		return c
	}
	moved := resume()
	moved.Resume(make([]byte, 16), s.now)
	wantBody(t, moved.frames()[0], 0, 30000, int64(1), zeros, false)
	old.wantClosed(true)

	late := resume()
	late.Expire()
	wantBody(t, late.frames()[0], 0, 0, int64(0), zeros, false)
	late.wantClosed(true)
	moved.wantClosed(false)
}

func TestReadSeesEarlierWritesAndNoLaterOnes(t *testing.T) {
	c := newServer(t).connect()
	c.send(create(1, "/a", 0), setData(2, "/a", "one"), frame(3, wire.OpGetData, "/a", false), create(4, "/a", 0),
		frame(5, wire.OpSync, "any"), frame(6, wire.OpPing), setData(7, "/a", "two"))
	bodies := c.want("1@2 0", "2@3 0", "3@3 0", "4@4 -110", "5@4 0", "-2@4 0", "7@5 0")
	stat := wire.Stat{Czxid: 2, Mzxid: 3, Pzxid: 2, Ctime: 1000, Mtime: 1000, Version: 1, DataLength: 3}
	wantBody(t, bodies[2], "one", stat.Append(nil))
	wantBody(t, bodies[4], "any")
}

func TestBadBodyKeepsTheConnectionAndBadOpcodeEndsIt(t *testing.T) {
	c := newServer(t).connect()
	c.send(frame(1, wire.OpCreate, "/a"), frame(2, wire.OpGetData, -1, false), frame(3, wire.OpAddWatch, "/", 2),
		frame(4, wire.OpMulti, entry(wire.OpGetData, "/", false), multiEnd()), frame(5, wire.OpSetWatches, int64(0), 0, -1, 0))
	c.want("1@1 -5", "2@1 -5", "3@1 -5", "4@1 -5", "5@1 -5")
	c.send(create(6, "/a", 0), frame(7, wire.OpCheck, "/", -1), ping())
	c.want("6@2 0", "7@-1 -6")
	c.wantClosed(true)
}

func TestMultiResults(t *testing.T) {
	c := newServer(t).connect()
	c.send(
		frame(1, wire.OpMulti, entry(wire.OpCreate, "/a", "", openACL(), 0), entry(wire.OpCheck, "/a", 0),
			entry(wire.OpCreate2, "/b", "", openACL(), 0), entry(wire.OpSetData, "/b", "", 0), entry(wire.OpDelete, "/b", 1), multiEnd()),
		frame(2, wire.OpMulti, entry(wire.OpDelete, "/a", -1), entry(wire.OpCheck, "/a", 0), entry(wire.OpDelete, "/a", -1), multiEnd()),
		frame(3, wire.OpMultiRead, entry(wire.OpGetData, "/b", false), entry(wire.OpGetChildren, "/a", false), multiEnd()))
	bodies := c.want("1@2 0", "2@3 0", "3@3 0")
	created := wire.Stat{Czxid: 2, Mzxid: 2, Pzxid: 2, Ctime: 1000, Mtime: 1000}
	changed := created
	changed.Version++
	wantBody(t, bodies[0], 1, false, 0, "/a", 13, false, 0, 15, false, 0, "/b", created.Append(nil),
		5, false, 0, changed.Append(nil), 2, false, 0, multiEnd())
	wantBody(t, bodies[1], -1, false, 0, 0, -1, false, -101, -101, -1, false, -2, -2, multiEnd())
	wantBody(t, bodies[2], -1, false, -101, -101, 8, false, 0, 0, multiEnd())
}

func TestCreateTTLOfAnotherModeInAMultiHasNoStat(t *testing.T) {
	c := newServer(t).connect()
	c.send(frame(1, wire.OpMulti, entry(wire.OpCreateTTL, "/a", "", openACL(), 0, int64(5)), multiEnd()))
	wantBody(t, c.want("1@2 0")[0], 1, false, 0, "/a", multiEnd())
}

func TestEventsComeOnceAndBeforeTheReply(t *testing.T) {
	c := newServer(t).connect()
	c.send(frame(1, wire.OpExists, "/a", true), frame(2, wire.OpGetChildren, "/", true), create(3, "/a", wire.Ephemeral), setData(4, "/a", ""))
	c.want("1@1 -101", "2@1 0", "event 1@2 /a", "event 4@2 /", "3@2 0", "4@3 0")

	c.send(frame(5, wire.OpAddWatch, "/", 1), frame(6, wire.OpGetData, "/a", true), frame(7, wire.OpRemoveWatches, "/a", 1),
		frame(8, wire.OpCloseSession), ping())
	c.want("5@3 0", "6@3 0", "7@3 -121", "event 2@4 /a", "8@4 0")
	c.wantClosed(true)
}

func TestSetWatchesFiresWhatWasMissed(t *testing.T) {
	s := newServer(t)
	writer, c := s.connect(), s.connect()
	writer.send(create(1, "/same", 0), create(2, "/new", 0))
	c.send(frame(-8, wire.OpSetWatches, int64(3), 3, "/same", "/new", "/gone", 2, "/same", "/later", 3, "/same", "/", "/gone"))
	c.want("event 3@-1 /new", "event 2@-1 /gone", "event 1@-1 /same", "event 4@-1 /", "event 2@-1 /gone", "-8@4 0")

	wakes := c.socket.wakes
	writer.send(setData(3, "/same", ""), setData(4, "/new", ""), create(5, "/later", 0), create(6, "/same/a", 0))
	c.want("event 3@5 /same", "event 1@7 /later", "event 4@8 /same")
	if got := c.socket.wakes - wakes; got != 1 {
		t.Errorf("one batch woke the connection %d times", got)
	}
}

func TestRequestIsJudgedByTheIdentitiesItArrivedWith(t *testing.T) {
	s := newServer(t)
	owner, c := s.connect(), s.connect()
	login := frame(-4, wire.OpAuth, 0, "digest", "u:p")
	c.send(frame(1, wire.OpAddWatch, "/a", 0))
	owner.send(login, frame(1, wire.OpCreate, "/a", "", 1, int(wire.PermRead|wire.PermWrite), "auth", -1, 0))
	owner.want("-4@0 0", "1@3 0")
	c.want("1@2 0") // The client gets no event for a node that it may not read.

	c.send(setData(2, "/a", ""), frame(3, wire.OpExists, "/a", false), login, frame(4, wire.OpGetACL, "/a"), setData(5, "/a", ""),
		frame(-4, wire.OpAuth, 0, "sasl", ""), ping())
	bodies := c.want("2@4 -102", "3@4 -102", "-4@0 0", "4@4 0", "event 3@5 /a", "5@5 0", "-4@0 -115")
	if !bytes.HasPrefix(bodies[3], encode(1, 3, "digest", "u:x")) {
		t.Errorf("getACL without ADMIN shows %q", bodies[3])
	}
	c.wantClosed(true)
}

func TestMovedSessionIsClosedWithoutAReply(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.feed(create(1, "/a", 0), ping())
	s.commit(s.preparer.Request(s.stamp(), &c.unsent(false)[0], wire.SessionMoved))
	c.want()
	c.wantClosed(true)
}

func TestResumeAnswersNoWrite(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.feed(setData(math.MinInt32, "/", "")) // This is the xid in the txn that logs a session's move.
	c.unsent(false)
	s.commit(s.preparer.Resume(s.stamp(), s.session))
	c.want()
}

func TestRewoundRequestsGoToTheNextLeader(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.feed(frame(1, wire.OpSync, "/"), ping(), create(2, "/a", 0))
	if lost := c.unsent(false); len(lost) != 2 || !c.InFlight() || len(c.unsent(false)) != 0 {
		t.Fatalf("forwarded %+v, or did so twice", lost)
	}
	s.Rewind()
	for _, req := range c.unsent(true) {
		s.commit(s.preparer.Request(s.stamp(), &req, wire.OK))
	}
	wantBody(t, c.want("1@2 0", "-2@2 0", "2@3 0")[0], "/")
}
