// Package pages hands out memory that the garbage collector does not see, and
// holds all of the server's mmap.
//
// Even pointer-free heap counts toward the collector's headroom, which would
// double the resident size of a large tree. Mapped memory does not, and goes
// back to the system the moment it is freed. Small requests come from the Go
// heap, so that a small tree costs no system call.
//
// Two things are left to the caller: a type stored here holds no pointers, and
// nothing touches memory after Free.
package pages

import "unsafe"

// As views the start of b as a T. The offset of b in its allocation must be a
// multiple of T's alignment.
func As[T any](b []byte) *T {
	return (*T)(unsafe.Pointer(&b[:unsafe.Sizeof(*new(T))][0]))
}

// Size returns the number of bytes that a T takes.
func Size[T any]() int { return int(sizeOf[T](1)) }

func sizeOf[T any](n int) uintptr { return unsafe.Sizeof(*new(T)) * uintptr(n) }
