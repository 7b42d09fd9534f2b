package test

import (
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// shortSession is the shortest session timeout that the servers grant.
const shortSession = 2 * time.Second

// size returns n, or a fifth of n under -short.
func size(n int) int {
	if testing.Short() {
		return max(1, n/5)
	}
	return n
}

// ensemble starts n zooid voters, and returns them and their leader. If n is 1, the
// server is standalone.
func ensemble(t *testing.T, n int) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	return harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(n)})
}

// standalone starts one zooid with the given -D switches.
func standalone(t *testing.T, switches ...string) *cluster.Server {
	t.Helper()
	_, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(1), Switches: switches})
	return s
}

// inBothModes runs test twice: on a standalone server, and on an ensemble of three. In
// the ensemble, the server that it passes to test is a follower.
func inBothModes(t *testing.T, test func(*testing.T, *cluster.Cluster, *cluster.Server), switches ...string) {
	for name, n := range map[string]int{"standalone": 1, "ensemble": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, s := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(n), Switches: switches})
			if n > 1 {
				s = c.VotersBut(s)[0]
			}
			test(t, c, s)
		})
	}
}

// adminAddr returns the address of the admin port of the server's latest process. The
// kernel chose the port, so the address is read from the log.
func adminAddr(t *testing.T, s *cluster.Server) string {
	t.Helper()
	harness.AwaitLog(t, s, " admin=")
	log := s.Log()
	return strings.Fields(log[strings.LastIndex(log, " admin=")+len(" admin="):])[0]
}
