package test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

var (
	soak      = flag.Duration("soak", 3*time.Second, "length of each case of TestNoElection")
	soakNodes = flag.Int("soak-nodes", 20_000, "size of the tree in TestNoElection")
)

// usualTimeouts returns the timeouts of a typical zoo.cfg, to replace the short timeouts
// that tests have by default.
func usualTimeouts() map[string]string {
	return map[string]string{"tickTime": "2000", "initLimit": "10", "syncLimit": "5", "minSessionTimeout": "4000"}
}

// A followerFault injects a fault into the follower given as `victim`. It is called twice a
// second, and the argument `beat` counts the calls.
type followerFault func(t *testing.T, c *cluster.Cluster, leader, victim *cluster.Server, beat int)

func slowFollower(_ *testing.T, c *cluster.Cluster, leader, victim *cluster.Server, _ int) {
	c.Network.Slow(leader, victim, 100*time.Millisecond)
	c.Network.Slow(victim, leader, 100*time.Millisecond)
}

func cutOffFollower(_ *testing.T, c *cluster.Cluster, _, victim *cluster.Server, _ int) {
	c.Network.Split([]*cluster.Server{victim}, c.VotersBut(victim))
}

// flappingFollower repeats four faults in turn: it restarts the follower, pauses it, and cuts
// each direction of its link with the leader. Every fault except the restart lasts longer than
// zooid.silenceLimit, the timeout for a silent peer.
func flappingFollower(t *testing.T, c *cluster.Cluster, leader, victim *cluster.Server, beat int) {
	switch beat % 18 {
	case 0:
		victim.Kill()
		harness.Check(t, victim.Start())
	case 2:
		harness.Check(t, victim.Pause())
	case 5:
		harness.Check(t, victim.Resume())
	case 7:
		c.Network.Cut(leader, victim)
	case 12:
		c.Network.Cut(victim, leader)
	case 10, 15:
		c.Network.Heal()
	}
}

// TestNoElection checks that neither load nor one faulty follower causes an election.
// For the full run, which takes ten minutes for each case:
//
//	go test ./test -v -run TestNoElection -timeout 0 -soak 10m -soak-nodes 1000000
func TestNoElection(t *testing.T) {
	t.Run("at saturation", func(t *testing.T) { testNoElection(t, nil, false) })
	t.Run("during snapshots", func(t *testing.T) { testNoElection(t, nil, true) })
	t.Run("with a slow follower", func(t *testing.T) { testNoElection(t, slowFollower, false) })
	t.Run("with a flapping follower", func(t *testing.T) { testNoElection(t, flappingFollower, false) })
	t.Run("with a follower cut off", func(t *testing.T) { testNoElection(t, cutOffFollower, false) })
}

func testNoElection(t *testing.T, inject followerFault, snapshots bool) {
	settings := usualTimeouts()
	if snapshots {
		settings["snapCount"] = "1000"
	}
	c, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: settings, Proxied: inject != nil})
	victim, healthy := c.VotersBut(leader)[0], c.Servers
	if inject != nil {
		healthy = c.VotersBut(victim)
	}
	wantNoElection := forbidElections(t, healthy)
	fill(harness.Connect(t, leader), "/bulk", size(*soakNodes), wire.Persistent)
	load := startPressure(t, healthy, size(8))

	const taken = "zk_zooid_snapshots"
	began, before, beats := time.Now(), harness.Metric(t, leader, taken), time.Tick(500*time.Millisecond)
	for beat := 0; time.Since(began) < *soak && !t.Failed(); beat++ {
		if inject != nil {
			inject(t, c, leader, victim, beat)
		}
		<-beats
		wantNoElection()
		for _, s := range c.Servers {
			purge(t, s)
		}
	}
	if snapshots {
		harness.Eventually(t, "snapshots repeat", func() bool { return harness.Metric(t, leader, taken) >= before+2 })
	}
	load.awaitProgress()
	load.stop()
	t.Logf("%d writes and as many reads in %v; the leader took %d snapshots",
		load.total(), time.Since(began).Round(time.Millisecond), harness.Metric(t, leader, taken)-before)

	// The follower's return must not cause an election either.
	if inject != nil {
		c.Network.Heal()
		harness.Check(t, victim.Resume())
	}
	harness.Connect(t, leader).OK(create("/end", ""))
	harness.AwaitLeader(t, c)
	if !harness.Connect(t, victim).Has("/end") {
		t.Errorf("%v did not catch up", victim)
	}
	wantNoElection()
}

// purge deletes all but the newest three snapshots and the logs that they need, as an
// operator's cron job would. autopurge runs at most once an hour, and a long run would
// fill the disk before then.
func purge(t *testing.T, s *cluster.Server) {
	zxid := func(path string) int64 {
		z, _ := strconv.ParseInt(strings.TrimPrefix(filepath.Ext(path), "."), 16, 64)
		return z
	}
	inOrder := func(pattern string) []string {
		return slices.SortedFunc(slices.Values(s.Files(pattern)), func(a, b string) int { return cmp.Compare(zxid(a), zxid(b)) })
	}
	snaps, logs := inOrder("snapshot.*"), inOrder("log.*")
	surplus := len(snaps) - 3
	if surplus <= 0 {
		return
	}
	logs = slices.DeleteFunc(logs, func(path string) bool { return zxid(path) > zxid(snaps[surplus]) })
	for _, path := range slices.Concat(snaps[:surplus], logs[:max(0, len(logs)-1)]) {
		if err := os.Remove(path); !os.IsNotExist(err) {
			harness.Check(t, err)
		}
	}
}
