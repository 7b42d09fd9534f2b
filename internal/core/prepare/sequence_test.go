package prepare

import (
	"math"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestCheckOfTheSequencePathRaisesOneCounter(t *testing.T) {
	l := newLeader(t)
	l.must(create("/a", 0), create("/b", 0), withACL(create("/closed", 0), wire.WorldACL(wire.PermAll&^wire.PermAdmin)))
	ask := func(n int32) wire.Write { return change(wire.OpCheck, SequencePath, n) }
	next := func(parent string) wire.Write { return create(parent+"/n-", wire.Sequential) }
	for _, c := range []struct {
		why    string
		writes []wire.Write
		code   wire.Code
		a, b   int32
	}{
		{"only the next create counts", []wire.Write{ask(40), next("/a"), next("/b")}, wire.OK, 40, 1},
		{"a counter is never lowered", []wire.Write{ask(7), next("/a")}, wire.OK, 41, 1},
		{"a check alone does nothing", []wire.Write{ask(90)}, wire.OK, 41, 1},
		{"nor does it reach the next txn", []wire.Write{next("/b")}, wire.OK, 41, 2},
		{"a failed multi is undone", []wire.Write{ask(90), next("/a"), next("/missing")}, wire.NoNode, 41, 2},
		{"it needs the admin permission", []wire.Write{ask(90), next("/closed")}, wire.NoAuth, 41, 2},
		{"the counter is positive", []wire.Write{ask(-1), next("/a")}, wire.BadArguments, 41, 2},
		{"the highest counter stays", []wire.Write{ask(math.MaxInt32), next("/a"), next("/a")}, wire.OK, math.MaxInt32, 2},
	} {
		code := wire.OK
		for _, one := range codes(l.request(1, wire.OpMulti, multi(c.writes...), wire.OK)) {
			if code == wire.OK {
				code = one
			}
		}
		l.commit(0) // This also compares the digests.
		counter := func(path string) int32 { return l.tree.Meta(l.tree.Lookup([]byte(path))).Cversion }
		if code != c.code || counter("/a") != c.a || counter("/b") != c.b {
			t.Errorf("%s: code %d, counters %d and %d", c.why, code, counter("/a"), counter("/b"))
		}
	}
}
