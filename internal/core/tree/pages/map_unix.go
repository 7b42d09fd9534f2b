//go:build unix

package pages

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// minMapped is the size in bytes from which a request is mapped.
const minMapped = 64 << 10

// Alloc returns n zero values. Like make, it ends the process if the system
// has no memory.
func Alloc[T any](n int) []T {
	size := sizeOf[T](n)
	if size < minMapped {
		return make([]T, n)
	}
	p, err := unix.MmapPtr(-1, 0, nil, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|mapFlags(size))
	if err != nil {
		panic(fmt.Sprintf("pages: out of memory: mapping %d bytes: %v", size, err))
	}
	advise(unsafe.Slice((*byte)(p), size))
	return unsafe.Slice((*T)(p), n)
}

// Free gives back s, which is nil or exactly what Alloc returned.
func Free[T any](s []T) {
	size := sizeOf[T](len(s))
	if size < minMapped {
		return
	}
	// Unmapping can split a region, which fails at the kernel's limit on
	// regions. Then only the addresses are lost, not the memory.
	if unix.MunmapPtr(unsafe.Pointer(&s[0]), size) != nil {
		Discard(s, 0, len(s))
	}
}

// Discard lets the system take back the memory behind s[from:to], where s is exactly
// what Alloc returned. It stays usable, and each byte is then as it was, or zero.
func Discard[T any](s []T, from, to int) {
	unit := uintptr(os.Getpagesize())
	start, end := (sizeOf[T](from)+unit-1)/unit*unit, sizeOf[T](to)/unit*unit
	if sizeOf[T](len(s)) < minMapped || start >= end {
		return
	}
	// This is only advice: if it is refused, the memory goes at Free.
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), end)[start:], unix.MADV_DONTNEED)
}
