package conn

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func (s *server) wantExceeded(limit string) {
	s.t.Helper()
	if len(s.exceeded) != 1 || !strings.Contains(s.exceeded[0], limit) {
		s.t.Errorf("the limits exceeded are %q, want one with %q", s.exceeded, limit)
	}
	s.exceeded = nil
}

func (s *server) advance(d time.Duration) {
	s.now += d
	s.clock.Set(s.now, 0)
	s.Sweep(s.now)
	s.Flush()
}

func TestFrameLimitIsInclusive(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.send(frame(wire.XidPing, wire.OpPing, make([]byte, maxFrame-8)))
	c.want("-2@1 0")
	for _, length := range []int{maxFrame + 1, -1} {
		c := s.connect()
		c.send(encode(length, 1, int(wire.OpSetData)))
		c.wantClosed(true)
		s.wantExceeded("too_large: a frame of")
	}
	s.dial().send([]byte("GET / HTTP/1.1\r\n"))
	s.wantExceeded("handshake: a frame of")
}

func TestOversizedLengthWithNoOpcodeIsRefusedSoon(t *testing.T) {
	s := newServer(t)
	oversized, slow := s.connect(), s.connect()
	oversized.send(encode(maxFrame + 1))
	slow.send(encode(maxFrame))
	s.Stalled(s.now + 2*opcodeLimit)
	s.advance(2 * opcodeLimit)
	oversized.wantClosed(false)
	s.advance(2 * opcodeLimit)
	oversized.wantClosed(true)
	s.wantExceeded("too_large: a frame of")
	slow.wantClosed(false)
}

func TestDrippedHandshakeGetsNoMoreTime(t *testing.T) {
	s := newServer(t)
	c := s.dial()
	s.advance(helloTimeout)
	c.send(hello()[:9])
	c.wantClosed(false)
	s.advance(time.Second)
	c.wantClosed(true)
	s.wantExceeded("handshake: no handshake")
}

func TestServerWithoutALeaseFallsSilent(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	s.EndLease(s.now)
	c.send(ping())
	c.want()

	wakes := c.socket.wakes
	s.Lease(s.now+time.Second, s.now)
	s.Flush()
	if c.socket.wakes == wakes {
		t.Error("a new lease does not wake the connection")
	}
	c.want("-2@1 0")
	s.advance(time.Second + sessionTimeout/3)
	c.wantClosed(false)
	s.advance(time.Millisecond)
	c.wantClosed(true)
}

// A goroutine can be suspended anywhere in Feed, so memory must be charged before it is
// allocated. The malformed frame lets the test look at the budget in the middle of a Feed.
func TestBudgetIsChargedBeforeFeedReturns(t *testing.T) {
	const size = 100 << 10
	write := setData(1, "/", strings.Repeat("x", size))
	for name, request := range map[string][]byte{
		"a write":     write,
		"a multiRead": frame(1, wire.OpMultiRead, entry(wire.OpGetData, "/", false), multiEnd()),
	} {
		s := newServer(t)
		c := s.connect()
		c.send(write)
		c.want("1@2 0")
		var used int64
		s.opts.Refused = func(netip.AddrPort, refusal.Reason, string) { used = s.budget.used.Load() }
		c.feed(slices.Concat(request, encode(-1)))
		if used < size {
			t.Errorf("%s of %d bytes was charged %d", name, size, used)
		}
		if left := s.budget.used.Load(); left != 0 {
			t.Errorf("%s: a closed connection is charged %d bytes", name, left)
		}
	}
}

func TestMultiReadIsBoundedByItsTrueSize(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.send(create(1, "/"+strings.Repeat("x", 512<<10), 0))
	c.frames()
	c.send(frame(2, wire.OpMultiRead, bytes.Repeat(entry(wire.OpGetChildren, "/", false), 140), multiEnd()))
	c.want()
	c.wantClosed(true)
	s.wantExceeded("too_large: a multiRead")
}

func TestIdentitiesAreBounded(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	for i := range 100 {
		c.send(frame(-4, wire.OpAuth, 0, "digest", fmt.Sprintf("%01000d:p", i)))
	}
	c.wantClosed(true)
	s.wantExceeded("identities")
}

func TestPoolDoesNotGrowWhileTheBudgetIsSpent(t *testing.T) {
	h := NewHub(Options{Pool: true, Limits: DefaultLimits()}, nil)
	h.budget.used.Store(int64(h.opts.Limits.Total))
	for range 10 {
		h.budget.recycle(make([]byte, 100))
	}
	if h.budget.pool.Get() != nil {
		t.Error("the pool kept a buffer that nothing would take")
	}
}

func (s *server) heardFrom() (sessions []int64) {
	s.Touched(func(session int64, _ int32) { sessions = append(sessions, session) })
	return sessions
}

// The server is not reading this client's pings. But the client gets replies all the time,
// so it has no reason to doubt its session, and the session must not expire.
func TestClientThatIsNotReadLivesWhileItReads(t *testing.T) {
	s := newServer(t)
	c := s.connect()
	c.out.tail = make([]byte, connBudget)
	s.heardFrom()
	if !c.feed(wire.EndFrame(wire.BeginRequest(nil, wire.XidPing, wire.OpPing))).Full {
		t.Fatal("its ping was read")
	}
	c.collect()
	if len(s.heardFrom()) != 1 {
		t.Error("taking output did not renew its session")
	}
}

func TestOnlyASessionsOwnConnectionRenewsIt(t *testing.T) {
	s := newServer(t)
	s.connect()
	s.heardFrom()
	whole := (&wire.Hello{Session: s.session, Timeout: 1 << 30, Password: make([]byte, 16)}).AppendClient(nil)
	b, mark := wire.BeginFrame(nil)
	s.dial().feed(wire.EndFrame(append(b, whole[4:len(whole)-8]...), mark))
	s.Rewind()
	s.CloseSession(s.session)
	if heard := s.heardFrom(); len(heard) > 0 {
		t.Errorf("heard from %x", heard)
	}
}
