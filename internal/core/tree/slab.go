package tree

import (
	"math"
	"math/bits"

	"github.com/zooid/zooid/internal/core/tree/pages"
)

const (
	slotBits = 12
	maxSlots = 1 << slotBits // the most slots in one page
	maxPages = 1<<(32-slotBits) - 1

	// Pages start small, so that a small tree takes little memory. Later pages
	// are larger, in proportion to the slab's size.
	minPageSize = 512
	maxPageSize = pages.BlockSize // unless one slot is larger
	// maxSpareSize is the size of the largest empty page that a slab keeps for
	// reuse.
	maxSpareSize = 1 << 20
)

// A slot identifies one piece of memory in a slab by its page number and its
// position in that page. Pages are numbered from 1, so 0 is never a valid slot.
type slot uint32

func (s slot) page() int     { return int(s>>slotBits) - 1 }
func (s slot) position() int { return int(s % maxSlots) }

// A slab allocates pieces of memory that all have the same size, given in the
// field `width`. It never moves a piece, but can mark its sparse pages so that
// the owner of the pieces moves them; see compact.go.
//
// A page that becomes empty is returned to the operating system. One empty page
// is kept as a spare, so that alternating creates and deletes do not map and
// unmap a page each time.
type slab struct {
	width    int
	supply   pages.Supply
	pages    []page
	open     []int // the numbers of the pages that have a free slot, and are not draining
	vacant   []int // the numbers of freed pages, which can be reused
	hasSpare bool
	live     int
	slots    int // the number of slots in all pages, live or free
}

type page struct {
	mem    []byte
	live   int
	taken  []uint64 // a bit for each position
	search int      // every word in taken[:search] is full
	openAt int      // this page's index in slab.open, if it is listed there
	// draining means that the page gets no new pieces, and is freed with its last one.
	draining bool
}

// take marks the first free position, and returns it.
func (p *page) take() int {
	for p.taken[p.search] == math.MaxUint64 {
		p.search++
	}
	bit := bits.TrailingZeros64(^p.taken[p.search])
	p.taken[p.search] |= 1 << bit
	return p.search*64 + bit
}

func (p *page) vacate(position int) {
	p.taken[position/64] &^= 1 << (position % 64)
	p.search = min(p.search, position/64)
}

func (s *slab) bytes(at slot) []byte {
	start := at.position() * s.width
	return s.pages[at.page()].mem[start : start+s.width]
}

// alloc returns a slot whose contents are undefined.
func (s *slab) alloc() slot {
	if len(s.open) == 0 {
		s.grow()
	}
	number := s.open[len(s.open)-1]
	p := &s.pages[number]
	if p.live == 0 {
		s.hasSpare = false
	}
	position := p.take()
	p.live++
	s.live++
	if s.isFull(p) {
		s.open = s.open[:len(s.open)-1]
	}
	return slot((number+1)<<slotBits | position)
}

func (s *slab) free(at slot) {
	p := &s.pages[at.page()]
	if s.isFull(p) {
		s.reopen(at.page())
	}
	p.vacate(at.position())
	p.live--
	s.live--
	switch {
	case p.live > 0:
	case p.draining || s.hasSpare || len(p.mem) > maxSpareSize:
		s.release(at.page())
	default:
		s.hasSpare = true
	}
}

func (s *slab) isFull(p *page) bool { return p.live*s.width == len(p.mem) }

func (s *slab) reopen(number int) {
	s.pages[number].openAt = len(s.open)
	s.open = append(s.open, number)
}

func (s *slab) grow() {
	number := len(s.pages)
	switch {
	case len(s.vacant) > 0:
		number, s.vacant = s.vacant[len(s.vacant)-1], s.vacant[:len(s.vacant)-1]
	case number == maxPages:
		panic("tree: too many nodes for a 32-bit index")
	default:
		s.pages = append(s.pages, page{})
	}
	size := min(max(s.live*s.width, minPageSize), maxPageSize)
	slots := min(max(size/s.width, 1), maxSlots)
	s.pages[number] = page{mem: s.supply.Alloc(slots * s.width), taken: make([]uint64, (slots+63)/64)}
	s.slots += slots
	s.reopen(number)
}

// withdraw takes a page out of slab.open.
func (s *slab) withdraw(number int) {
	last, at := s.open[len(s.open)-1], s.pages[number].openAt
	s.open[at], s.pages[last].openAt = last, at
	s.open = s.open[:len(s.open)-1]
}

// drainSparsePages marks each page that is less than three quarters full as draining, if that
// is true of the slab as a whole too.
func (s *slab) drainSparsePages() {
	if 4*s.live >= 3*s.slots {
		return
	}
	for number := range s.pages {
		if p := &s.pages[number]; p.live > 0 && 4*p.live*s.width < 3*len(p.mem) {
			s.withdraw(number)
			p.draining = true
		}
	}
}

func (s *slab) isDraining(at slot) bool { return s.pages[at.page()].draining }

// stopDraining lets the pages that could not be emptied take new pieces again.
func (s *slab) stopDraining() {
	for number := range s.pages {
		if p := &s.pages[number]; p.draining {
			p.draining = false
			s.reopen(number)
		}
	}
}

// liveAfter returns the first live slot above the given one, or 0 if there is none. The
// argument 0 asks for the first of all.
func (s *slab) liveAfter(at slot) slot {
	for at = max(at+1, maxSlots); at.page() < len(s.pages); {
		taken, position := s.pages[at.page()].taken, at.position()
		if position/64 >= len(taken) {
			at += slot(maxSlots - position)
		} else if word := taken[position/64] >> (position % 64); word == 0 {
			at += slot(64 - position%64)
		} else {
			return at + slot(bits.TrailingZeros64(word))
		}
	}
	return 0
}

func (s *slab) release(number int) {
	p := &s.pages[number]
	if !p.draining {
		s.withdraw(number)
	}
	s.slots -= len(p.mem) / s.width
	pages.Free(p.mem)
	*p = page{}
	s.vacant = append(s.vacant, number)
}

func (s *slab) close() {
	for i := range s.pages {
		pages.Free(s.pages[i].mem)
	}
	*s = slab{width: s.width}
}
