package conn

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func get(xid int32, path string) []byte  { return frame(xid, wire.OpGetData, path, false) }
func list(xid int32, path string) []byte { return frame(xid, wire.OpGetChildren2, path, true) }
func remove(path string) []byte          { return frame(1, wire.OpDelete, path, -1) }

func childPath(parent string, i int) string { return fmt.Sprintf("%s/%016d", parent, i) }

// fill creates a parent with this many children, and returns the client that owns them.
func (s *server) fill(parent string, children int, mode wire.CreateMode) *client {
	c := s.connect()
	c.send(create(1, parent, 0))
	var creates []byte
	for i := range children {
		creates = append(creates, create(1, childPath(parent, i), mode)...)
	}
	c.send(creates)
	c.frames()
	return c
}

func (s *server) connectMany(n int) (clients []*client) {
	for range n {
		clients = append(clients, s.connect())
	}
	return clients
}

func (s *server) wantMemoryBelow(most int) {
	s.t.Helper()
	if used := int(s.budget.used.Load()); used > most {
		s.t.Fatalf("clients hold %d bytes, want at most %d", used, most)
	}
}

// wantAllFreed closes every connection, and checks that nothing stays charged to the budget.
func (s *server) wantAllFreed() {
	s.t.Helper()
	s.CloseAll()
	if used := s.budget.used.Load(); used != 0 || len(s.budget.line) > 0 {
		s.t.Errorf("with no connection, %d bytes are charged and %d wait in line", used, len(s.budget.line))
	}
}

func TestEveryKindOfReadStopsAfterASlice(t *testing.T) {
	s := newServer(t)
	owner := s.fill("/big", 30_000, wire.Ephemeral)
	var watches []any
	for i := range 30_000 {
		watches = append(watches, childPath("/big", i))
	}
	for name, requests := range map[string][]byte{
		"small reads": bytes.Repeat(get(1, "/big"), 5000),
		"counts":      bytes.Repeat(frame(1, wire.OpGetAllChildrenNumber, "/big"), 5000),
		"pings":       bytes.Repeat(ping(), 5000),
		"auths":       bytes.Repeat(frame(-4, wire.OpAuth, 0, "digest", "a:b"), 5000),
		"a list":      list(1, "/big"),
		"ephemerals":  frame(1, wire.OpGetEphemerals, "/none"),
		"a multiRead": frame(1, wire.OpMultiRead, bytes.Repeat(entry(wire.OpGetData, "/big", false), 5000), multiEnd()),
		"setWatches":  frame(-8, wire.OpSetWatches, int64(1<<40), len(watches), encode(watches...), 0, 0),
	} {
		if fed := owner.feed(requests); !fed.More || fed.Work > 2*s.opts.Limits.Slice {
			t.Errorf("%s: one Feed gave %+v", name, fed)
		}
		owner.send()
		if len(owner.frames()) == 0 || len(owner.input) > 0 {
			t.Errorf("%s: no reply", name)
		}
		owner.wantClosed(false)
	}
	s.wantAllFreed()
}

func TestLongReadShowsOneInstant(t *testing.T) {
	const children = 20_000
	multiRead := frame(7, wire.OpMultiRead, entry(wire.OpGetChildren, "/big", false), entry(wire.OpGetData, childPath("/big", 5), false),
		entry(wire.OpGetData, "/big", false), entry(wire.OpGetData, "/big/new", false), multiEnd())
	for name, read := range map[string][]byte{"list": list(7, "/big"), "ephemerals": frame(7, wire.OpGetEphemerals, "/"), "multiRead": multiRead} {
		s := newServer(t)
		reader, writer := s.fill("/big", children, wire.Ephemeral), s.connect()
		slice := s.opts.Limits.Slice
		s.opts.Limits.Slice = time.Hour
		reader.send(frame(1, wire.OpAddWatch, "/big", 1), read)
		want := reader.frames()[1]

		s.opts.Limits.Slice = slice / 10
		if !reader.feed(read, ping()).More {
			t.Fatalf("%s: it was answered in one slice", name)
		}
		writer.send(create(1, "/big/new", 0), setData(1, "/big", "changed"))
		for i := 0; reader.long != nil; i++ {
			if reader.collect() {
				t.Fatalf("%s: events overtook the reply", name)
			}
			writer.send(remove(childPath("/big", 5*i)), remove(childPath("/big", children-1-i)))
			reader.feed()
		}
		reader.send()
		got := reader.frames()
		if !bytes.Equal(got[0], want) || len(got) < 10 {
			t.Errorf("%s: got %d frames, the first with %d bytes; want events after a reply of %d", name, len(got), len(got[0]), len(want))
		}
		s.wantAllFreed()
	}
}

func TestLongReadBehindAWriteIsLeftToFeed(t *testing.T) {
	s := newServer(t)
	c := s.fill("/big", 20_000, 0)
	if fed := c.feed(create(1, "/big/a", 0), list(2, "/big"), create(3, "/big/b", 0)); !fed.Full || len(c.input) == 0 {
		t.Fatal("a write behind the long read was accepted")
	}
	s.serve(c)
	if got := len(c.frames()); got != 1 {
		t.Fatalf("the commit made %d replies", got)
	}
	c.send()
	r := wire.NewReader(c.frames()[0][16:])
	if names := r.Bufs(); string(names[len(names)-1]) != "a" {
		t.Errorf("the list ends with %q", names[len(names)-1])
	}
}

func TestSessionThatEndsDuringALongReadGetsNothingAfterTheGap(t *testing.T) {
	s := newServer(t)
	c, writer := s.fill("/big", 20_000, 0), s.connect()
	c.feed(get(1, "/big"), list(2, "/big"))
	writer.send(create(1, "/big/a", 0))
	s.CloseSession(c.hello.Session)
	if got := len(c.frames()); got != 1 {
		t.Errorf("it got %d frames", got)
	}
	c.wantClosed(true)
	s.wantAllFreed()
}

func TestPingNeedsNoLockOnTheTree(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	s.treeLock.Lock()
	defer s.treeLock.Unlock()
	c.send(ping())
	c.want("-2@1 0")
}

func TestEventsForManyWatchersAreStoredOnce(t *testing.T) {
	const nodes = 20_000
	s := newServer(t)
	owner, watchers, other := s.fill("/big", nodes, wire.Ephemeral), s.connectMany(100), s.connect()
	for _, c := range watchers {
		c.send(frame(1, wire.OpAddWatch, "/big", 1))
		c.frames()
	}
	// The events of this watch fall between those of the others.
	other.send(frame(1, wire.OpAddWatch, "/big", 0))
	owner.send(frame(2, wire.OpCloseSession))
	const eventSize = 32 + len("/big/") + 16
	s.wantMemoryBelow(6 * nodes * eventSize)
	for _, c := range []*client{watchers[0], watchers[99]} {
		events := c.frames()
		for i, event := range events {
			if !bytes.HasSuffix(event, []byte(childPath("/big", i))) || len(events) != nodes {
				t.Fatalf("event %d of %d is %q", i, len(events), event)
			}
		}
	}
	s.wantAllFreed()
}

func TestFewEventsDoNotHoldTheBlocksOfMany(t *testing.T) {
	s := newServer(t)
	busy, idle := s.fill("/big", 1, 0), s.connect()
	busy.send(frame(1, wire.OpAddWatch, "/", 1))
	idle.send(frame(1, wire.OpAddWatch, "/big", 0))
	idle.feed(bytes.Repeat(get(1, "/big"), 200))
	for range 50 {
		busy.send(bytes.Repeat(setData(1, childPath("/big", 0), ""), 1100), setData(1, "/big", ""))
		busy.frames()
	}
	s.wantMemoryBelow(3 * blockBytes)
	if got := len(idle.frames()); got != 1+200+50 {
		t.Errorf("the idle client got %d frames", got)
	}
	s.wantAllFreed()
}

func TestOnlyTheClientFurthestBehindWithEventsIsClosed(t *testing.T) {
	s := newServer(t)
	s.opts.Limits.Total = 4 << 20
	writer, deaf, slow := s.connect(), s.connect(), s.connect()
	long := "/" + strings.Repeat("x", 100<<10)
	writer.send(create(1, long, 0))
	deaf.send(frame(1, wire.OpAddWatch, long, 0))
	for range 60 {
		writer.send(setData(1, long, ""))
	}
	slow.send(frame(1, wire.OpAddWatch, long, 0))
	writer.send(setData(1, long, ""))
	s.advance(time.Millisecond)
	deaf.wantClosed(true)
	slow.wantClosed(false)
	s.wantExceeded("slow_client")
}

func TestLargeValuesCostSlowReadersLittle(t *testing.T) {
	s := newServer(t)
	writer, slow := s.connect(), s.connectMany(1000)
	value := strings.Repeat("x", 1_000_000)
	writer.send(setData(1, "/", value))
	for _, c := range slow {
		c.feed(bytes.Repeat(get(1, "/"), 100))
	}
	s.wantMemoryBelow(2 << 20)
	writer.send(setData(2, "/", strings.ToUpper(value)))
	s.wantMemoryBelow(4 << 20)
	if r := wire.NewReader(slow[0].frames()[0][16:]); string(r.Buf()) != value || r.Stat().Version != 1 {
		t.Error("a reply shows a write that came after it")
	}
	s.wantAllFreed()
}

func TestReadsBehindAWriteThatMakesThemLarge(t *testing.T) {
	var creates []byte
	for i := range 15_000 {
		creates = append(creates, entry(wire.OpCreate, childPath("", i), "", openACL(), 0)...)
	}
	for name, requests := range map[string][]byte{
		"gets":  slices.Concat(setData(1, "/", strings.Repeat("x", 1_000_000)), bytes.Repeat(get(2, "/"), 100)),
		"lists": slices.Concat(frame(1, wire.OpMulti, creates, multiEnd()), bytes.Repeat(list(2, "/"), 100)),
	} {
		s := newServer(t)
		c := s.connect()
		for fed := c.feed(requests); len(c.input) > 0 && !fed.Full; {
			fed = c.feed()
		}
		s.serve(c)
		s.wantMemoryBelow(2 * connBudget)
		c.send()
		if got := len(c.frames()); got != 101 {
			t.Errorf("%s: %d replies", name, got)
		}
	}
}

// hoard has each client send the request again and again, and read nothing.
func hoard(clients []*client, request []byte) {
	for _, c := range clients {
		for fed := c.feed(bytes.Repeat(request, 1000)); fed.More; {
			fed = c.feed()
		}
		c.Take(c.server.now)
	}
}

func TestClientsThatNeverReadLeaveRoomForSmallerRequests(t *testing.T) {
	for name, request := range map[string][]byte{"small replies": get(1, "/small"), "lists": list(1, "/big")} {
		s := newServer(t)
		quiet := s.fill("/big", 40_000, 0)
		quiet.send(create(1, "/small", 0), setData(1, "/small", strings.Repeat("x", 7000)), setData(1, "/", strings.Repeat("x", 20_000)))
		quiet.frames()
		hoard(s.connectMany(300), request)
		s.wantMemoryBelow(s.opts.Limits.Total)
		quiet.send(get(1, "/"), setData(2, "/", strings.Repeat("y", 100_000)), ping())
		if got := len(quiet.frames()); got != 3 {
			t.Errorf("%s: the quiet client got %d replies", name, got)
		}
		s.wantAllFreed()
	}
}

func TestRequestsWaitForMemoryInOrder(t *testing.T) {
	s := newServer(t)
	s.fill("/big", 20_000, 0)
	s.opts.Limits.Total = 256 << 10
	clients := s.connectMany(4)
	for _, c := range clients {
		for fed := c.feed(list(1, "/big"), list(2, "/big")); fed.More; {
			fed = c.feed()
		}
	}
	// Each list exceeds the whole budget, so only one at a time is let through.
	for turn := range 2 * len(clients) {
		c := clients[turn%len(clients)]
		for _, other := range slices.Backward(clients) {
			for other.feed().More {
				continue
			}
		}
		s.wantMemoryBelow(600 << 10)
		next := clients[(turn+1)%len(clients)]
		resumes := next.socket.resumes
		if got := len(c.frames()); got != 1 {
			t.Fatalf("turn %d: %d replies", turn, got)
		}
		if next.socket.resumes == resumes && turn < 2*len(clients)-1 {
			t.Fatalf("turn %d: the next in line is not told", turn)
		}
	}
	s.wantAllFreed()
}

func TestOnlyAStalledReaderIsClosedAndOnlyIfOthersWait(t *testing.T) {
	s := newServer(t)
	s.fill("/big", 20_000, 0)
	s.opts.Limits.Total = 1600 << 10
	holders, waiter := s.connectMany(2), s.connect()
	stalled, slow := holders[0], holders[1]
	hoard(holders, list(1, "/big"))
	s.advance(2 * stallLimit)
	stalled.wantClosed(false)
	hoard([]*client{s.connect(), waiter}, list(1, "/big"))
	slow.Progress(s.now)
	s.advance(time.Second)
	stalled.wantClosed(true)
	slow.wantClosed(false)
	waiter.wantClosed(false)
	s.wantExceeded("slow_client")
}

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
	for len(s.proposed) > 0 || len(s.turns.waiting) > 0 {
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
