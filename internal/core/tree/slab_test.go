package tree

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestSlotsKeepTheirContentsAsASlabGrowsAndShrinks(t *testing.T) {
	for _, width := range []int{8, 96, 4096, 5000, maxPageSize / 4, maxPageSize + 8} {
		random := rand.New(rand.NewPCG(1, uint64(width)))
		s := slab{width: width}
		contents := func(at slot) []byte { return bytes.Repeat([]byte{byte(at%255) + 1}, width) }
		var held []slot
		isHeld := map[slot]bool{}
		most := min(16*maxPageSize/width, 20_000)
		for _, target := range []int{most, most / 100, most / 2, 1, most, 0} {
			for len(held) != target {
				if grow := (len(held) < target) == (random.IntN(5) > 0); grow || len(held) == 0 {
					at := s.alloc()
					if isHeld[at] {
						t.Fatalf("width %d: slot %#x is handed out twice", width, at)
					}
					copy(s.bytes(at), contents(at))
					held, isHeld[at] = append(held, at), true
					continue
				}
				i := random.IntN(len(held))
				at := held[i]
				if !bytes.Equal(s.bytes(at), contents(at)) {
					t.Fatalf("width %d: slot %#x has changed", width, at)
				}
				s.free(at)
				held[i], held, isHeld[at] = held[len(held)-1], held[:len(held)-1], false
			}
		}
		s.close()
	}
}
