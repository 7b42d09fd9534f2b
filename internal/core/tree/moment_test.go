package tree

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
)

// describe returns all that the Moment shows below the root. The parameter `owned` has the
// result of Moment.Ephemerals for each session.
func describe(m *Moment, root Node, owned []ring, whole bool) (text []byte) {
	for stack := []Node{root}; len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		text = fmt.Appendln(text, m.Stat(n), m.ACL(n))
		if whole {
			text = append(fmt.Appendln(text, m.Data(n) == nil), m.Data(n)...)
		}
		for child := m.FirstChild(n); child != 0; {
			stack = append(stack, child)
			name, next := m.Child(child)
			text, child = fmt.Appendf(text, "%s %s\n", name, m.AppendPath(nil, child)), next
		}
	}
	for _, r := range owned {
		for n := r.first; r.count > 0; r.count, n = r.count-1, m.NextEphemeral(n) {
			text = m.AppendPath(text, n)
		}
	}
	if whole {
		g := generator{Rand: rand.New(rand.NewPCG(0, 0))}
		for range 200 {
			text = fmt.Appendln(text, m.Lookup(g.path()))
		}
	}
	return text
}

func TestHeldMomentsShowTheTreeAsItWas(t *testing.T) {
	type reader struct {
		moment Moment
		owned  []ring
		whole  bool
		want   []byte
	}
	for seed := range uint64(10) {
		g, tr := generator{Rand: rand.New(rand.NewPCG(seed, 0))}, newTree(t)
		var readers []*reader
		for range 60 {
			if len(readers) == 0 || len(readers) < 5 && g.IntN(2) == 0 {
				r := &reader{moment: tr.Now(), whole: g.IntN(2) == 0}
				for session := range int64(modelSessions) {
					first, count := r.moment.Ephemerals(1 + session)
					r.owned = append(r.owned, ring{first: first, count: count})
				}
				r.want = describe(&r.moment, tr.root, r.owned, r.whole)
				r.moment.Hold(r.whole)
				readers = append(readers, r)
			} else {
				i := g.IntN(len(readers))
				r := readers[i]
				if !bytes.Equal(describe(&r.moment, tr.root, r.owned, r.whole), r.want) {
					t.Fatalf("seed %d: a held Moment has changed", seed)
				}
				r.moment.Release()
				readers = append(readers[:i], readers[i+1:]...)
			}
			for range g.IntN(60) {
				tr.Apply(g.txn(), nil)
			}
			tr.Tidy(0)
		}
	}
}

func TestVersionsGoWhileMomentsOverlap(t *testing.T) {
	tr := newTree(t)
	previous := tr.Now()
	for i := range 100 {
		next := tr.Now()
		next.Hold(true)
		previous.Release()
		previous = next
		apply(tr, create(fmt.Sprint("/", i), ""))
	}
	if kept := len(tr.past.nodes.order) + len(tr.past.paths.order); kept > 3 {
		t.Errorf("%d versions are kept for one create", kept)
	}
	previous.Release()
	equal(t, "untidy", tr.Untidy(1<<20), true)
	tr.Tidy(1 << 20)
	equal(t, "versions", len(tr.past.nodes.byKey)+len(tr.past.paths.byKey), 0)
}

func TestPinKeepsTheDataAndCopiesItOnce(t *testing.T) {
	value := bytes.Repeat([]byte{1}, 300<<10)
	for name, change := range map[string]func(*Tree){
		"set":    func(tr *Tree) { apply(tr, setData("/a", string(make([]byte, len(value))))) },
		"delete": func(tr *Tree) { apply(tr, remove("/a"), create("/b", string(make([]byte, len(value))))) },
		"close":  (*Tree).Close,
	} {
		tr := newTree(t)
		apply(tr, create("/a", string(value)))
		var copies atomic.Int64
		first, second := tr.Pin(at(tr, "/a"), &copies), tr.Pin(at(tr, "/a"), &copies)
		apply(tr, create("/a/child", ""), remove("/a/child"))
		equal(t, name+": copied before", copies.Load(), 0)
		change(tr)
		first.Release()
		equal(t, name+": copied after", copies.Load(), int64(len(value)))
		equal(t, name+": intact", bytes.Equal(second.Append(nil, 0, len(value)), value), true)
		second.Release()
		equal(t, name+": copied at the end", copies.Load(), 0)
	}
}

func TestDataIsSavedOnlyForTheHoldsThatNeedIt(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/a", "data"))
	whole := tr.Now()
	whole.Hold(true)
	for i := range 10 {
		brief := tr.Now()
		brief.Hold(false)
		apply(tr, create(fmt.Sprint("/a/", i), ""))
		brief.Release()
	}
	copies := 0
	for _, v := range tr.past.nodes.byKey[at(tr, "/a")] {
		copies += len(v.value.data) / len("data")
	}
	equal(t, "copies", copies, 1)
}
