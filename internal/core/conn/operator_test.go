package conn

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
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

func TestAWaitingClientKeepsItsSessionForAsLongAsItPings(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	s.SetLimits([]limit.Rule{{Kind: limit.Address, Target: c.Addr().Addr().String(), Requests: 0.01}})
	c.feed(reads(100, "/")...)
	touched := func() (was bool) {
		s.Touched(func(int64, int32) { was = true })
		return was
	}
	for range 12 {
		touched()
		c.feed(ping()[:5])
		c.feed(ping()[5:], reads(1, "/")[0])
		if _, pings := s.run(sessionTimeout/3, c); pings[0] != 1 || !touched() || c.socket.closed {
			t.Fatalf("at %v: %d replies to one ping, closed %v", s.now, pings[0], c.socket.closed)
		}
	}
	if _, pings := s.run(2*sessionTimeout, c); pings[0] != 0 || touched() || !c.socket.closed {
		t.Errorf("a silent client got %d pings, and closed is %v", pings[0], c.socket.closed)
	}
}

func TestAClientWhosePingsAreOutOfReachKeepsItsSession(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	s.SetLimits([]limit.Rule{{Kind: limit.Subtree, Target: "/", Requests: 0.01}})
	c.feed(reads(maxReadAhead/10, "/")...)
	for range 9 {
		if _, pings := s.run(sessionTimeout/3, c); pings[0] == 0 || c.socket.closed {
			t.Fatalf("at %v: %d pings, closed %v", s.now, pings[0], c.socket.closed)
		}
	}
}

func TestReadingAheadLosesAndReordersNothing(t *testing.T) {
	for seed := range uint64(50) {
		rng, s := rand.New(rand.NewPCG(seed, 0)), newServer(t)
		c := s.connect()
		s.SetLimits([]limit.Rule{{Kind: limit.Subtree, Target: "/", Requests: 500}})
		var input []byte
		var sent, pings, answered, ponged int32
		for range 400 {
			if rng.IntN(3) == 0 {
				input, pings = append(input, ping()...), pings+1
				continue
			}
			sent++
			input = append(input, frame(sent, wire.OpExists, "/"+strings.Repeat("a", 1<<rng.IntN(17)), false)...)
		}
		for ; s.now < time.Minute && (answered < sent || ponged < pings); s.now += time.Duration(rng.IntN(1000)) * time.Microsecond {
			n := min(len(input), 1<<rng.IntN(17)-1)
			c.feed(input[:n])
			input = input[n:]
			for _, f := range c.frames() {
				if xid := int32(binary.BigEndian.Uint32(f)); xid == wire.XidPing {
					ponged++
				} else if answered++; xid != answered {
					t.Fatalf("seed %d: reply %d is to request %d", seed, answered, xid)
				}
			}
		}
		if answered != sent || ponged != pings {
			t.Fatalf("seed %d: %d of %d requests and %d of %d pings were answered", seed, answered, sent, ponged, pings)
		}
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
	other := s.connect()
	other.feed(reads(1, "/jobs")...)
	early, _ := s.run(4500*time.Millisecond, c, other)
	if late, _ := s.run(time.Second, c); early[0] != 1 || late[0] != 1 {
		t.Errorf("%d replies in the first 4.5 s, and %d in the next second", early[0], late[0])
	}
	if early[1] != 1 {
		t.Error("another client waits for all that the multis cost")
	}
}

func TestABanEndsTheSessionThatLogsIn(t *testing.T) {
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
	if _, alive := s.tree.Session(fresh.Session()); alive || len(fresh.frames()) > 0 {
		t.Error("the banned user has kept its session, or got a reply")
	}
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
