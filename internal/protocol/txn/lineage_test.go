package txn

import (
	"reflect"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// grown returns a copy of l with `count` more txns in each of the given epochs.
// Different values of the parameter `ensemble` give different txns with the
// same zxids.
func grown(l Lineage, ensemble int64, count uint32, epochs ...int64) Lineage {
	l = l.UpTo(l.Last())
	for _, epoch := range epochs {
		for range count {
			z := max(l.Last(), MakeZxid(epoch, 0)) + 1
			x := Txn{Header: Header{Zxid: z, Time: ensemble, Type: wire.OpError}, Changes: []Change{{Type: wire.OpError}}}
			l.Extend(x.Append(nil))
		}
	}
	return l
}

func TestLineageTellsWhatAHistoryLacksOnlyWhereItKnows(t *testing.T) {
	whole, partial := grown(LineageAt(0), 1, 5, 1, 3), grown(LineageAt(MakeZxid(3, 2)), 1, 3, 3, 5)
	restored := Lineage{Base: MakeZxid(9, 0), Whole: true}
	for _, c := range []struct {
		lineage Lineage
		z       Zxid
		lacks   bool
	}{
		{whole, 0, false}, {whole, MakeZxid(1, 5), false}, {whole, MakeZxid(1, 6), true}, {whole, MakeZxid(2, 1), true},
		{whole, MakeZxid(2, 0), false}, {whole, MakeZxid(4, 1), true},
		{partial, MakeZxid(2, 9), false}, {partial, MakeZxid(3, 1), false}, {partial, MakeZxid(3, 6), true}, {partial, MakeZxid(4, 1), true},
		{restored, MakeZxid(8, 1), true},
	} {
		if got := c.lineage.Lacks(c.z); got != c.lacks {
			t.Errorf("%+v lacks %v: %v", c.lineage, c.z, got)
		}
	}
}

func TestFirstTxnHashesTellEnsemblesApart(t *testing.T) {
	ours, theirs, unhashed := grown(LineageAt(0), 1, 5, 1, 2), grown(LineageAt(0), 2, 5, 2), LineageAt(MakeZxid(2, 5))
	z := MakeZxid(2, 3)
	if epoch, found := ours.Contradicts(theirs); !found || epoch != 2 || ours.Holds(theirs, z) {
		t.Errorf("another ensemble's epoch 2 passes for ours")
	}
	if _, found := ours.Contradicts(unhashed); found || ours.Holds(unhashed, z) || unhashed.Holds(unhashed, z) {
		t.Errorf("an unknown hash proves something")
	}
	if !ours.Holds(ours.UpTo(z), z) || ours.UpTo(z).Holds(ours, z+1) {
		t.Errorf("a history does not hold its own first part, or the part holds more")
	}
}

func TestRecordedLineageJoinsOneReplayedFromASnapshot(t *testing.T) {
	want := grown(LineageAt(0), 1, 5, 1, 2, 4)
	replayed := grown(grown(LineageAt(MakeZxid(2, 3)), 1, 2, 2), 1, 5, 4)
	if got, ok := want.UpTo(MakeZxid(2, 4)).Then(replayed); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, ok := want.UpTo(MakeZxid(2, 2)).Then(replayed); ok || !reflect.DeepEqual(got, replayed) {
		t.Errorf("a gap gave %+v", got)
	}
}

func TestLineageForgetsTheOldestEpochs(t *testing.T) {
	l := LineageAt(0)
	for epoch := range int64(MaxSpans + 10) {
		l = grown(l, 1, 2, epoch+1)
	}
	if len(l.Spans) != MaxSpans || l.Lacks(MakeZxid(10, 3)) || !l.Lacks(MakeZxid(11, 3)) {
		t.Errorf("it has %d spans from %v", len(l.Spans), l.Base)
	}
	r := wire.NewReader(l.Append(nil))
	if got := ReadLineage(&r); r.Err() != nil || !reflect.DeepEqual(got, l) {
		t.Errorf("it decodes as %+v, %v", got, r.Err())
	}
}
