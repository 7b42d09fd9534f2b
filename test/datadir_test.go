//go:build interop

package test

import (
	"fmt"
	"math/rand/v2"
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
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// writeEveryKind writes every kind of txn and creates every kind of znode under root. It
// returns a client whose session owns the ephemeral znode root/mine.
func writeEveryKind(t *testing.T, s *cluster.Server, root string) *harness.Client {
	t.Helper()
	create2 := func(path string) rawclient.Request {
		return rawclient.Request{Op: wire.OpCreate2, Body: create(path, "two").Body}
	}
	c, leaver := harness.Connect(t, s), harness.Connect(t, s)
	c.OK(rawclient.Auth("digest", userSecret))
	c.OK(create(root, ""), createEphemeral(root+"/mine"), create2(root+"/two"),
		rawclient.Create(root+"/null", nil, wire.Persistent), create(root+"/large", strings.Repeat("large", 40_000)),
		rawclient.Create(root+"/s", nil, wire.Sequential), rawclient.Create(root+"/s", nil, wire.EphemeralSequential),
		rawclient.Create(root+"/box", nil, wire.Container), create(root+"/box/item", ""),
		rawclient.CreateTTL(root+"/ttl", nil, time.Hour),
		rawclient.CreateWithACL(root+"/secret", nil, harness.ACL(wire.PermAll, "digest", userDigest)),
		rawclient.SetACL(root+"/two", harness.ACL(wire.PermRead|wire.PermAdmin, "ip", "127.0.0.0/8"), 0),
		set(root, "changed"), create(root+"/gone", ""), remove(root+"/gone"),
		rawclient.Multi(create2(root+"/m"), set(root+"/m", "multi"), rawclient.Check(root+"/m", 1),
			rawclient.Create(root+"/m/box", nil, wire.Container), rawclient.CreateTTL(root+"/m/ttl", nil, time.Hour),
			create(root+"/m/gone", ""), remove(root+"/m/gone")),
		rawclient.Multi(create(root+"/undone", ""), remove("/missing"), set(root, "undone")), rawclient.Multi())
	c.Want(wire.NodeExists, create(root, ""))
	leaver.OK(createEphemeral(root+"/left"), rawclient.CloseSession())
	return c
}

// newestSnapshot returns the highest zxid in the name of a snapshot with that suffix.
func newestSnapshot(t *testing.T, s *cluster.Server, suffix string) int64 {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.DataDir(), "version-2", "snapshot.*"+suffix))
	harness.Check(t, err)
	var newest int64
	for _, p := range paths {
		hex := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(p), "snapshot."), suffix)
		if zxid, err := strconv.ParseInt(hex, 16, 64); err == nil {
			newest = max(newest, zxid)
		}
	}
	return newest
}

// switchKind kills a standalone server, starts a server of the given kind on the same
// directory, and checks that the tree is unchanged.
func switchKind(t *testing.T, c *cluster.Cluster, kind cluster.Kind) {
	t.Helper()
	s := c.Servers[0]
	want := readTree(harness.Connect(t, s))
	s.Kill()
	harness.Check(t, s.StartAs(kind))
	wantTree(t, harness.AwaitLeader(t, c), want)
}

// wantNoDigestMismatch checks that the server has found no mismatch in any digest that
// it has read.
func wantNoDigestMismatch(t *testing.T, s *cluster.Server) {
	t.Helper()
	if n, err := s.Metric("zk_digest_mismatches_count"); n != 0 || err != nil {
		t.Errorf("%v counts %d digest mismatches, %v", s, n, err)
	}
}

func TestDataDirectoryPassesBothWays(t *testing.T) {
	t.Parallel()
	for name, method := range map[string]string{"plain": "", "gz": "gz", "snappy": "snappy"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			switches, suffix := []string{"-Dzookeeper.snapCount=200", "-Dzookeeper.extendedTypesEnabled=true", reapOften}, ""
			if method != "" {
				switches, suffix = append(switches, "-Dzookeeper.snapshot.compression.method="+method), "."+method
			}
			servers, s := harness.Start(t, cluster.Options{Voters: cluster.Apache.Times(1), Switches: switches})
			for i, next := range []cluster.Kind{cluster.Zooid, cluster.Apache} {
				inSnapshot, inLog := fmt.Sprintf("/snapshot%d", i), fmt.Sprintf("/log%d", i)
				first := writeEveryKind(t, s, inSnapshot)
				// Wait for two snapshots, because the first is known to be complete only once
				// the second has begun.
				for range 2 {
					written := first.LastZxid
					harness.Eventually(t, "a snapshot is taken", func() bool {
						first.OK(slices.Repeat([]rawclient.Request{set("/", "")}, 10)...)
						return newestSnapshot(t, s, suffix) >= written
					})
				}
				second := writeEveryKind(t, s, inLog)
				closed := harness.Connect(t, s)
				closed.OK(rawclient.CloseSession())

				switchKind(t, servers, next)

				wantExpired(t, s, closed)
				wantSessionAndContainer(t, s, first, inSnapshot)
				wantSessionAndContainer(t, s, second, inLog)
			}
			wantNoDigestMismatch(t, s)
		})
	}
}

// wantSessionAndContainer checks the results of writeEveryKind that a comparison of
// trees cannot show: that the session can be resumed and still owns its ephemeral, and
// that the container is deleted once it is empty.
func wantSessionAndContainer(t *testing.T, s *cluster.Server, c *harness.Client, root string) {
	t.Helper()
	c = c.MoveTo(s)
	c.OK(get(root+"/mine"), remove(root+"/box/item"))
	harness.Eventually(t, "the emptied container is gone", func() bool { return !c.Has(root + "/box") })
	c.OK(rawclient.CloseSession())
	if harness.Connect(t, s).Has(root + "/mine") {
		t.Errorf("%s/mine outlived its session", root)
	}
}

// Apache does not pause writes while it takes a snapshot. The snapshot is therefore
// fuzzy: it holds some of the txns after its zxid, and lacks others.
func TestSnapshotThatApacheTookUnderLoadOpens(t *testing.T) {
	t.Parallel()
	const dirs, perDir = 200, 50
	servers, s := harness.Start(t, cluster.Options{
		Voters: cluster.Apache.Times(1), Switches: []string{"-Dzookeeper.snapCount=20000", "-Dzookeeper.forceSync=no"},
	})
	c := harness.Connect(t, s)
	for dir := range dirs {
		creates := []rawclient.Request{create(fmt.Sprintf("/d%d", dir), "")}
		for n := range perDir {
			creates = append(creates, create(fmt.Sprintf("/d%d/n%d", dir, n), strings.Repeat("x", 200)))
		}
		c.OK(creates...)
	}

	random := rand.New(rand.NewPCG(1, 2))
	churn := func() {
		var requests []rawclient.Request
		for range 100 {
			node := fmt.Sprintf("/d%d/n%d", random.IntN(dirs), random.IntN(perDir))
			requests = append(requests, [][]rawclient.Request{
				{set(node, strconv.Itoa(random.Int())), rawclient.Create(node+"/s", nil, wire.Sequential)},
				{remove(node), create(node, "again")},
				{create(node+"/a", ""), createEphemeral(node + "/a/b"), remove(node + "/a/b"), remove(node + "/a")},
				{rawclient.Multi(remove(node), create(node, "multi"), create(node+"/m", ""), set("/", node))},
			}[random.IntN(4)]...)
		}
		c.Pipeline(requests...)
	}
	// Keep writing until the newest snapshot is one that both began and ended during the
	// writes.
	loaded := c.LastZxid
	harness.Eventually(t, "a snapshot is taken under load", func() bool {
		for range 5 {
			churn()
		}
		return newestSnapshot(t, s, "") > loaded+2000 && newestIsFuzzy(t, s)
	})
	switchKind(t, servers, cluster.Zooid)
}

// newestIsFuzzy reports whether the newest snapshot is complete, and ended at a later
// zxid than it began. The digest block near the end of the file holds the final zxid, a
// version, a digest, and a seal (a checksum and the string "/").
func newestIsFuzzy(t *testing.T, s *cluster.Server) bool {
	const seal = 8 + 5
	trailerSize := 8 + 4 + 8 + seal
	if !cluster.TestedApache().Before("3.9.0") {
		trailerSize += 8 + seal // Since 3.9.0, a sealed block with the last zxid follows.
	}
	began := newestSnapshot(t, s, "")
	file, err := os.ReadFile(filepath.Join(s.DataDir(), "version-2", fmt.Sprintf("snapshot.%x", began)))
	harness.Check(t, err)
	r := wire.NewReader(file[max(0, len(file)-trailerSize):])
	ended, version, _, _, mark := r.Long(), r.Int(), r.Long(), r.Long(), r.Buf()
	return version == 2 && string(mark) == "/" && ended > began
}
