package prepare

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func codes(x *txn.Txn) (list []wire.Code) {
	for _, c := range x.Changes {
		list = append(list, c.Code)
	}
	return list
}

func TestFirstFailingCheckDecides(t *testing.T) {
	withTTL := func(w wire.Write, op wire.Op, ttl int64) wire.Write {
		w.Op, w.TTL = op, ttl
		return w
	}
	cases := []struct {
		w    wire.Write
		want wire.Code
	}{
		{create("/missing/a", 7), wire.BadArguments},
		{withTTL(create("/missing/a", wire.TTL), wire.OpCreateTTL, 0), wire.BadArguments},
		{withTTL(create("/missing/a", wire.TTL), wire.OpCreateTTL, 1<<40), wire.BadArguments},
		{withTTL(create("/missing/a", wire.TTL), wire.OpCreate, 5), wire.BadArguments},
		{withTTL(create("/missing/a", wire.Persistent), wire.OpCreateTTL, 5), wire.BadArguments},
		{withACL(create("a", 0), wire.NewACL()), wire.BadArguments},
		{create("/missing/\x00", 0), wire.BadArguments},
		{withACL(create("/missing/a", 0), wire.NewACL()), wire.InvalidACL},
		{create("/missing/.", 0), wire.NoNode},
		{create("/dir//a", 0), wire.NoNode},
		{create("/locked/.", 0), wire.NoAuth},
		{create("/dir/", 0), wire.BadArguments},
		{create("/", 0), wire.NodeExists},
		{create("/dir/eph", 0), wire.NodeExists},
		{create("/dir/eph/a", 0), wire.NoChildrenForEphemerals},

		{wire.Write{Op: wire.OpDelete}, wire.MarshallingError},
		{change(wire.OpDelete, "/zookeeper/quota", -1), wire.BadArguments},
		{change(wire.OpDelete, "/locked/missing", -1), wire.NoAuth},
		{change(wire.OpDelete, "/dir/", 5), wire.NoNode},
		{change(wire.OpDelete, "/dir", 0), wire.BadVersion},
		{change(wire.OpDelete, "/dir", 1), wire.NotEmpty},

		{wire.Write{Op: wire.OpSetData}, wire.BadArguments},
		{change(wire.OpSetData, "/missing/", 5), wire.BadArguments},
		{change(wire.OpSetData, "/missing", 5), wire.NoNode},
		{change(wire.OpSetData, "/locked", 5), wire.NoAuth},
		{change(wire.OpSetData, "/zookeeper/config", -1), wire.NoAuth},
		{change(wire.OpSetData, "/dir", 0), wire.BadVersion},

		{withACL(change(wire.OpSetACL, "/missing", 5), wire.NewACL()), wire.InvalidACL},
		{change(wire.OpSetACL, "/locked", 5), wire.NoAuth},
		{change(wire.OpSetACL, "/dir", 1), wire.BadVersion},
	}
	l := newLeader(t)
	l.must(create("/dir", 0), change(wire.OpSetData, "/dir", 0), create("/dir/eph", wire.Ephemeral),
		create("/locked", 0), withACL(change(wire.OpSetACL, "/locked", 0), wire.WorldACL(wire.PermRead)))
	for _, state := range []string{"pending", "committed"} {
		for _, tc := range cases {
			if got := l.do(tc.w).Code; got != tc.want {
				t.Errorf("%s: op %d on %q gets %d, want %d", state, tc.w.Op, tc.w.Path, got, tc.want)
			}
		}
		l.commit(0)
	}
	l.opts.ExtendedTypes = false
	if got := l.do(create("/missing/a", wire.TTL)).Code; got != wire.Unimplemented {
		t.Errorf("a TTL node gets %d without extended types", got)
	}
}

func TestCreateTTLOfAnotherModeIsAPlainCreateInAMulti(t *testing.T) {
	l := newLeader(t)
	l.must(create("/dir", 0))
	w := create("/dir/a", wire.Persistent)
	w.Op, w.TTL = wire.OpCreateTTL, 5
	if c := l.request(1, wire.OpMulti, multi(w), wire.OK).Changes[0]; c.Type != wire.OpCreate || c.TTL != 0 {
		t.Errorf("got %+v, want a plain create", c)
	}
}

func TestDeadSessionChangesNothing(t *testing.T) {
	l, w := newLeader(t), create("/a", 0)
	for _, state := range []wire.Code{wire.SessionExpired, wire.SessionMoved} {
		for op, body := range map[wire.Op][]byte{w.Op: w.Append(nil), wire.OpMulti: multi(w)} {
			if got := codes(l.request(1, op, body, state)); !slices.Equal(got, []wire.Code{state}) {
				t.Errorf("op %d gets %v, want %d", op, got, state)
			}
		}
	}
	l.must(w)
}

func TestSequenceCountsOnlyCreatesThatHappened(t *testing.T) {
	l, next := newLeader(t), create("/q/", wire.Sequential)
	l.must(create("/q", 0), next, change(wire.OpDelete, "/q/0000000000", 0))
	x := l.request(1, wire.OpMulti, multi(next, change(wire.OpCheck, "/q/0000000001", 0), change(wire.OpCheck, "/q", 9), next), wire.OK)
	if want := []wire.Code{wire.OK, wire.OK, wire.BadVersion, wire.RuntimeInconsistency}; !slices.Equal(codes(x), want) {
		t.Errorf("the multi gets %v, want %v", codes(x), want)
	}
	if got := l.do(next).Path; string(got) != "/q/0000000001" {
		t.Errorf("the next node is %s", got)
	}
	l.commit(0)
}

func TestCloseTakesPendingEphemeralsAlong(t *testing.T) {
	l := newLeader(t)
	l.must(create("/d", 0), create("/d/old", wire.Ephemeral), create("/replaced", wire.Ephemeral))
	l.commit(0)
	l.must(create("/d/new", wire.Ephemeral), change(wire.OpDelete, "/replaced", -1), create("/replaced", 0))
	if got := fmt.Sprintf("%s", l.request(1, wire.OpCloseSession, nil, wire.OK).Changes[0].Paths); got != "[/d/new /d/old]" {
		t.Errorf("the close lists %s", got)
	}
	w := change(wire.OpDelete, "/d", -1)
	if x := l.request(2, w.Op, w.Append(nil), wire.OK); x.Failed() {
		t.Errorf("deleting their parent gets %v", codes(x))
	}
	l.commit(0)
}

func TestNoTxnIsTooLongForApache(t *testing.T) {
	l, big := newLeader(t), create("/big", 0)
	big.Data = make([]byte, l.opts.MaxTxn)
	if got := l.do(big).Code; got != wire.BadArguments {
		t.Errorf("an oversized create gets %d", got)
	}
	l.must(create("/big", 0))
	for range 500 {
		l.must(create("/big/", wire.EphemeralSequential))
	}
	if x := l.request(1, wire.OpCloseSession, nil, wire.OK); x.Failed() || len(x.Append(nil)) > l.opts.MaxTxn {
		t.Errorf("the close gets %v and takes %d bytes", codes(x), len(x.Append(nil)))
	}
	l.commit(0)
	if left := l.tree.Stats().Ephemerals; left != 0 {
		t.Errorf("%d ephemerals are left", left)
	}
}

func TestMultiThatGrowsTooLongIsRefusedBeforeItIsBuilt(t *testing.T) {
	l := newLeader(t)
	l.opts.Policy.Optional.SASL = true
	l.ids = []wire.Identity{{Scheme: "sasl", ID: strings.Repeat("u", 60<<10)}}
	w := withACL(create("/", wire.Sequential), wire.NewACL(wire.ACLEntry{Perms: wire.PermAll, Scheme: []byte("auth")}))
	body := multi(slices.Repeat([]wire.Write{w}, 200)...)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	x := l.request(1, wire.OpMulti, body, wire.OK)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; !slices.Equal(codes(x), []wire.Code{wire.BadArguments}) || spent > 4<<20 {
		t.Errorf("a request of %d bytes got %v, and took %d bytes", len(body), codes(x), spent)
	}
	l.must(create("/0000000000", 0))
	l.commit(0)
}

func TestAbandoned(t *testing.T) {
	l := newLeader(t)
	l.must(create("/unused", wire.Container), create("/ttl", wire.TTL), create("/parent", wire.TTL), create("/parent/a", 0))
	for _, path := range []string{"/emptied", "/refilled"} {
		l.must(create(path, wire.Container), create(path+"/a", 0), change(wire.OpDelete, path+"/a", -1))
	}
	l.commit(0)
	l.must(create("/refilled/a", 0))
	for _, tc := range []struct {
		now       int64
		neverUsed time.Duration
		limit     int
		want      string
	}{
		{22, 0, 9, "[/emptied]"},
		{23, 0, 9, "[/ttl /emptied]"},
		{23, 0, 1, "[/ttl]"},
		{23, 21 * time.Millisecond, 9, "[/unused /ttl /emptied]"},
	} {
		all := l.tree.ReapableCount()
		due, seen := l.DueForDeletion(tc.now, tc.neverUsed, all, tc.limit)
		// Finish the round, so that the next case starts at the same node.
		l.DueForDeletion(tc.now, tc.neverUsed, all-seen, all)
		if got := fmt.Sprintf("%s", due); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestResumeIsToldFromARefusal(t *testing.T) {
	l := newLeader(t)
	resume := l.propose(l.Resume(l.next(), 1))
	refusal := l.propose(l.Request(l.next(), &wire.Request{Session: 1, Cxid: resume.Cxid, Op: wire.OpDelete}, wire.OK))
	if !IsResume(resume) || IsResume(refusal) {
		t.Errorf("IsResume confuses %+v and %+v", resume, refusal)
	}
}

func TestMemoryLimitRefusesOnlyGrowth(t *testing.T) {
	set := func(path string, size int) wire.Write {
		return wire.Write{Op: wire.OpSetData, Path: []byte(path), Data: make([]byte, size), Version: -1}
	}
	l := newLeader(t)
	l.must(create("/a", 0), set("/a", 1000), create("/b", 0), set("/b", 1000), create("/c", 0))
	l.commit(0)
	l.opts.MemoryLimit = l.tree.Memory()
	for _, w := range []wire.Write{create("/new", 0), create("/new", wire.Ephemeral), set("/a", 1001)} {
		if got := l.do(w).Code; got != wire.QuotaExceeded {
			t.Errorf("op %d on %s gets %d at the limit", w.Op, w.Path, got)
		}
	}
	l.must(set("/a", 1000), set("/a", 999))
	if x := l.request(1, wire.OpMulti, multi(change(wire.OpDelete, "/c", -1), create("/d", 0)), wire.OK); x.Failed() {
		t.Errorf("a multi that replaces a node gets %v", codes(x))
	}
	l.must(change(wire.OpDelete, "/b", -1))
	l.commit(0)
	l.must(create("/new", 0))
}
