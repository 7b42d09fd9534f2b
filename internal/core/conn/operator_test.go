package conn

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/core/usage"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func login(user string) []byte { return frame(-4, wire.OpAuth, 0, "digest", user+":password") }

func reads(n int, path string) [][]byte {
	return slices.Repeat([][]byte{frame(1, wire.OpExists, path, false)}, n)
}

// run moves the clock in ticks, and returns how many replies each client got, and how many pings.
func (s *server) run(length time.Duration, clients ...*client) (replies, pings []int) {
	replies, pings = make([]int, len(clients)), make([]int, len(clients))
	for end := s.now + length; s.now < end; s.now += 20 * time.Millisecond {
		s.Sweep(s.now)
		for i, c := range clients {
			c.feed()
			for _, f := range c.frames() {
				if int32(binary.BigEndian.Uint32(f)) == wire.XidPing {
					pings[i]++
				} else {
					replies[i]++
				}
			}
		}
	}
	return replies, pings
}

func TestClientsShareTheRateOfTheirRuleAndOthersAreNotSlowed(t *testing.T) {
	for _, rule := range []limit.Rule{
		{Kind: limit.User, Target: "batch", Requests: 20},
		{Kind: limit.Subtree, Target: "/jobs", Requests: 20},
		{Kind: limit.Subtree, Target: "/jobs", Bytes: 20 * 40},
	} {
		s := newServer(t)
		s.SetLimits([]limit.Rule{rule})
		a, b, free := s.connect(), s.connect(), s.connect()
		a.feed(append([][]byte{login("batch")}, reads(1000, "/jobs/a")...)...)
		b.feed(append([][]byte{login("batch")}, reads(1000, "/jobs/b")...)...)
		free.feed(append([][]byte{login("batchy")}, reads(1000, "/jobsy")...)...)
		got, _ := s.run(10*time.Second, a, b, free)
		if min(got[0], got[1]) < 95 || max(got[0], got[1]) > 110 || got[2] != 1001 {
			t.Errorf("%v: %v replies in 10 s", rule, got)
		}
		s.SetLimits(nil)
		if rest, _ := s.run(time.Second, a); got[0]+rest[0] != 1001 {
			t.Errorf("%v: only %d replies after it was lifted", rule, got[0]+rest[0])
		}
	}
}

func TestAClientThatWaitsLongerThanItsTimeoutKeepsItsSession(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	s.SetLimits([]limit.Rule{{Kind: limit.Address, Target: c.Addr().Addr().String(), Requests: 0.01}})
	c.feed(reads(2, "/")...)
	for range 9 {
		s.Touched(func(int64, int32) {})
		_, pings := s.run(sessionTimeout/3, c)
		touched := false
		s.Touched(func(int64, int32) { touched = true })
		if pings[0] == 0 || !touched || c.socket.closed {
			t.Fatalf("at %v: %d pings, touched %v, closed %v", s.now, pings[0], touched, c.socket.closed)
		}
	}
	if replies, _ := s.run(11*time.Second, c); replies[0] != 1 {
		t.Errorf("%d replies once the wait was over", replies[0])
	}
}

func TestReconnectingClientsDoNotUseUpTheRate(t *testing.T) {
	s := newServer(t)
	s.SetLimits([]limit.Rule{{Kind: limit.Subtree, Target: "/", Requests: 1}})
	for range 100 {
		c := s.connect()
		c.feed(reads(2, "/")...)
		s.Remove(c.Conn)
	}
	c := s.connect()
	c.feed(reads(1, "/")...)
	if replies, _ := s.run(2*time.Second, c); replies[0] != 1 {
		t.Error("the request waits behind those of closed connections")
	}
}

func TestEachEntryOfAMultiCountsAgainstALimit(t *testing.T) {
	s := newServer(t)
	s.SetLimits([]limit.Rule{{Kind: limit.Subtree, Target: "/jobs", Requests: 10}})
	c := s.connect()
	entries := slices.Concat(entry(wire.OpGetData, "/other", false), slices.Repeat(entry(wire.OpGetData, "/jobs/a", false), 50), multiEnd())
	c.feed(frame(1, wire.OpMultiRead, entries), frame(2, wire.OpMultiRead, entries))
	early, _ := s.run(4*time.Second, c)
	if late, _ := s.run(2*time.Second, c); early[0] != 1 || late[0] != 1 {
		t.Errorf("%d replies in the first 4 s, and %d in the next 2 s", early[0], late[0])
	}
}

func TestABanClosesTheConnectionThatLogsIn(t *testing.T) {
	s := newServer(t)
	present, other := s.connect(), s.connect()
	present.send(login("eve"))
	s.SetLimits([]limit.Rule{{Kind: limit.User, Target: "eve", Ban: true}})
	fresh := s.connect()
	for _, c := range []*client{present, fresh} {
		c.send(login("eve"))
	}
	other.send(login("bob"))
	present.wantClosed(false)
	other.wantClosed(false)
	fresh.wantClosed(true)
}

func TestUsageIsCountedOnlyWhileATallyRuns(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.send(login("bob"), create(1, "/app", wire.Persistent), create(2, "/app/a", wire.Persistent))
	byUser, byPath := &usage.Tally{By: usage.ByUser}, &usage.Tally{By: usage.ByPath}
	s.BeginTally(byUser)
	s.BeginTally(byPath)
	c.send(setData(3, "/app/a", strings.Repeat("x", 1000)), frame(4, wire.OpGetData, "/app/a", true), ping(),
		frame(5, wire.OpMulti, entry(wire.OpCheck, "/app/a", -1), entry(wire.OpCheck, "/app/ab", -1), multiEnd()))
	s.EndTally(byUser)
	s.EndTally(byPath)
	c.send(reads(5, "/app/a")...)
	var got []string
	for _, tally := range []*usage.Tally{byUser, byPath} {
		s.CountWatches(tally, s.Conns())
		for _, r := range tally.Rows() {
			got = append(got, fmt.Sprint(r.Name, " ", r.Requests, r.Writes, r.BytesIn/1000, r.BytesOut/1000, r.Watches))
		}
	}
	if want := []string{"bob 3 2 1 1 1", "/app/a 2 1 1 1 1", "/app 1 1 0 0 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShedAnswersWhatItHasReadAndTakesIdleClientsFirst(t *testing.T) {
	s := newServer(t)
	busy, idle := s.connect(), s.connect()
	busy.feed(create(1, "/a", wire.Persistent))
	s.Shed(1)
	idle.wantClosed(true)
	s.Shed(0)
	busy.wantClosed(false)
	s.serve(busy)
	s.Shed(0)
	if replies := busy.frames(); len(replies) != 1 {
		t.Errorf("%d replies before the close", len(replies))
	}
	busy.wantClosed(true)
}
