package tcp

import "net"

// Wrap returns conn as it is, because sockets on Windows have no calls that never block.
func Wrap(conn net.Conn) net.Conn { return conn }

// TryWrite writes nothing, and leaves p for Write.
func TryWrite(net.Conn, []byte) int { return 0 }
