package guard

import (
	"runtime"
	"syscall"
)

// dieWithParent ends the command itself even if the watchdog is killed together with
// its supervisor. The parent is a thread, so that must last until done.
func dieWithParent(attr *syscall.SysProcAttr) (done func()) {
	runtime.LockOSThread()
	attr.Pdeathsig = syscall.SIGKILL
	return runtime.UnlockOSThread
}
