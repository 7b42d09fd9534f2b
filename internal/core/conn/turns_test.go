package conn

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func bigMulti() []byte {
	return frame(1, wire.OpMulti, bytes.Repeat(entry(wire.OpSetData, "/", "", -1), 5000), multiEnd())
}

func TestWritersTakeTurnsByWork(t *testing.T) {
	s := newServer(t)
	greedy, medium, quiet := s.connectMany(10), s.connect(), s.connect()
	for _, c := range greedy {
		c.feed(bigMulti(), bigMulti())
		s.forward(c)
	}
	medium.feed(bytes.Repeat(setData(1, "/", ""), 200))
	quiet.feed(setData(1, "/", ""))
	s.forward(medium)
	s.forward(quiet)
	var multis []*Conn
	lastOf := map[*Conn]int{}
	for len(s.proposed) > 0 || len(s.turns.waiting)+len(s.turns.resting) > 0 {
		s.advance(20 * time.Millisecond)
		if s.Dispatch(false, s.propose); len(s.proposed) == 0 {
			continue
		}
		c := s.commitNext()
		if c != medium.Conn && c != quiet.Conn {
			multis = append(multis, c)
		}
		lastOf[c] = len(multis)
	}
	if lastOf[quiet.Conn] > 1 || lastOf[medium.Conn] > 3 || len(multis) != 20 {
		t.Errorf("of %d multis, %d came before the quiet write and %d before the last small one", len(multis), lastOf[quiet.Conn], lastOf[medium.Conn])
	}
	for _, c := range greedy[1:] {
		if first := slices.Index(multis, c.Conn); first > len(greedy) {
			t.Errorf("a client's first multi was number %d", first)
		}
	}
}

func TestWritesOfAnEndedConnectionFillTheWindowOnlyBriefly(t *testing.T) {
	s := newServer(t)
	gone, next := s.connect(), s.connect()
	for _, c := range []*client{gone, next} {
		c.feed(bigMulti())
		s.forward(c)
	}
	s.Remove(gone.Conn)
	if s.commitNext(); len(s.proposed) > 0 {
		t.Fatal("closing the connection made room at once")
	}
	s.advance(forgiveAfter)
	s.Dispatch(false, s.propose)
	s.advance(forgiveAfter)
	if s.Dispatch(false, s.propose); len(s.proposed) == 0 {
		t.Error("the window stays full")
	}
}

func TestWindowFitsTheLatency(t *testing.T) {
	for _, distance := range []time.Duration{time.Millisecond, 120 * time.Millisecond} {
		s := newServer(t)
		w := &s.turns.window
		var took time.Duration
		w.unloaded = time.Millisecond
		for range 60 {
			// The ensemble needs the window's work plus the distance for each round.
			first := w.add(w.size)
			took = distance + w.size
			s.advance(took)
			w.confirm(first)
		}
		if w.size < distance/2 || took > 2*distance+4*queueDelay {
			t.Errorf("at a distance of %v, the window is %v and a write takes %v", distance, w.size, took)
		}
	}
}

func TestWritesOfASupersededConnectionLeaveTheWindow(t *testing.T) {
	s := newServer(t)
	stuck, next := s.connect(), s.connect()
	stuck.feed(ping(), bigMulti())
	s.forward(stuck)
	s.CloseSession(stuck.hello.Session)
	stuck.wantClosed(false)
	s.commitNext()
	next.feed(bigMulti())
	s.advance(forgiveAfter)
	if s.forward(next); len(s.proposed) == 0 {
		t.Error("the window stays full")
	}
}

func TestSmallerWritesPassAHugeOneThatRests(t *testing.T) {
	s := newServer(t)
	huge, medium := s.connect(), s.connect()
	medium.send(setData(1, "/", ""))
	huge.feed(bigMulti(), bigMulti())
	s.forward(huge)
	s.commitNext()
	medium.send(bytes.Repeat(setData(1, "/", ""), 5000))
	if got := len(medium.frames()); got != 5001 || len(huge.frames()) != 1 {
		t.Errorf("%d small writes passed during the rest", got)
	}
}

func TestCloseOfASessionOutlivesItsSocket(t *testing.T) {
	s := newServer(t)
	owner, greedy := s.fill("/big", 1000, wire.Ephemeral), s.connect()
	s.turns.window.size = s.turns.window.least
	greedy.feed(bigMulti())
	s.forward(greedy)
	owner.feed(frame(1, wire.OpCloseSession))
	if s.forward(owner); len(s.proposed) != 1 {
		t.Fatal("the close did not wait")
	}
	s.SubmitClose(owner.Conn, false, s.propose)
	s.Remove(owner.Conn)
	s.serve(greedy)
	if left := s.tree.Stats().Ephemerals; left != 0 || s.zxid != s.tree.Zxid() {
		t.Errorf("%d ephemerals are left", left)
	}
}
