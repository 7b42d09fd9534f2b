package tree

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
)

func TestMemoryComesBackWhateverSurvives(t *testing.T) {
	const count, worthwhile = 100_000, 256 << 10
	random := rand.New(rand.NewPCG(1, 1))
	for name, survives := range map[string]func(i int) bool{
		"every hundredth": func(i int) bool { return i%100 == 0 },
		"a random one":    func(int) bool { return random.IntN(100) == 0 },
		"the last":        func(i int) bool { return i >= count-count/100 },
	} {
		tr := newTree(t)
		path := func(i int) string { return fmt.Sprintf("/%d/%d", i/2000, i) }
		for i := range count {
			change := create(path(i), fmt.Sprintf("%0*d", 50+i%100, i))
			change.Ephemeral = i%3 == 0
			apply(tr, create(fmt.Sprint("/", i/2000), ""), change)
		}
		full := footprint(tr)
		for i := range count {
			if !survives(i) {
				tr.Apply(&txn.Txn{Changes: []txn.Change{remove(path(i))}}, nil)
			}
			// Let deletes fall between the steps of a pass too.
			if i%5000 == 0 {
				tr.Tidy(worthwhile)
			}
		}
		want, owned := snapshot(tr), paths(tr, tr.Ephemerals(testSession))
		for steps := 0; tr.Untidy(worthwhile); steps++ {
			if tr.Tidy(worthwhile); steps > 100 {
				t.Fatalf("%s: the compaction does not end", name)
			}
		}
		if left := footprint(tr); left > full/12 {
			t.Errorf("%s: %d of %d bytes are left", name, left, full)
		}
		equal(t, name+": the tree is unchanged", bytes.Equal(snapshot(tr), want), true)
		equal(t, name+": ephemerals", paths(tr, tr.Ephemerals(testSession)), owned)
		for _, path := range owned {
			equal(t, "a survivor's path", string(tr.AppendPath(nil, at(tr, path))), path)
		}
	}
}

func TestGapsThatAppearDuringAPassGetAPassOfTheirOwn(t *testing.T) {
	const worthwhile = 64 << 10
	tr := newTree(t)
	thinOut := func(parent string, count int) {
		apply(tr, create(parent, ""))
		for i := range count {
			apply(tr, create(fmt.Sprint(parent, "/", i), "data"))
		}
		for i := range count {
			if i%10 > 0 {
				apply(tr, remove(fmt.Sprint(parent, "/", i)))
			}
		}
	}
	thinOut("/before", 20_000)
	tr.Tidy(worthwhile)
	equal(t, "a pass is under way", tr.compaction.running, true)
	thinOut("/during", 40_000)
	for tr.Untidy(worthwhile) {
		tr.Tidy(worthwhile)
	}
	if used, free := tr.nodes.size(); free > used {
		t.Errorf("%d bytes are free beside %d", free, used)
	}
}

func TestRootWithAnOwnerCanMove(t *testing.T) {
	tr := newEmpty(Options{})
	defer tr.Close()
	tr.insert(0, nil, nil, Meta{Owner: testSession}, openID)
	tr.addSystemNodes()
	want := snapshot(tr)
	tr.moveRecord(tr.root)
	equal(t, "snapshot", snapshot(tr), want)
}
