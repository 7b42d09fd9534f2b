package test

import (
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

const reapOften = "-Dznode.container.checkIntervalMs=50"

func TestContainerGoesWithItsLastChild(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		for _, path := range []string{"/unused", "/occupied", "/outer", "/outer/inner"} {
			c.OK(rawclient.Create(path, nil, wire.Container))
		}
		c.OK(create("/occupied/a", ""), create("/outer/inner/a", ""), rawclient.Exists("/outer", true), remove("/outer/inner/a"))

		harness.Eventually(t, "the emptied containers are gone", func() bool { return !c.Has("/outer") })
		c.WantEvents(event(wire.NodeDeleted, "/outer"))
		c.OK(get("/unused"), get("/occupied"))
	}, reapOften)
}

func TestTTLNodeGoesWhenIdleAndChildless(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		const ttl = 300 * time.Millisecond
		c := harness.Connect(t, s)
		began := time.Now()
		c.OK(rawclient.Multi(
			rawclient.CreateTTL("/long", nil, time.Hour), rawclient.CreateTTL("/idle", nil, ttl),
			rawclient.CreateTTL("/parent", nil, time.Millisecond), create("/parent/a", "")))

		harness.Eventually(t, "the idle node is gone", func() bool { return !c.Has("/idle") })
		if lived := time.Since(began); lived < ttl {
			t.Errorf("a node with a TTL of %v lived %v", ttl, lived)
		}
		c.OK(get("/long"), remove("/parent/a"))
		harness.Eventually(t, "the emptied node is gone", func() bool { return !c.Has("/parent") })
	}, reapOften, "-Dzookeeper.extendedTypesEnabled=true")
}

func TestTTLNodesAreOffByDefault(t *testing.T) {
	t.Parallel()
	harness.Connect(t, standalone(t)).Want(wire.Unimplemented, rawclient.CreateTTL("/a", nil, time.Hour))
}

func TestSuperDigestPassesEveryACL(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, _ *cluster.Cluster, s *cluster.Server) {
		c := harness.Connect(t, s)
		c.OK(rawclient.CreateWithACL("/a", nil, harness.ACL(wire.PermRead, "digest", userDigest)))
		guarded := []rawclient.Request{get("/a"), set("/a", ""), create("/a/b", ""), rawclient.GetACL("/a")}
		c.OK(rawclient.Auth("digest", "super:guess"))
		c.Want(wire.NoAuth, guarded...)
		c.OK(rawclient.Auth("digest", "super:secret"))
		c.OK(guarded...)
		// An identity belongs to the connection, so the resumed session is no longer the
		// super user.
		c.MoveTo(s).Want(wire.NoAuth, guarded...)
	}, "-Dzookeeper.DigestAuthenticationProvider.superDigest="+harness.Digest("super:secret"))
}

func TestLeaderServesNoKeepsClientsOffTheLeader(t *testing.T) {
	t.Parallel()
	servers := cluster.ForTest(t, cluster.Options{
		Voters: cluster.Zooid.Times(3), Settings: map[string]string{"leaderServes": "no"},
	})
	// With leaderServes=no the leader may not answer srvr, so take the one server that is
	// not a follower.
	var leader *cluster.Server
	harness.Eventually(t, "two servers follow", func() bool {
		followers := 0
		for _, s := range servers.Servers {
			if status, _ := s.Status(); status.Mode == cluster.Follower {
				followers++
			} else {
				leader = s
			}
		}
		return followers == 2
	})
	for _, s := range servers.VotersBut(leader) {
		harness.Connect(t, s).OK(set("/", ""))
	}
	if _, err := rawclient.Dial(leader.Addr(), rawclient.NewSession(harness.LongSession)); !rawclient.IsClosed(err) {
		t.Errorf("a handshake with the leader got %v, want a closed connection", err)
	}
}

func TestFourLetterWordsDescribeTheEnsemble(t *testing.T) {
	t.Parallel()
	servers, leader := ensemble(t, 3)
	harness.Connect(t, leader).OK(createEphemeral("/a"), rawclient.GetData("/a", true))
	for word, want := range map[string]string{
		"ruok": "imok", "isro": "rw", "srvr": "Node count: 6\n", "stat": "Clients:\n /127.0.0.1:",
		"conf": "tickTime=250\n", "envi": "zookeeper.version=3.", "mntr": "zk_server_state\tleader\n",
	} {
		if got, err := leader.Word(word); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s gave %q, %v; want %q in it", word, got, err, want)
		}
	}
	for key, want := range map[string]int{
		"zk_synced_followers": len(servers.Servers) - 1, "zk_ephemerals_count": 1, "zk_watch_count": 1,
	} {
		if got, err := leader.Metric(key); err != nil || got != int64(want) {
			t.Errorf("%s is %d, %v; want %d", key, got, err, want)
		}
	}
}
