package tls

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

const (
	password = "made=up#1:x"
	patience = 60 * time.Second
)

type settings = map[string]string

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

// standalone starts a zooid server with its secure client port on SparePort(0).
func standalone(t *testing.T, s settings) *cluster.Server {
	t.Helper()
	return standaloneOf(t, cluster.Zooid, s)
}

func standaloneOf(t *testing.T, kind cluster.Kind, s settings, switches ...string) *cluster.Server {
	t.Helper()
	c := cluster.ForTest(t, cluster.Options{Voters: kind.Times(1), Settings: s, Switches: switches, Each: func(server *cluster.Server, s settings) {
		s["secureClientPort"], s["secureClientPortAddress"] = strconv.Itoa(server.SparePort(0)), "127.0.0.1"
	}})
	return harness.AwaitLeader(t, c)
}

func dial(addr string, cfg *tls.Config) (net.Conn, error) {
	if cfg == nil {
		return net.DialTimeout("tcp", addr, patience)
	}
	return tls.DialWithDialer(&net.Dialer{Timeout: patience}, "tcp", addr, cfg)
}

// The function `answers` reports whether the server at addr answers ruok with imok, and then
// closes the connection cleanly. If cfg is nil, the connection does not use TLS.
func answers(addr string, cfg *tls.Config) bool {
	conn, err := dial(addr, cfg)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, "ruok")
	answer, err := io.ReadAll(conn)
	return err == nil && string(answer) == "imok"
}

func connect(t *testing.T, addr string, cfg *tls.Config) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect([]string{addr}, patience, zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxConnBufferSize(2<<20),
		zk.WithDialer(func(_, addr string, _ time.Duration) (net.Conn, error) { return dial(addr, cfg) }))
	harness.Check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// wantReplication writes through each server, and checks that every server returns the
// data.
func wantReplication(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	harness.AwaitLeader(t, c)
	var conns []*zk.Conn
	for _, s := range c.Servers {
		conn := connect(t, s.Addr(), nil)
		defer conn.Close()
		conns = append(conns, conn)
	}
	data := strings.Repeat("several TLS records ", 5000)
	for _, writer := range conns {
		path, err := writer.Create("/n", []byte(data), zk.FlagSequence, zk.WorldACL(zk.PermAll))
		harness.Check(t, err)
		for _, reader := range conns {
			_, err := reader.Sync(path)
			harness.Check(t, err)
			if got, _, err := reader.Get(path); err != nil || string(got) != data {
				t.Fatalf("%s has %d bytes of %d: %v", reader.Server(), len(got), len(data), err)
			}
		}
	}
}

// rollToTLS switches an ensemble from plain connections between its servers to TLS
// (sslQuorum), by restarting one server at a time.
func rollToTLS(t *testing.T, opts cluster.Options) {
	ca := newAuthority()
	opts.Settings = stores(t, "ssl.quorum.", ca.issue("node", "127.0.0.1"), ca, nil)
	c := cluster.ForTest(t, opts)
	wantReplication(t, c)
	for _, step := range []settings{{"portUnification": "true"}, {"sslQuorum": "true"}, {"portUnification": "false"}} {
		for _, s := range c.Servers {
			harness.Check(t, s.Configure(step))
			harness.Check(t, s.Stop())
			harness.Check(t, s.Start())
			harness.AwaitLeader(t, c)
		}
		wantReplication(t, c)
	}
}
