package cluster

import (
	"io"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestNudgingGoesOnWhileAPingIsStuck(t *testing.T) {
	listener, err := listen(0)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	addr, hello := listener.Addr().String(), rawclient.NewSession(time.Minute)
	go func() {
		if conn, err := rawclient.Dial(addr, hello); err == nil {
			keepPinging(t.Context(), addr, conn)
		}
	}()
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	_ = server.SetDeadline(time.Now().Add(20 * time.Second))
	if _, err := server.Write(hello.AppendServer(nil)); err != nil {
		t.Fatal(err)
	}
	want := len(hello.AppendClient(nil)) + 3*len(rawclient.Ping().Append(nil, wire.XidPing))
	if n, err := io.CopyN(io.Discard, server, int64(want)); err != nil {
		t.Fatalf("a server that answers no ping got %d bytes, want the %d of a handshake and three pings: %v", n, want, err)
	}
}
