package cli

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// The constant `stubborn` is an sh script that starts a child process. Both processes ignore
// SIGTERM, and both keep the named pipe $0 open for as long as they live.
const stubborn = `trap "" TERM; exec 3>"$0"; sleep 120 & echo started; wait`

func testLock(u user) {
	holder := u.background("lock", "/l", "--", "sh", "-c", `trap "exit 42" TERM; sleep 120 & echo $ZOOID_LOCK_TOKEN; wait`)
	first := harness.Must(strconv.Atoi(holder.line()))
	u.fails("lock /l --try -- true", 6, "held")
	u.fails("lock /l --wait 100ms -- true", 6, "held")
	u.fails("lock /l -- no-such-program", 127, "not found")
	waiter := u.background("lock", "/l", "--", "sh", "-c", "echo $ZOOID_LOCK_TOKEN; sleep 120 &")
	_ = holder.Process.Signal(syscall.SIGTERM)
	holder.exits(42)
	if second := harness.Must(strconv.Atoi(waiter.line())); second <= first {
		u.t.Errorf("token %d came after %d", second, first)
	}
	waiter.rest()
	waiter.exits(0)
}

func TestLockedCommandEndsBeforeItsSession(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP, "cut off": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := standalone(t)
			relay := newRelay(u)
			pipe := filepath.Join(t.TempDir(), "alive")
			harness.Check(t, syscall.Mkfifo(pipe, 0o600))
			holder := u.background("lock", "/l", "--server", relay.Addr().String(), "--session-timeout", "4s", "--", "sh", "-c", stubborn, pipe)
			alive := harness.Must(os.Open(pipe))
			defer alive.Close()
			holder.line()
			c := harness.Must(client.Connect(t.Context(), u.servers.ConnectString(), client.Options{}))
			defer c.Close()
			if fault == 0 {
				relay.cut()
			} else {
				_ = holder.Process.Signal(fault)
			}
			harness.Must(io.ReadAll(alive))
			if names, _, err := c.Children(t.Context(), "/l"); len(names) != 1 {
				t.Errorf("the command outlived its lock: %v, %v", names, err)
			}
			if fault != syscall.SIGKILL {
				_ = holder.Process.Signal(syscall.SIGCONT)
				holder.exits(10)
			}
		})
	}
}

// A relay forwards one client connection to the server. The function `cut` closes the relay's
// connection to the server.
type relay struct {
	net.Listener
	cut context.CancelFunc
}

func newRelay(u user) relay {
	ctx, cut := context.WithCancel(u.t.Context())
	listener := harness.Must(net.Listen("tcp", "127.0.0.1:0"))
	server := harness.Must(net.Dial("tcp", u.servers.Addrs()[0]))
	context.AfterFunc(ctx, func() { listener.Close(); server.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			go func() { _, _ = io.Copy(server, conn) }()
			_, _ = io.Copy(conn, server)
		}
	}()
	return relay{listener, cut}
}

func TestWriteWithoutReplyHasItsOwnCode(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	listener := harness.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	server := harness.Must(net.Dial("tcp", u.servers.Addrs()[0]))
	defer server.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer listener.Close()
		defer conn.Close()
		go func() { _, _ = io.Copy(conn, server) }()
		for buf := make([]byte, 4096); ; {
			n, err := conn.Read(buf)
			if err != nil || bytes.Contains(buf[:n], []byte("/lost")) {
				return
			}
			_, _ = server.Write(buf[:n])
		}
	}()
	u.fails("create /lost --server "+listener.Addr().String(), 9, "unknown")
}
