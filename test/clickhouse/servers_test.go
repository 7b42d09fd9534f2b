package clickhouse

import (
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// start starts servers with Keeper's dialect and that whitelist, and waits until all announce its features.
func start(t *testing.T, voters int, whitelist string) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	c, _ := harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(voters), Admin: true,
		Settings: map[string]string{"zooid.keeper": "true", "4lw.commands.whitelist": whitelist, "audit.enable": "true"},
	})
	for _, s := range c.Servers {
		harness.Eventually(t, "the features are announced", func() bool { return harness.Word(t, s, "apiv") == "2" })
	}
	return c, harness.AwaitLeader(t, c)
}

// listen serves a new loopback port until the test ends, and returns its address.
func listen(t *testing.T, serve func(net.Conn)) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return l.Addr().String()
}

func readFrame(in io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(in, frame)
	return frame, err
}
