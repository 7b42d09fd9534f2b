//go:build unix

package admin

import (
	"syscall"
	"time"
)

// processorTime returns the processor time that this process has used.
func processorTime() (used time.Duration, known bool) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err == nil
}
