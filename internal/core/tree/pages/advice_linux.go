package pages

import "golang.org/x/sys/unix"

// mapFlags takes a small mapping's page faults in one step. A large one is filled
// a little at a time, so that no write waits for all of it.
func mapFlags(size uintptr) int {
	if size <= 256<<10 {
		return unix.MAP_POPULATE
	}
	return 0
}

// advise asks for huge pages for a large table, whose lookups would each miss the TLB.
func advise(mem []byte) {
	if len(mem) >= 4<<20 {
		_ = unix.Madvise(mem, unix.MADV_HUGEPAGE) // It is only advice.
	}
}
