package monitoring

import (
	"maps"
	"strconv"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// start returns a cluster that serves, and its leader. Spare port 0 is the admin
// port, and 1 is zooid's metrics port.
func start(t *testing.T, voters []cluster.Kind, settings map[string]string, switches ...string) (*cluster.Cluster, *cluster.Server) {
	t.Helper()
	return harness.StartWithoutPings(t, cluster.Options{Voters: voters, Switches: switches, Each: func(s *cluster.Server, all map[string]string) {
		maps.Copy(all, map[string]string{
			"admin.enableServer": "true", "admin.serverAddress": "127.0.0.1", "admin.serverPort": strconv.Itoa(s.SparePort(0)),
			"admin.rateLimiterIntervalInMS": "0", "DigestAuthenticationProvider.superDigest": harness.Digest("super:hunter2"),
		})
		if s.Kind() == cluster.Zooid {
			all["metricsProvider.className"] = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"
			all["metricsProvider.httpHost"], all["metricsProvider.httpPort"] = "127.0.0.1", strconv.Itoa(s.SparePort(1))
		}
		maps.Copy(all, settings)
	}})
}

func standalone(t *testing.T, settings map[string]string) *cluster.Server {
	t.Helper()
	_, s := start(t, cluster.Zooid.Times(1), settings)
	return s
}

// populate gives the server a session with an ephemeral node and a watch.
func populate(t *testing.T, s *cluster.Server) *harness.Client {
	t.Helper()
	c := harness.Connect(t, s)
	c.OK(rawclient.Create("/e", nil, wire.Ephemeral))
	c.OK(rawclient.GetData("/e", true), rawclient.GetChildren("/", true))
	return c
}
