package tcp

import "net"

// Wrap returns conn unchanged, because Go has no non-blocking socket calls on Windows.
func Wrap(conn net.Conn) net.Conn { return conn }

// TryWrite writes nothing on Windows, so the caller sends all of its data with Write.
func TryWrite(net.Conn, []byte) int { return 0 }

// LimitUnsent does nothing on Windows.
func LimitUnsent(net.Conn) {}
