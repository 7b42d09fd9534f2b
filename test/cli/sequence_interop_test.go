//go:build interop

package cli

import (
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestApacheIsMadeToCountUpToABound(t *testing.T) {
	t.Parallel()
	u := start(t, cluster.Options{Voters: cluster.Apache.Times(1)})
	testNextName(u)
	testSample(u)
	u.feed(withCounter(100_007)).warns("import /far", "gets 100000, not 100007", "at most 100000")
	u.feed(withCounter(100_007)).ok("import /far --overwrite")
	u.prints("create -s /far/n-", "/far/n-0000100007\n")
}

func TestUndoOnApache(t *testing.T) { t.Parallel(); testUndo(t, cluster.Apache) }

func TestApacheForwardsAndAppliesARaisedCounter(t *testing.T) {
	t.Parallel()
	c, leader := harness.Start(t, cluster.Options{Voters: []cluster.Kind{cluster.Apache, cluster.Zooid, cluster.Zooid}, Proxied: true})
	apache := c.Servers[0]
	if leader == apache {
		harness.Check(t, c.Elect(c.Servers[2]))
	}
	u := user{t: t, servers: c, env: []string{"ZOOID_SERVER=" + apache.Addr()}}
	u.feed(withCounter(1_500_000_000)).ok("import /q")
	u.prints("create -s /q/n-", "/q/n-1500000000\n")
	harness.Must(cluster.OneTree(c.Servers...))
	if n := harness.Metric(t, apache, "zk_digest_mismatches_count"); n != 0 {
		t.Errorf("Apache counts %d digest mismatches", n)
	}
	harness.Check(t, c.Complaints())
}

func TestApacheLoadsALogWithARaisedCounter(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	u.feed(withCounter(1_500_000_000)).ok("import /q")
	s := u.servers.Servers[0]
	s.Kill()
	harness.Check(t, s.StartAs(cluster.Apache))
	harness.AwaitLeader(t, u.servers)
	u.prints("create -s /q/n-", "/q/n-1500000000\n")
	harness.Check(t, u.servers.Complaints())
}
