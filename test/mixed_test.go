//go:build interop

package test

import (
	"fmt"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// electLast restarts the leader until the server with the highest id leads. That server
// wins an election among equal histories, but only if its vote arrives in time, so
// several attempts may be needed.
func electLast(t *testing.T, c *cluster.Cluster) *cluster.Server {
	t.Helper()
	wanted := c.Servers[2]
	for range 5 {
		leader := harness.AwaitLeader(t, c)
		if leader == wanted {
			return leader
		}
		leader.Kill()
		harness.AwaitLeader(t, c)
		harness.Check(t, leader.Start())
	}
	t.Fatalf("%v never came to lead", wanted)
	return nil
}

func TestMixedEnsemble(t *testing.T) {
	t.Parallel()
	for leads, follows := range map[cluster.Kind]cluster.Kind{cluster.Zooid: cluster.Apache, cluster.Apache: cluster.Zooid} {
		t.Run(string(leads)+" leads", func(t *testing.T) {
			t.Parallel()
			servers := cluster.ForTest(t, cluster.Options{
				Voters: []cluster.Kind{follows, follows, leads}, Switches: []string{"-Dzookeeper.extendedTypesEnabled=true"},
			})
			leader := electLast(t, servers)
			harness.Check(t, servers.Nudge(t.Context()))
			follower := servers.Servers[0]

			watcher := harness.Connect(t, follower)
			for _, s := range servers.Servers {
				root := fmt.Sprintf("/via%d", s.ID)
				watcher.Want(wire.NoNode, rawclient.Exists(root, true))
				c := writeEveryKind(t, s, root)
				watcher.WantEvents(event(wire.NodeCreated, root))
				c.MoveTo(servers.Servers[s.ID%3]).OK(set(root+"/mine", "moved"))
			}
			harness.Dial(t, follower, rawclient.NewSession(shortSession)).OK(createEphemeral("/silent"))
			harness.Eventually(t, "a silent session expires", func() bool { return !watcher.Has("/silent") })
			wantOneTree(t, servers.Servers)

			// Restart a follower twice. It must catch up first from its existing data, and
			// then from an empty directory.
			writes := startLedger(t, servers)
			writes.awaitProgress(servers.Servers...)
			follower.Kill()
			writes.awaitProgress(leader)
			harness.Check(t, follower.Start())
			writes.awaitProgress(follower)
			follower.Kill()
			harness.Wipe(t, follower)
			harness.Check(t, follower.Start())
			writes.awaitProgress(follower)

			// Kill the leader. A server of the other kind takes over, and the old leader must
			// rejoin as its follower.
			leader.Kill()
			writes.awaitProgress(servers.VotersBut(leader)...)
			harness.Check(t, leader.Start())
			writes.awaitProgress(servers.Servers...)
			writes.audit(servers.Servers)
			harness.Check(t, servers.Complaints())
			for _, s := range servers.Servers {
				if s.Kind() == cluster.Apache {
					wantNoDigestMismatch(t, s)
				}
			}
		})
	}
}
