package dev

import (
	"os"

	"golang.org/x/sys/unix"
)

func startedByGo() bool {
	parent, err := unix.SysctlKinfoProc("kern.proc.pid", os.Getppid())
	return err == nil && unix.ByteSliceToString(parent.Proc.P_comm[:]) == "go"
}
