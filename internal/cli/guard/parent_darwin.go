package guard

import "syscall"

// dieWithParent does nothing on macOS, which has no parent-death signal. Only the watchdog
// stops the command there.
func dieWithParent(*syscall.SysProcAttr) (done func()) { return func() {} }
