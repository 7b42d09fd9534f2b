package faults

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// shortTimeouts returns settings under which a silent peer is soon given up.
func shortTimeouts() map[string]string {
	return map[string]string{"zooid.silenceLimit": "500", "syncLimit": "8", "initLimit": "20", "snapCount": "2000"}
}

// start returns an ensemble with empty nodes at keys.
func start(t *testing.T, kinds []cluster.Kind, settings map[string]string, keys ...string) *cluster.Cluster {
	t.Helper()
	// Apache reports a digest mismatch now and then when it replays its own log over
	// its own fuzzy snapshot. With none taken under load, any that it reports counts.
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

// electKind returns a leader of that kind, or fails the test.
func electKind(t *testing.T, c *cluster.Cluster, kind cluster.Kind) *cluster.Server {
	t.Helper()
	leader := harness.AwaitLeader(t, c)
	if leader.Kind() != kind {
		leader = c.Voter(kind)
		harness.Check(t, c.Elect(leader))
	}
	return leader
}

// repeatUntilDone repeats a request until it gets OK, or the code that a repeat would get.
func repeatUntilDone(t *testing.T, s *cluster.Server, request rawclient.Request, repeated wire.Code) {
	t.Helper()
	harness.Eventually(t, s.String()+" takes a write", func() bool {
		conn := harness.AwaitSession(t, s, harness.LongSession)
		defer conn.Close()
		replies, err := conn.Do(request)
		return err == nil && (replies[0].Code == wire.OK || replies[0].Code == repeated)
	})
}
