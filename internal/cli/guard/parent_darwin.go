package guard

import "syscall"

// dieWithParent has no counterpart on macOS, which leaves it all to the watchdog.
func dieWithParent(*syscall.SysProcAttr) (done func()) { return func() {} }
