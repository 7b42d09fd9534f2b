package upgrade

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// The previous release follows and then leads servers that serve ClickHouse Keeper's dialect.
func TestPreviousReleaseHoldsBackKeepersDialect(t *testing.T) {
	if testing.Short() {
		t.Skip("building the previous release takes too long for -short")
	}
	previous := buildPrevious(t)
	e, _ := harness.Start(t, cluster.Options{Voters: cluster.Zooid.Times(3), Settings: map[string]string{"zooid.keeper": "true"}, Proxied: true})
	current, old := e.Servers[0], e.Servers[2]
	awaitVersion := func(want string) {
		harness.Eventually(t, "the version of Keeper's API is "+want, func() bool {
			c := harness.AwaitSession(t, current, harness.LongSession)
			defer c.Close()
			replies, err := c.Do(rawclient.GetData(wire.APIVersionPath, false))
			return err == nil && string(replies[0].Data()) == want
		})
	}
	restart := func(binary, keeper string) {
		old.Kill()
		old.UseBinary(binary)
		harness.Check(t, old.Configure(map[string]string{"zooid.keeper": keeper}))
		harness.Check(t, old.Start())
		harness.AwaitLeader(t, e)
	}
	ensure := func(path string) rawclient.Request { return rawclient.CreateIfNotExists(path, nil, wire.Persistent) }

	restart(previous, "")
	harness.Check(t, e.Elect(e.Servers[1]))
	awaitVersion("0")
	harness.Connect(t, current).OK(ensure("/a"), ensure("/a/b"), ensure("/a"), rawclient.RemoveRecursive("/a", 2), ensure("/kept"))
	harness.Check(t, e.Elect(old))
	awaitVersion("0")
	harness.Connect(t, current).Want(wire.Unimplemented, ensure("/late"), rawclient.Multi(ensure("/late")))
	harness.Must(cluster.OneTree(e.Servers...))
	restart(e.Binary(), "true")
	awaitVersion("2")
	harness.Check(t, e.Complaints())
}
