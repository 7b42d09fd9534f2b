//go:build unix

package tcp

import (
	"io"
	"net"
	"os"
	"syscall"
)

// A Conn is a TCP connection. At any time, at most one goroutine may read and one may write.
type Conn struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
}

// A transfer holds the arguments and results of a read or a write. A Conn reuses one
// transfer for each direction, so that no call allocates.
type transfer struct {
	call func(fd uintptr, p []byte) (int, syscall.Errno)
	// try holds the method value t.attempt. It is created only once, because creating a method
	// value allocates.
	try   func(fd uintptr) bool
	p     []byte
	n     int
	errno syscall.Errno
	// once is true if the read or write should return, instead of waiting, when the socket is
	// not ready.
	once bool
}

// attempt makes the system call. It returns false if syscall.RawConn should wait until the
// socket is ready and then call this method again.
func (t *transfer) attempt(fd uintptr) bool {
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		t.n, t.errno = t.call(fd, t.p)
	}
	return t.errno != syscall.EAGAIN || t.once
}

func (t *transfer) run(wait func(func(uintptr) bool) error, name string, p []byte) (int, error) {
	t.p = p
	err := wait(t.try)
	t.p = nil
	if err == nil && t.errno != 0 {
		err = os.NewSyscallError(name, t.errno)
	}
	if err != nil {
		return 0, err
	}
	return t.n, nil
}

// Wrap returns a *Conn for a TCP connection, and returns any other connection unchanged.
func Wrap(conn net.Conn) net.Conn {
	plain, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return conn
	}
	c := &Conn{TCPConn: plain, raw: raw, in: transfer{call: read}, out: transfer{call: write}}
	c.in.try, c.out.try = c.in.attempt, c.out.attempt
	return c
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := c.in.run(c.raw.Read, "read", p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

// maxWrite keeps each system call short, because the garbage collector cannot interrupt a raw
// call and has to wait for it.
const maxWrite = 256 << 10

func (c *Conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = c.out.run(c.raw.Write, "write", p[written:min(len(p), written+maxWrite)])
		written += n
	}
	return written, err
}

// TryWrite writes as much of p as conn accepts without waiting, and returns the number of bytes.
// It writes nothing unless conn is a *Conn. It reports no error, because the next Write will
// meet the same error.
func TryWrite(conn net.Conn, p []byte) int {
	c, ok := conn.(*Conn)
	if !ok || len(p) == 0 {
		return 0
	}
	c.out.once = true
	n, _ := c.out.run(c.raw.Write, "write", p[:min(len(p), maxWrite)])
	c.out.once = false
	return n
}

// LimitUnsent makes the kernel hold little more output than the network has room for. Otherwise it
// takes megabytes at once and then nothing for seconds, so that a slow reader looks like a dead one.
func LimitUnsent(conn net.Conn) {
	if c, ok := conn.(*Conn); ok {
		_ = c.raw.Control(limitUnsent) // If this fails, the connection is closed already.
	}
}
