package main

import (
	"encoding/binary"
	"net"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// startEcho starts a fake server that answers the load generator's reads and does only enough
// work to pass the generator's checks. Its throughput is an upper bound for any real server.
// Each connection lasts until the client closes it.
func startEcho(d dataset) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	reply := readReply(d.value(0), 0, 0, wire.OK, 0)
	go func() {
		for {
			sock, err := listener.Accept()
			if err != nil {
				return
			}
			go echo(sock, reply)
		}
	}()
	return listener, nil
}

// readReply returns the frame that answers a getData.
func readReply(data []byte, xid int32, zxid int64, code wire.Code, version int32) []byte {
	b, mark := wire.BeginReply(nil, xid, zxid, code)
	stat := wire.Stat{Version: version, DataLength: int32(len(data))}
	return wire.EndFrame(stat.Append(wire.AppendBuf(b, data)), mark)
}

func echo(sock net.Conn, reply []byte) {
	defer sock.Close()
	const replyTagOffset = 4 + 4 + 8 + 4 + 4
	var out []byte
	greeted := false
	answer := func(request []byte) error {
		if !greeted {
			hello := wire.Hello{Timeout: int32(sessionTimeout.Milliseconds()), Session: 1, Password: make([]byte, 16)}
			out, greeted = hello.AppendServer(out), true
			return nil
		}
		node := 0
		for _, digit := range request[digitsOffset-xidOffset:][:pathDigits] {
			node = 10*node + int(digit-'0')
		}
		start := len(out)
		out = append(out, reply...)
		binary.BigEndian.PutUint32(out[start+xidOffset:], binary.BigEndian.Uint32(request))
		tag(out[start+replyTagOffset:], node)
		return nil
	}
	for in := make([]byte, 0, 16<<10); ; out = out[:0] {
		var err error
		if in, err = readFrames(sock, in, answer); err != nil {
			return
		}
		if _, err := sock.Write(out); err != nil {
			return
		}
	}
}
