package keeper

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func anyStat() wire.Stat {
	r := wire.NewReader(slices.Repeat([]byte{0xff}, 68))
	return r.Stat()
}

func TestWritesThatChangeNothing(t *testing.T) {
	_, c := standalone(t, nil)
	c.OK(create("/a"), create("/a/b"), create("/a/b/c"), create("/hidden"), forbid("/hidden", wire.PermRead),
		create("/fixed"), create("/fixed/a"), forbid("/fixed", wire.PermCreate|wire.PermDelete),
		create("/deep"), create("/deep/leaf"), forbid("/deep/leaf", wire.PermDelete), rawclient.Create("/e", nil, wire.Ephemeral))
	c.OK(rawclient.AddWatch("/", rawclient.RecursiveMode))
	cases := map[wire.Code][]rawclient.Request{
		wire.OK: {
			rawclient.Check("/a", 0), rawclient.CheckNotExists("/none/none", anyVersion), rawclient.CheckNotExists("/a", 1),
			rawclient.CheckStat("/a", 0, statOf(c, "/a")), rawclient.CheckStat("/a", anyVersion, anyStat()),
			rawclient.CreateIfNotExists("/a", []byte("other"), wire.Ephemeral), rawclient.RemoveRecursive("/none/none", 1),
			rawclient.TryRemove("/none", anyVersion), rawclient.TryRemove("/a/b/c", 1), rawclient.TryRemove("/a", anyVersion),
		},
		wire.NodeExists:              {rawclient.CheckNotExists("/a", anyVersion), rawclient.CheckNotExists("/a", 0)},
		wire.NoNode:                  {rawclient.Check("/none", 0), rawclient.CheckStat("/none", anyVersion, anyStat()), ensure("/none/a")},
		wire.BadVersion:              {rawclient.Check("/a", 1), rawclient.CheckStat("/a", 1, anyStat())},
		wire.NotEmpty:                {rawclient.RemoveRecursive("/a", 2), rawclient.RemoveRecursive("/a/b/c", 0)},
		wire.NoChildrenForEphemerals: {ensure("/e/a")},
		wire.NoAuth: {
			rawclient.CheckNotExists("/hidden", 1), rawclient.CheckStat("/hidden", anyVersion, anyStat()), ensure("/fixed/a"),
			rawclient.TryRemove("/fixed/a", anyVersion), rawclient.RemoveRecursive("/fixed/a", 9), rawclient.RemoveRecursive("/deep", 9),
		},
		wire.BadArguments: {
			rawclient.CreateIfNotExists("/s", nil, wire.Sequential), ensure("a"), rawclient.TryRemove("/a/", anyVersion),
			rawclient.RemoveRecursive("/", noLimit), rawclient.RemoveRecursive("/zookeeper", noLimit),
			create("/keeper"), ensure("/keeper/a"), rawclient.SetData(wire.FeatureFlagsPath, nil, anyVersion),
			rawclient.Check(wire.APIVersionPath, anyVersion), rawclient.RemoveRecursive("/keeper", noLimit),
		},
	}
	for i := range reflect.TypeFor[wire.Stat]().NumField() {
		stat := anyStat()
		reflect.ValueOf(&stat).Elem().Field(i).SetInt(12345)
		cases[wire.BadVersion] = append(cases[wire.BadVersion], rawclient.CheckStat("/a", anyVersion, stat))
	}
	for code, requests := range cases {
		for _, req := range requests {
			var body []byte
			if req.Op == wire.OpCreateIfNotExists && code == wire.OK {
				body = encode("/a")
			}
			if got := c.Want(code, req).Body; !slices.Equal(got, body) {
				t.Errorf("op %d %q has the body %x", req.Op, req.Body, got)
			}
			if code == wire.OK {
				wantBody(c, rawclient.Multi(req), header(req.Op, 0), body, end())
			} else {
				wantBody(c, rawclient.Multi(rawclient.TryRemove("/none", 0), req, create("/never")), failed(0), failed(code), failed(-2), end())
			}
		}
	}
	wantBody(c, rawclient.Multi(rawclient.RemoveRecursive("/a", 3), rawclient.Check("/a/b", 0)), failed(0), failed(wire.NoNode), end())
	c.WantEvents()
	wantBody(c, rawclient.ListRecursive("/a", noLimit), 2, "/a/b", "/a/b/c")
}

func TestWritesThatChangeNodes(t *testing.T) {
	_, c := standalone(t, nil)
	c.OK(rawclient.AddWatch("/", rawclient.RecursiveMode))
	wantBody(c, ensure("/a"), "/a")
	c.OK(rawclient.CreateIfNotExists("/a/b", nil, wire.Container), rawclient.CreateIfNotExists("/a/b/e", nil, wire.Ephemeral))
	if owner := statOf(c, "/a/b/e").EphemeralOwner; owner != c.Hello.Session {
		t.Errorf("the owner is %#x", owner)
	}
	c.WantEvents(event(wire.NodeCreated, "/a"), event(wire.NodeCreated, "/a/b"), event(wire.NodeCreated, "/a/b/e"))

	// The reply must take the Stat of the setData, and no other, from the txn's changes.
	reply := c.OK(rawclient.Multi(rawclient.RemoveRecursive("/a", 3), ensure("/a"), ensure("/a"), rawclient.SetData("/a", nil, 0), rawclient.TryRemove("/x", 0)))
	want := encode(header(503, 0), header(502, 0), "/a", header(502, 0), "/a", header(wire.OpSetData, 0), statOf(c, "/a"), header(505, 0), end())
	if !slices.Equal(reply.Body, want) {
		t.Errorf("got %x, want %x", reply.Body, want)
	}
	c.WantEvents(event(wire.NodeDeleted, "/a/b/e"), event(wire.NodeDeleted, "/a/b"), event(wire.NodeDeleted, "/a"),
		event(wire.NodeCreated, "/a"), event(wire.NodeDataChanged, "/a"))
	wantBody(c, rawclient.TryRemove("/a", 1))
	c.WantEvents(event(wire.NodeDeleted, "/a"))
}

func TestQuotasCountKeepersWrites(t *testing.T) {
	_, c := standalone(t, map[string]string{"enforceQuota": "true"})
	c.OK(create("/q"), create("/zookeeper/quota/q"),
		rawclient.Create("/zookeeper/quota/q/zookeeper_limits", []byte("count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=3"), wire.Persistent),
		rawclient.CreateIfNotExists("/zookeeper/quota/q/zookeeper_stats", []byte("count=0,bytes=0"), wire.Persistent))
	c.OK(ensure("/q/a"), ensure("/q/a/b"), ensure("/q/a/b"))
	c.Want(wire.QuotaExceeded, ensure("/q/c"))
	c.OK(rawclient.RemoveRecursive("/q/a", 2), ensure("/q/c"), ensure("/q/d"))
	c.Want(wire.QuotaExceeded, ensure("/q/e"))
	c.OK(rawclient.RemoveRecursive("/zookeeper/quota/q", 3))
	c.OK(ensure("/q/e"))
}

func TestMemoryLimitRefusesOnlyWritesThatGrowTheTree(t *testing.T) {
	_, c := standalone(t, map[string]string{"zooid.memoryLimit": "4m"})
	c.OK(ensure("/a"))
	for i := 0; c.Pipeline(rawclient.CreateIfNotExists("/a/"+strconv.Itoa(i), make([]byte, 500_000), wire.Persistent))[0].Code == wire.OK; i++ {
		if i > 20 {
			t.Fatal("the tree has grown far past its limit")
		}
	}
	c.Want(wire.QuotaExceeded, ensure("/b"))
	c.OK(ensure("/a"), rawclient.RemoveRecursive("/a", noLimit))
	c.OK(ensure("/b"))
}

func TestLocalSessionsAndReadOnlyMode(t *testing.T) {
	t.Parallel()
	servers, leader := harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(2), Settings: withKeeper(map[string]string{"localSessionsEnabled": "true"}), Switches: []string{"-Dreadonlymode.enabled=true"},
	})
	s := servers.VotersBut(leader)[0]
	c, ephemeral := harness.Connect(t, s), rawclient.CreateIfNotExists("/e", nil, wire.Ephemeral)
	c.OK(ensure("/a"), ensure("/a/b"))
	c.Want(wire.EphemeralOnLocalSession, ephemeral, rawclient.Multi(ephemeral))
	leader.Kill()
	harness.Eventually(t, "isro says ro", func() bool { isro, _ := s.Word("isro"); return isro == "ro" })
	c = dialAsClickHouse(t, s)
	wantBody(c, rawclient.ListRecursive("/a", noLimit), 1, "/a/b")
	c.Want(wire.NotReadOnly, ensure("/b"), rawclient.Multi(rawclient.RemoveRecursive("/a", 2)), rawclient.Check("/a", 0))
}

func TestAuditLogHasEachNodeThatKeepersWritesChange(t *testing.T) {
	s, c := standalone(t, map[string]string{"audit.enable": "true"})
	c.Pipeline(ensure("/a"), ensure("/a"), ensure("/a/b"), rawclient.CheckNotExists("/a", 0), rawclient.Check("/a", 0), rawclient.TryRemove("/a", 0),
		rawclient.RemoveRecursive("/a", 1), rawclient.Multi(rawclient.RemoveRecursive("/a", 2), ensure("/c")), rawclient.TryRemove("/c", 0))
	harness.Check(t, s.Stop())
	text := string(harness.Must(os.ReadFile(filepath.Join(s.DataDir(), "zookeeper_audit.log"))))
	var got []string
	for _, m := range regexp.MustCompile(`operation=(\w+)\tznode=(\S+).*result=(\w+)`).FindAllStringSubmatch(text, -1) {
		got = append(got, m[1]+" "+m[2]+" "+m[3])
	}
	want := []string{"create /a success", "create /a/b success", "delete /a failure", "delete /a/b success", "delete /a success", "create /c success", "delete /c success"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q from\n%s", got, text)
	}
}

func TestOperatorsCommandsSeeKeepersWrites(t *testing.T) {
	t.Parallel()
	const super = "super:secret"
	servers, s := harness.Start(t, cluster.Options{
		Voters: cluster.Zooid.Times(1), Admin: true, Settings: withKeeper(map[string]string{"DigestAuthenticationProvider.superDigest": harness.Digest(super)}),
	})
	operator := []string{"--admin", s.SpareAddr(0), "--digest-file", harness.TempFile(t, "login", super)}
	c := harness.Connect(t, s)
	zxid := func(f rawclient.Frame) string { return "0x" + strconv.FormatInt(f.Zxid, 16) }
	first := zxid(c.OK(create("/first")))
	c.OK(ensure("/a"), ensure("/a"), ensure("/a/b"), rawclient.CheckNotExists("/a/c", 0))
	mistake := zxid(c.OK(rawclient.RemoveRecursive("/a", 2)))

	const history = `(?s)create +/a\b.*create +/a/b.*delete +/a/b.*delete +/a\b`
	changes := harness.Zooid(t, servers, append([]string{"changes", "/a", "--from", first, "--count", "4"}, operator...), 0)
	log := harness.Zooid(t, servers, []string{"inspect", "log", s.DataDir()}, 0)
	harness.WantMatch(t, changes, history)
	harness.WantMatch(t, log, history)
	harness.Zooid(t, servers, []string{"undo", "/a", "--source", s.DataDir(), "--before", mistake, "--server", s.Addr(), "--yes"}, 0, "2 created")
	wantBody(c, rawclient.ListRecursive("/a", noLimit), 1, "/a/b")

	harness.Zooid(t, servers, append([]string{"limit", "set", "--path", "/a", "--rate", "2"}, operator...), 0)
	began := time.Now()
	c.OK(ensure("/a/b"), rawclient.ListRecursive("/a", 1), rawclient.Multi(rawclient.TryRemove("/a/c", 0)), rawclient.MultiRead(rawclient.FilteredList("/a", 0, false)))
	if took := time.Since(began); took < 400*time.Millisecond {
		t.Errorf("four requests took %v at two a second", took)
	}
	c.Want(wire.NoAuth, rawclient.RemoveRecursive(limit.Path, 1), rawclient.TryRemove(limit.Path, anyVersion), ensure(limit.Path+"/a"))
}
