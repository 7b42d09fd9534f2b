// Package tcp reads and writes sockets with less of the scheduler's work than net does.
//
// A socket never blocks in the kernel. So its system calls are made without telling
// the runtime, which would wake its monitor thread and may hand the processor over.
package tcp
