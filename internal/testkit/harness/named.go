package harness

import (
	"fmt"
	"net"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

// StartWithClientAddrs starts an ensemble whose membership names each voter's client address.
// It returns the ensemble and its leader.
func StartWithClientAddrs(t testing.TB, voters []cluster.Kind) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	c, lines := cluster.ForTest(t, cluster.Options{Voters: voters, Stopped: true}), map[string]string{}
	for _, s := range c.Servers {
		quorum, election := s.PeerAddrs()
		_, port, err := net.SplitHostPort(election)
		Check(t, err)
		lines[fmt.Sprintf("server.%d", s.ID)] = fmt.Sprintf("%s:%s;%s", quorum, port, s.Addr())
	}
	for _, s := range c.Servers {
		Check(t, s.Configure(lines))
		Check(t, s.Start())
	}
	return c, AwaitLeader(t, c)
}
