package cluster

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestProxyRewritesTheHelloAndCutsOneWay(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	send := func(conn net.Conn, text string) {
		t.Helper()
		_, err := io.WriteString(conn, text)
		check(err)
	}
	expect := func(conn net.Conn, want string, within time.Duration) {
		t.Helper()
		check(conn.SetReadDeadline(time.Now().Add(within)))
		got := make([]byte, max(1, len(want)))
		if n, err := io.ReadFull(conn, got); string(got[:n]) != want {
			t.Fatalf("got %q, %v; want %q", got[:n], err, want)
		}
	}
	hello := func(addr string) string {
		return string(wire.AppendString(wire.AppendLong(wire.AppendLong(nil, int64(-65536)), int64(1)), addr))
	}

	listener, err := listen(0)
	check(err)
	defer listener.Close()
	a, b := &Server{}, &Server{ports: ports{election: listener.Addr().(*net.TCPAddr).Port}}
	var n Network
	defer n.close()
	check(n.open([]*Server{a, b}))
	atA, err := net.Dial("tcp", n.routes[pair{a, b}].election.listener.Addr().String())
	check(err)
	defer atA.Close()
	atB, err := listener.Accept()
	check(err)
	defer atB.Close()

	send(atA, hello("127.0.0.1:1"))
	expect(atB, hello(n.routes[pair{b, a}].election.listener.Addr().String()), patience)

	n.Cut(a, b)
	send(atA, "held")
	send(atB, "passes")
	expect(atA, "passes", patience)
	expect(atB, "", 50*time.Millisecond)
	n.Heal()
	expect(atB, "held", patience)
}
