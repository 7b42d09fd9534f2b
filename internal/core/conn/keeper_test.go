package conn

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func newKeeperServer(t *testing.T) *server {
	s := newServer(t)
	s.opts.Discovery = tree.New(tree.Options{})
	t.Cleanup(s.opts.Discovery.Close)
	s.preparer = prepare.New(s.tree, prepare.Options{Policy: s.opts.Policy, Digests: true, MaxTxn: 2 * maxFrame, Keeper: true})
	s.SetLeaderServesKeeper(true)
	return s
}

func listWithData(path string, watch bool) []byte {
	return (&wire.Read{Op: wire.OpListWithData, Path: []byte(path), Watch: watch, WithStat: true, WithData: true}).Append(nil)
}

func TestKeepersLongListsShowOneInstant(t *testing.T) {
	const children = 5000
	for name, read := range map[string][]byte{
		"filtered":  frame(7, wire.OpFilteredList, "/big", false, []byte{byte(wire.EphemeralChildren)}),
		"stats":     frame(7, wire.OpListWithData, "/big", false, []byte{0}, true, false),
		"data":      frame(7, wire.OpListWithData, listWithData("/big", false)),
		"recursive": frame(7, wire.OpListRecursive, "/", -1),
		"multiRead": frame(7, wire.OpMultiRead, entry(wire.OpListRecursive, "/big", -1), entry(wire.OpListWithData, listWithData("/big", false)), multiEnd()),
	} {
		s := newKeeperServer(t)
		reader, writer := s.fill("/big", children, wire.Ephemeral), s.connect()
		slice := s.opts.Limits.Slice
		s.opts.Limits.Slice = time.Hour
		reader.send(read)
		want := reader.frames()[0]

		s.opts.Limits.Slice = slice / 10
		// Estimating the reply may take a slice of its own.
		for input := read; reader.long == nil; input = nil {
			if fed := reader.feed(input); !fed.More || fed.Work > 3*s.opts.Limits.Slice {
				t.Fatalf("%s: one Feed gave %+v", name, fed)
			}
		}
		for i := 0; reader.long != nil; i++ {
			writer.send(setData(1, childPath("/big", children-1-i), "changed"), create(1, childPath("/big", children+i), 0),
				frame(1, wire.OpSetACL, childPath("/big", children-100-i), []byte(wire.WorldACL(wire.PermDelete)), -1))
			if i == 5 {
				writer.send(frame(1, wire.OpRemoveRecursive, "/big", -1))
			}
			reader.feed()
		}
		if got := reader.frames(); len(got) != 1 || !bytes.Equal(got[0], want) || len(want) < 20*children || s.tree.Lookup([]byte("/big")) != 0 {
			t.Errorf("%s: the reply differs from the one of %d bytes, or /big outlasted it", name, len(want))
		}
		s.wantAllFreed()
	}
}

func TestWatchOfALongReadMissesNoChange(t *testing.T) {
	for name, test := range map[string]struct {
		op     wire.Op
		path   string
		writes []byte
		event  wire.EventType
	}{
		"changed":             {wire.OpGetData, "/n", setData(1, "/n", "x"), wire.NodeDataChanged},
		"deleted":             {wire.OpExists, "/n", remove("/n"), wire.NodeDeleted},
		"replaced":            {wire.OpGetChildren, "/n", slices.Concat(remove("/n"), create(1, "/n", 0)), wire.NodeDeleted},
		"has a child":         {wire.OpGetChildren2, "/n", create(1, "/n/a", 0), wire.NodeChildrenChanged},
		"had a child":         {wire.OpGetChildren, "/n", slices.Concat(create(1, "/n/a", 0), remove("/n/a")), wire.NodeChildrenChanged},
		"created":             {wire.OpExists, "/m", create(1, "/m", 0), wire.NodeCreated},
		"created and deleted": {wire.OpExists, "/m", slices.Concat(create(1, "/m", 0), remove("/m")), wire.NodeCreated},
	} {
		for _, during := range []bool{true, false} {
			s := newKeeperServer(t)
			reader, writer := s.fill("/big", 100, 0), s.connect()
			writer.send(create(1, "/n", 0))
			s.opts.Limits.Slice = 1000
			if !reader.feed(frame(7, wire.OpMultiRead, entry(wire.OpGetChildren, "/big", false), entry(test.op, test.path, true), multiEnd())).More {
				t.Fatal("it was answered in one slice")
			}
			if !during {
				reader.send()
			}
			writer.send(test.writes)
			reader.send()
			if got := reader.frames(); len(got) != 2 || !bytes.Equal(got[1][16:], encode(int(test.event), 3, test.path)) {
				t.Errorf("%s, during the read: %v: the reply is followed by %x", name, during, got[1:])
			}
			s.wantAllFreed()
		}
	}
}

func TestTooManyWatchesEndAMultiRead(t *testing.T) {
	for _, slice := range []time.Duration{5000, time.Hour} {
		s := newKeeperServer(t)
		c := s.fill("/big", 200, 0)
		var entries []byte
		for i := range 200 {
			entries = append(entries, entry(wire.OpGetData, childPath("/big", i), true)...)
		}
		s.opts.Limits.Slice, s.opts.Limits.Watches = slice, 1000
		c.send(frame(7, wire.OpMultiRead, entries, multiEnd()))
		c.wantClosed(true)
		c.want()
		s.wantAllFreed()
	}
}

func TestWatchesLimitEndsALongListAtItsLastStep(t *testing.T) {
	s := newKeeperServer(t)
	c := s.fill("/big", 200, 0)
	s.opts.Limits.Slice, s.opts.Limits.Watches = 5000, 1
	c.send(frame(7, wire.OpFilteredList, "/big", true, []byte{byte(wire.EphemeralChildren)}))
	c.wantClosed(true)
	s.wantAllFreed()
}

func TestKeepersListHasASizeLimit(t *testing.T) {
	s := newKeeperServer(t)
	c := s.fill("/big", 68, 0)
	s.clock.Now += time.Minute // Large writes would otherwise pause for the small ones that came before.
	for i := range 68 {
		c.send(setData(1, childPath("/big", i), string(make([]byte, 1_000_000))))
	}
	c.frames()
	c.send(frame(7, wire.OpListWithData, listWithData("/big", false)), frame(8, wire.OpMultiRead, entry(wire.OpListWithData, listWithData("/big", false)), multiEnd()))
	if got := c.want("7@138 -8", "8@138 0"); len(got[0]) > 0 || !bytes.Equal(got[1], encode(int(wire.OpListWithData), false, -8, multiEnd())) {
		t.Errorf("the bodies are %x", got)
	}
	s.wantAllFreed()
}

func TestKeepersWritesNeverGoToALeaderWithoutThem(t *testing.T) {
	s := newKeeperServer(t)
	speaker, other := s.connect(), s.connect()
	speaker.feed(frame(1, wire.OpTryRemove, "/a", -1))
	s.SetLeaderServesKeeper(false)
	speaker.wantClosed(true)
	other.feed(frame(1, wire.OpTryRemove, "/a", -1), frame(2, wire.OpMulti, entry(wire.OpCheckNotExists, "/a", -1), multiEnd()), frame(3, wire.OpCheck, "/", -1))
	other.want("1@-1 -6", "2@-1 -6", "3@-1 -6")
	other.wantClosed(false)
	if sent := append(speaker.unsent(false), other.unsent(false)...); len(sent) > 0 {
		t.Errorf("the leader gets %+v", sent)
	}
}

func TestReadOnlyServerThatNeverHadALeaderRefusesKeepersWritesAsReadOnly(t *testing.T) {
	s := newKeeperServer(t)
	s.SetLeaderServesKeeper(false)
	c := s.dial()
	c.feed(hello())
	c.Hello(time.Second, sessionTimeout)
	c.JoinLocal(1, make([]byte, 16), true, 0)
	c.frames()
	c.send(frame(1, wire.OpTryRemove, "/a", -1))
	c.want("1@0 -119")
}

func TestShortRecursiveListOfALargeTreeIsCheap(t *testing.T) {
	s := newKeeperServer(t)
	c := s.fill("/big", 20_000, 0)
	read := wire.Read{Op: wire.OpListRecursive, Path: []byte("/big"), Limit: 10}
	expected := c.estimate(&request{op: read.Op, body: read.Append(nil)})
	if least := 10 * len(childPath("/big", 0)); expected.reply < least || expected.reply > 4<<10 || expected.work > s.opts.Limits.Slice {
		t.Errorf("a list of ten paths is expected to take %d bytes and %v", expected.reply, expected.work)
	}
}
