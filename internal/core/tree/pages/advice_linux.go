package pages

import "golang.org/x/sys/unix"

// mapFlags returns extra flags for mmap. A small mapping is populated at once,
// which is cheaper than separate page faults. A large one is faulted in on
// demand, so that no write waits for all of it.
func mapFlags(size uintptr) int {
	if size <= 256<<10 {
		return unix.MAP_POPULATE
	}
	return 0
}

// advise asks for huge pages for a large mapping. Otherwise nearly every lookup
// in a large hash table would miss the TLB.
func advise(mem []byte) {
	if len(mem) >= 4<<20 {
		_ = unix.Madvise(mem, unix.MADV_HUGEPAGE) // It is only advice.
	}
}
