package pages

import (
	"slices"
	"testing"
)

func TestMemoryIsZeroedAndWritableAtAnySize(t *testing.T) {
	for _, n := range []int{0, 1, minMapped/8 - 1, minMapped / 8, minMapped + 3} {
		s := Alloc[uint64](n)
		if len(s) != n || slices.ContainsFunc(s, func(v uint64) bool { return v != 0 }) {
			t.Errorf("Alloc(%d) is not %[1]d zeros", n)
		}
		for i := range s {
			s[i] = 1
		}
		Free(s)
	}
}

func TestDiscardSparesItsNeighbours(t *testing.T) {
	const from, to = 1001, 3*minMapped + 7
	s := Alloc[byte](4 * minMapped)
	defer Free(s)
	for i := range s {
		s[i] = 1
	}
	clear(s[from:to])
	want := slices.Clone(s)
	Discard(s, from, to)
	if !slices.Equal(s, want) {
		t.Error("the contents changed")
	}
}

func TestAsSharesMemory(t *testing.T) {
	type pair struct{ a, b uint32 }
	s := Alloc[byte](2 * Size[pair]())
	*As[pair](s[8:]) = pair{a: 0, b: 0x01010101}
	if want := append(make([]byte, 12), 1, 1, 1, 1); !slices.Equal(s, want) {
		t.Errorf("got %v, want %v", s, want)
	}
}
