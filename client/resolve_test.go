package client_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/zooidtest"
)

// answerDNS answers one DNS query, framed as it is over TCP. If the parameter `known` is
// true, every name resolves to 127.0.0.1. Otherwise no name exists.
func answerDNS(conn net.Conn, known bool) {
	defer conn.Close()
	var size uint16
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(conn, message); err != nil {
		return
	}
	const header, typeA, noSuchName = 12, 1, 3
	end := header + bytes.IndexByte(message[header:], 0) + 5
	message = message[:end]
	message[2], message[3], message[11] = 0x85, 0x80, 0
	if !known {
		message[3] |= noSuchName
	} else if message[end-3] == typeA {
		message[7] = 1
		message = append(message, 0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1)
	}
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...))
}

func TestNamesAreResolvedAgain(t *testing.T) {
	var forgotten atomic.Bool
	var failures atomic.Int32
	system := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = system })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		known := !forgotten.Load()
		if !known {
			failures.Add(1)
		}
		go answerDNS(far, known)
		return near, nil
	}}
	e := zooidtest.NewServer(t)
	c := connect(t, strings.Replace(e.Addr(), "127.0.0.1", "zk.test.", 1), client.Options{})
	forgotten.Store(true)
	e.Servers[0].Stop()
	e.Servers[0].Start()
	check(t, cluster.Await("the name was asked for again and again", func() bool { return failures.Load() > 4 }))
	if state := c.Status().State; state != client.Disconnected {
		t.Errorf("without the name, it is %v", state)
	}
	forgotten.Store(false)
	check(t, c.Sync(t.Context()))
}
