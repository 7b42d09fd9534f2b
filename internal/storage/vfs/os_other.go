//go:build !linux

package vfs

func (f osFile) Allocate(off, n int64) error { return f.writeZeros(off, n) }
