package tree

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// resident returns how many bytes of the tree's node storage are in physical
// memory.
func resident(t *testing.T, tr *Tree) int {
	t.Helper()
	size, unit := 0, os.Getpagesize()
	for _, s := range append([]slab{tr.nodes.records}, tr.nodes.blobs...) {
		for _, p := range s.pages {
			if len(p.mem) < maxPageSize/2 { // Small pages may be on the Go heap.
				size += len(p.mem)
				continue
			}
			present := make([]byte, len(p.mem)/unit+1)
			if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&p.mem[0])), uintptr(len(p.mem)), uintptr(unsafe.Pointer(&present[0]))); errno != 0 {
				t.Fatal(errno)
			}
			size += bytes.Count(present, []byte{1}) * unit
		}
	}
	return size
}

func TestScatteredSurvivorsHoldLittleMemory(t *testing.T) {
	const count = 100_000
	apart := os.Getpagesize() / 4
	data := bytes.Repeat([]byte{7}, 100)
	for name, stride := range map[string]int{"in order": 1, "scattered": 70_001} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t)
			fill(tr, count, data)
			full := resident(t, tr)
			for i := range count {
				if n := i * stride % count; n%apart != 0 {
					apply(tr, remove(string(benchPath(nil, n))))
				}
			}
			tidy(tr)
			if left := resident(t, tr); left > full/6 {
				t.Errorf("one node in %d keeps %d of %d bytes", apart, left, full)
			}
			for n := 0; n < count; n += apart {
				equal(t, "a survivor's data", tr.Data(at(tr, string(benchPath(nil, n)))), data)
			}
		})
	}
}
