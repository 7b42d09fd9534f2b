package guard

import "syscall"

// dieWithParent does nothing on macOS, which has no parent-death signal. If this process
// dies there, only the separate watchdog process stops the command.
func dieWithParent(*syscall.SysProcAttr) (done func()) { return func() {} }
