package guard

import (
	"runtime"
	"syscall"
)

// dieWithParent makes the kernel kill the command when this process dies. The watchdog
// process normally does that, but it may be killed at the same time. Linux sends the signal
// when the parent thread ends, so the goroutine stays locked to its thread until the caller
// calls the returned function.
func dieWithParent(attr *syscall.SysProcAttr) (done func()) {
	runtime.LockOSThread()
	attr.Pdeathsig = syscall.SIGKILL
	return runtime.UnlockOSThread
}
