package keeper

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestFlagsNeedEveryVoterAndOutlastFailures(t *testing.T) {
	t.Parallel()
	e, leader := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: withKeeper(nil)})
	awaitFlags(t, allFlags, e.Servers...)
	odd, other := e.VotersBut(leader)[0], e.VotersBut(leader)[1]
	c := harness.Connect(t, other)
	quorumAddr, _ := leader.PeerAddrs()
	harness.WantContains(t, string(c.OK(get(wire.KeeperConfigPath)).Data()), fmt.Sprintf("server.%d=%s;participant;1", leader.ID, quorumAddr))
	c.OK(rawclient.GetData(wire.FeatureFlagsPath, true))

	restart(t, odd, "false")
	awaitFlags(t, noFlags, leader, other)
	c.WantEvents(event(wire.NodeDataChanged, wire.FeatureFlagsPath))
	c.OK(ensure("/a"))
	restart(t, odd, "true")
	awaitFlags(t, allFlags, e.Servers...)

	leader.Kill()
	harness.AwaitLeader(t, e)
	wantFlags(t, allFlags, odd, other)
	c.OK(ensure("/b"))
	// Each of the two has to learn from the other what the third one runs.
	for _, s := range []*cluster.Server{odd, other} {
		restart(t, s, "true")
		harness.AwaitLeader(t, e)
		wantFlags(t, allFlags, odd, other)
	}
}

// writeEverything sends each of Keeper's writes below root, and leaves root and root/kept.
func writeEverything(root string) []rawclient.Request {
	return []rawclient.Request{
		ensure(root), ensure(root), rawclient.CreateIfNotExists(root+"/a", nil, wire.Container), ensure(root + "/a/b"),
		rawclient.CreateIfNotExists(root+"/a/e", nil, wire.Ephemeral), rawclient.Check(root, 0), rawclient.CheckNotExists(root+"/none/none", 0),
		rawclient.CheckStat(root, 0, anyStat()), rawclient.TryRemove(root, 0), rawclient.Multi(rawclient.RemoveRecursive(root, 9), create("/none/none")),
		rawclient.Multi(rawclient.RemoveRecursive(root+"/a", 3), ensure(root+"/a"), ensure(root+"/a/b"), rawclient.TryRemove(root+"/a/b", 0)),
		rawclient.RemoveRecursive(root+"/a", 1), rawclient.RemoveRecursive(root+"/a", 1), ensure(root + "/kept"),
	}
}

// outliveAStranger has the last of three servers run without the dialect, first as a follower and then as
// the leader. The function `estrange` starts it in that way. The cluster must be proxied.
func outliveAStranger(t *testing.T, e *cluster.Cluster, estrange func(*cluster.Server)) {
	t.Helper()
	leader, follower, stranger := e.Servers[0], e.Servers[1], e.Servers[2]
	harness.Check(t, e.Elect(leader))
	awaitFlags(t, allFlags, e.Servers...)
	c := harness.Connect(t, follower)
	c.OK(writeEverything("/before")...)

	stranger.Kill()
	tap := e.Network.Tap(stranger)
	estrange(stranger)
	harness.AwaitLeader(t, e)
	harness.Check(t, e.Nudge(t.Context()))
	awaitFlags(t, noFlags, leader, follower)
	c.OK(writeEverything("/during")...)

	// This write is in flight until the stranger leads: no quorum hears of it before.
	harness.Connect(t, stranger).OK(rawclient.Sync())
	e.Isolate(follower)
	harness.Check(t, c.Send(ensure("/inFlight")))
	harness.Connect(t, stranger).OK(create("/newest"))
	leader.Kill()
	e.Network.Heal()
	if got := harness.AwaitLeader(t, e); got != stranger {
		t.Fatalf("%v leads", got)
	}
	c.WantClosed()
	harness.Check(t, e.Nudge(t.Context()))
	wantFlags(t, noFlags, follower)
	c = harness.Connect(t, follower)
	c.Want(wire.Unimplemented, ensure("/late"), rawclient.Multi(ensure("/late")), rawclient.Check("/", 0))
	c.OK(create("/after"))
	wantBody(c, rawclient.ListRecursive("/during", noLimit), 1, "/during/kept")
	c.Want(wire.NoNode, get("/inFlight"))
	received := string(slices.Concat(tap.Streams()...))
	if !harness.ContainsAll(received, "/after") || harness.ContainsAll(received, "/inFlight") || harness.ContainsAll(received, "/late") {
		t.Error("the stranger has got one of Keeper's writes, or the tap has missed an ordinary one")
	}
	harness.Must(cluster.OneTree(follower, stranger))
	harness.Check(t, e.Complaints())

	harness.Check(t, leader.Start())
	harness.AwaitLeader(t, e)
	stranger.Kill()
	stranger.UseBinary(e.Binary())
	harness.Check(t, stranger.Configure(withKeeper(nil)))
	harness.Check(t, stranger.StartAs(cluster.Zooid))
	awaitFlags(t, allFlags, e.Servers...)
}

func proxiedEnsemble(t *testing.T) *cluster.Cluster {
	t.Helper()
	e, _ := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: withKeeper(nil), Proxied: true})
	return e
}

func TestServerWithoutTheSettingJoinsAndLeads(t *testing.T) {
	t.Parallel()
	outliveAStranger(t, proxiedEnsemble(t), func(s *cluster.Server) { restart(t, s, "false") })
}
