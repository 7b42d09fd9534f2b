// Package tcp reads and writes TCP sockets with less scheduler overhead than package net.
//
// Go's sockets are non-blocking, so a system call on one returns at once. On Linux this package
// therefore makes the call without telling the Go runtime, which would wake its monitor thread
// (sysmon) and might hand the processor to another thread.
package tcp
