package conn

import (
	"bytes"
	"fmt"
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
	if used := s.budget.size(); used > most {
		s.t.Fatalf("clients hold %d bytes, want at most %d", used, most)
	}
}

// wantAllFreed closes every connection, and checks that nothing stays charged to the budget.
func (s *server) wantAllFreed() {
	s.t.Helper()
	s.CloseAll()
	if used := s.budget.size(); used != 0 || len(s.budget.line) > 0 {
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

func TestListsAreEstimatedByAllTheirNames(t *testing.T) {
	s := newServer(t)
	c, long := s.connect(), strings.Repeat("x", 40<<10)
	c.send(create(1, "/longFirst", 0), create(1, "/longFirst/"+long, 0), create(1, "/shortFirst", 0), create(1, "/shortFirst/a", 0))
	for i := range 2000 {
		c.send(create(1, childPath("/longFirst", i), 0))
	}
	for i := range 100 {
		c.send(create(1, childPath("/shortFirst", i)+long, 0))
	}
	c.frames()
	if fed := c.feed(frame(1, wire.OpMultiRead, entry(wire.OpGetChildren, "/longFirst", false), multiEnd())); fed.More || len(c.frames()) != 1 {
		t.Errorf("a short list gave %+v", fed)
	}
	if fed := c.feed(list(1, "/shortFirst")); !fed.More || fed.Work > 2*s.opts.Limits.Slice {
		t.Errorf("a long list gave %+v", fed)
	}
}
