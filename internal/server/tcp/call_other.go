//go:build unix && !linux

package tcp

import (
	"errors"
	"syscall"
)

func read(fd uintptr, p []byte) (int, syscall.Errno)  { return result(syscall.Read(int(fd), p)) }
func write(fd uintptr, p []byte) (int, syscall.Errno) { return result(syscall.Write(int(fd), p)) }

func result(n int, err error) (int, syscall.Errno) {
	errno, _ := errors.AsType[syscall.Errno](err)
	return n, errno
}

// limitUnsent does nothing on systems other than Linux.
func limitUnsent(uintptr) {}
