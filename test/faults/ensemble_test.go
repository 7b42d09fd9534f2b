package faults

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// shortTimeouts returns settings with which a server quickly gives up on a silent peer.
func shortTimeouts() map[string]string {
	return map[string]string{"zooid.silenceLimit": "500", "syncLimit": "8", "initLimit": "20", "snapCount": "2000"}
}

// start starts an ensemble behind proxies, and creates an empty znode for each key.
func start(t *testing.T, kinds []cluster.Kind, settings map[string]string, keys ...string) *cluster.Cluster {
	t.Helper()
	// Keep Apache from taking snapshots under load. It sometimes reports a false digest
	// mismatch when it replays its log over its own fuzzy snapshot. Without such
	// snapshots, every mismatch that it reports is real.
	exactOnly := func(s *cluster.Server, own map[string]string) {
		if s.Kind() == cluster.Apache {
			own["snapCount"] = "10000000"
		}
	}
	c, leader := harness.Start(t, cluster.Options{Voters: kinds, Proxied: true, Settings: settings, Each: exactOnly})
	for _, key := range keys {
		repeatUntilDone(t, leader, rawclient.Create(key, nil, wire.Persistent), wire.NodeExists)
	}
	return c
}

// electKind makes a server of the given kind the leader, unless one already leads, and
// returns the leader.
func electKind(t *testing.T, c *cluster.Cluster, kind cluster.Kind) *cluster.Server {
	t.Helper()
	leader := harness.AwaitLeader(t, c)
	if leader.Kind() != kind {
		leader = c.Voter(kind)
		harness.Check(t, c.Elect(leader))
	}
	return leader
}

// repeatUntilDone sends a request again and again until it has taken effect. The reply must be
// OK, or have the code given in the parameter `repeated`. That code shows that an earlier
// attempt succeeded.
func repeatUntilDone(t *testing.T, s *cluster.Server, request rawclient.Request, repeated wire.Code) {
	t.Helper()
	harness.Eventually(t, s.String()+" takes a write", func() bool {
		conn := harness.AwaitSession(t, s, harness.LongSession)
		defer conn.Close()
		replies, err := conn.Do(request)
		return err == nil && (replies[0].Code == wire.OK || replies[0].Code == repeated)
	})
}
