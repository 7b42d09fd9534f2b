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

// start returns a serving cluster and its leader. Each server has its admin port on
// SparePort(0), and each zooid server has its metrics port on SparePort(1).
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
