//go:build interop

package client

import (
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/test/client/suite"
)

func TestAgainstApache(t *testing.T) { suite.Run(t, startApache) }

func startApache(t *testing.T, n int, config ...string) suite.Ensemble {
	// Turn fips-mode off: it is on by default, and Apache 3.9 then refuses DIGEST-MD5.
	opts := cluster.Options{Voters: cluster.Apache.Times(n), Settings: map[string]string{"forceSync": "no", "fips-mode": "false"}, Proxied: true}
	for _, line := range config {
		if key, value, _ := strings.Cut(line, "="); strings.HasPrefix(key, "-D") {
			opts.Switches = append(opts.Switches, line)
		} else {
			opts.Settings[key] = value
		}
	}
	if opts.Settings["client.portUnification"] != "" {
		opts.Settings["serverCnxnFactory"] = "org.apache.zookeeper.server.NettyServerCnxnFactory"
		opts.Settings["authProvider.x509"] = "org.apache.zookeeper.server.auth.X509AuthenticationProvider"
	}
	c := cluster.ForTest(t, opts)
	leader := func() int {
		s, err := c.AwaitLeader()
		if err != nil {
			t.Error(err)
		}
		return slices.Index(c.Servers, s)
	}
	if leader() < 0 {
		t.FailNow()
	}
	return suite.Ensemble{
		Addrs: c.Addrs(), Leader: leader,
		Stop:    func(i int) { c.Servers[i].Kill() },
		Isolate: func(i int) { c.Network.Split(c.Servers[i:i+1], c.VotersBut(c.Servers[i])) },
		Sever:   func(i int) { c.Isolate(c.Servers[i]) },
		Rejoin:  func(int) { c.Network.Heal() },
	}
}
