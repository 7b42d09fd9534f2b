// Package pages allocates memory outside the Go heap. It is the only place
// where the server calls mmap.
//
// The garbage collector lets the heap grow in proportion to its live size, even
// if that memory has no pointers. On the heap, a large tree would therefore
// take twice its size in physical memory. Mapped memory does not count toward
// the heap, and returns to the operating system as soon as it is freed. Small
// requests come from the Go heap, so that a small tree costs no system call.
//
// The caller must store only types without pointers here, and must not touch
// memory after Free.
package pages

import (
	"os"
	"unsafe"
)

// As views the start of b as a T. The offset of b in its allocation must be a
// multiple of T's alignment.
func As[T any](b []byte) *T {
	return (*T)(unsafe.Pointer(&b[:unsafe.Sizeof(*new(T))][0]))
}

// Size returns the number of bytes that a T takes.
func Size[T any]() int { return int(sizeOf[T](1)) }

func sizeOf[T any](n int) uintptr { return unsafe.Sizeof(*new(T)) * uintptr(n) }

// BlockSize is the size of the blocks that a Supply gives.
const BlockSize = 256 << 10

// A Supply returns a result of Alloc[byte](BlockSize) that was made ahead of time, or nil
// if it has none ready. Getting memory from the system is a third of the work of loading a large
// tree, and with a Supply other cores can do it.
type Supply func() []byte

// Alloc is Alloc[byte], but uses a block from the Supply if that fits. The Supply may be nil.
func (s Supply) Alloc(n int) []byte {
	// Free rounds up to whole pages, so it frees the whole block only if less than a page is cut off.
	if s != nil && n <= BlockSize && n > BlockSize-os.Getpagesize() {
		if block := s(); block != nil {
			return block[:n:n]
		}
	}
	return Alloc[byte](n)
}
