package conn

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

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

func TestCopiesOfPinnedValuesCloseNoWatcher(t *testing.T) {
	s := newServer(t)
	writer, deaf, watcher := s.connect(), s.connect(), s.connect()
	value := strings.Repeat("x", 900_000)
	writer.send(setData(1, "/", value), setData(1, "/zookeeper", value))
	watcher.send(frame(1, wire.OpAddWatch, "/", 1))
	writer.send(bytes.Repeat(setData(1, "/zookeeper/quota", ""), 1000))
	deaf.feed(get(1, "/"), get(2, "/zookeeper"))
	deaf.feed()
	writer.send(setData(1, "/", ""), setData(1, "/zookeeper", ""))
	s.opts.Limits.Total = 1 << 20
	s.advance(time.Millisecond)
	if watcher.wantClosed(false); s.budget.free() > -s.opts.Limits.Total/4 {
		t.Errorf("the copies leave %d bytes free", s.budget.free())
	}
}
