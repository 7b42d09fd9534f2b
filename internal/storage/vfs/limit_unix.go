//go:build unix

package vfs

import (
	"math"
	"syscall"
)

// DescriptorLimit returns how many files and sockets this process may have open.
func DescriptorLimit() (most int64, known bool) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int64(min(limit.Cur, math.MaxInt64)), err == nil
}
