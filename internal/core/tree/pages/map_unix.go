//go:build unix

package pages

import (
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// minMapped is the smallest allocation, in bytes, that uses mmap. Smaller ones
// come from the Go heap.
const minMapped = 64 << 10

// mapped counts bytes for the whole process, as the mappings belong to the whole process.
var mapped atomic.Int64

// Mapped returns how many bytes Alloc has mapped and Free has not released. No garbage collector
// frees them, so tests use it to find leaks.
func Mapped() int64 { return mapped.Load() }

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
	mapped.Add(int64(size))
	advise(unsafe.Slice((*byte)(p), size))
	return unsafe.Slice((*T)(p), n)
}

// Free releases s, which must be nil or exactly the slice that Alloc returned.
func Free[T any](s []T) {
	size := sizeOf[T](len(s))
	if size < minMapped {
		return
	}
	mapped.Add(-int64(size))
	// munmap may have to split a memory region, which fails at the kernel's limit
	// on regions. Discard still releases the memory, so only address space leaks.
	if unix.MunmapPtr(unsafe.Pointer(&s[0]), size) != nil {
		Discard(s, 0, len(s))
	}
}

// Discard lets the operating system reclaim the memory behind s[from:to]. s
// must be exactly the slice that Alloc returned. The range stays usable, and
// each of its bytes is afterwards either unchanged or zero.
func Discard[T any](s []T, from, to int) {
	unit := uintptr(os.Getpagesize())
	start, end := (sizeOf[T](from)+unit-1)/unit*unit, sizeOf[T](to)/unit*unit
	if sizeOf[T](len(s)) < minMapped || start >= end {
		return
	}
	// The error can be ignored: if madvise fails, Free releases the memory later.
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), end)[start:], unix.MADV_DONTNEED)
}
