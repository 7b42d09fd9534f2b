package test

import (
	"fmt"
	"testing"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// threeAndASpare starts three members, and a fourth server that is not in their
// configuration and has no vote. The server lines have no client ports. The returned
// function runs "zooid member" with args, and checks its exit code and its output.
func threeAndASpare(t *testing.T) (c *cluster.Cluster, member func(code int, want string, args ...string)) {
	t.Helper()
	c, _ = harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(4), Settings: map[string]string{"reconfigEnabled": "true"}, Switches: []string{"-Dzookeeper.skipACL=yes"},
		Each: func(s *cluster.Server, settings map[string]string) {
			settings["server.4"] = ""
			if s.ID == 4 {
				settings["server.4"] = peerPorts(s) + ":observer"
			}
		},
	})
	return c, func(code int, want string, args ...string) {
		t.Helper()
		harness.AwaitLeader(t, c)
		harness.Zooid(t, c, append([]string{"member", "--server", c.Servers[0].Addr()}, args...), code, want)
	}
}

func TestMemberAddOfAStoppedServerNeedsForce(t *testing.T) {
	t.Parallel()
	c, member := threeAndASpare(t)
	spare := c.Servers[3]
	spare.Kill()
	member(1, "server.4", "add", memberLine(spare, "participant"))
	member(0, "observer", "add", memberLine(spare, "observer"))
	member(1, "--force", "add", memberLine(spare, "participant"))
	member(0, "", "add", "--force", memberLine(spare, "participant"))
	harness.Zooid(t, c, []string{"status", "--server", c.ConnectString()}, 0, "3 of 4 voters")
}

func TestDeadMemberIsReplacedWithoutForce(t *testing.T) {
	t.Parallel()
	c, member := threeAndASpare(t)
	dead, other := c.Servers[1], c.Servers[2]
	if harness.AwaitLeader(t, c) == dead {
		dead, other = other, dead
	}
	dead.Kill()
	member(0, spareAddr(c), "add", memberLine(c.Servers[3], "participant"))
	member(1, fmt.Sprint("server.", dead.ID), "remove", fmt.Sprint(other.ID))
	member(1, "--force", "remove", "4")
	member(1, "--force", "add", memberLine(other, "observer"))
	member(0, "", "remove", fmt.Sprint(dead.ID))
	harness.Zooid(t, c, []string{"status", "--server", c.Servers[0].Addr() + "," + other.Addr() + "," + spareAddr(c), "--wait"}, 0, "3 of 3 voters")
}

func spareAddr(c *cluster.Cluster) string { return c.Servers[3].Addr() }
