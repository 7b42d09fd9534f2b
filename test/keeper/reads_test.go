package keeper

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// dialAsClickHouse sends ClickHouse's handshake, and none of its requests.
func dialAsClickHouse(t *testing.T, s *cluster.Server) *harness.Client {
	t.Helper()
	hello := rawclient.NewSession(harness.LongSession)
	hello.ReadOnly = true
	return harness.Dial(t, s, hello)
}

func TestLists(t *testing.T) {
	_, c := standalone(t, nil)
	c.OK(create("/a"), create("/a/p"), create("/a/p/q"), rawclient.Create("/a/e", nil, wire.Ephemeral),
		create("/b"), create("/b/hidden"), create("/b/hidden/c"), create("/b/open"), forbid("/b/hidden", wire.PermRead))
	a, p, e := statOf(c, "/a"), statOf(c, "/a/p"), statOf(c, "/a/e")
	for _, test := range []struct {
		req  rawclient.Request
		code wire.Code
		body []byte
	}{
		{rawclient.FilteredList("/a", wire.AllChildren, false), 0, encode(2, "p", "e", a)},
		{rawclient.FilteredList("/a", wire.PersistentChildren, false), 0, encode(1, "p", a)},
		{rawclient.FilteredList("/a", wire.EphemeralChildren, false), 0, encode(1, "e", a)},
		{rawclient.FilteredList("/b", wire.AllChildren, false), 0, encode(2, "hidden", "open", statOf(c, "/b"))},
		{rawclient.FilteredList("/b", wire.EphemeralChildren, false), wire.NoAuth, nil},
		{rawclient.FilteredList("/b/hidden", wire.AllChildren, false), wire.NoAuth, nil},
		{rawclient.FilteredList("/none", wire.AllChildren, false), wire.NoNode, nil},
		{rawclient.ListWithData("/a", wire.AllChildren, false, false, false), 0, encode(2, "p", "e", a, 0, 0)},
		{rawclient.ListWithData("/a", wire.AllChildren, false, true, true), 0, encode(2, "p", "e", a, 2, p, e, 2, "/a/p", "")},
		{rawclient.ListWithData("/a", wire.EphemeralChildren, false, true, false), 0, encode(1, "e", a, 1, e, 0)},
		{rawclient.ListWithData("/a", wire.PersistentChildren, false, false, true), 0, encode(1, "p", a, 0, 1, "/a/p")},
		{rawclient.ListWithData("/a/e", wire.AllChildren, false, true, true), 0, encode(0, e, 0, 0)},
		{rawclient.ListWithData("/b", wire.AllChildren, false, true, false), wire.NoAuth, nil},
		{rawclient.ListWithData("/b", wire.AllChildren, false, false, true), wire.NoAuth, nil},
		{rawclient.ListRecursive("/a", noLimit), 0, encode(3, "/a/p", "/a/e", "/a/p/q")},
		{rawclient.ListRecursive("/a", 2), 0, encode(2, "/a/p", "/a/e")},
		{rawclient.ListRecursive("/a", 0), 0, encode(0)},
		{rawclient.ListRecursive("/b", noLimit), 0, encode(1, "/b/open")},
		{rawclient.ListRecursive("/b/hidden", noLimit), wire.NoAuth, nil},
		{rawclient.ListRecursive("/none", noLimit), wire.NoNode, nil},
	} {
		if got := c.Want(test.code, test.req).Body; string(got) != string(test.body) {
			t.Errorf("op %d %q:\n got %x\nwant %x", test.req.Op, test.req.Body, got, test.body)
		}
		op := test.req.Op
		if op == wire.OpFilteredList {
			op = wire.OpGetChildren2
		}
		wantBody(c, rawclient.MultiRead(test.req, rawclient.Exists("/a", false)), header(op, test.code), test.body, header(wire.OpExists, 0), a, end())
	}
	c.Want(wire.MarshallingError, rawclient.FilteredList("/a", 3, false), rawclient.Request{Op: wire.OpListRecursive},
		rawclient.Request{Op: wire.OpCheckStat, Body: encode("/a", 0)}, rawclient.MultiRead(ensure("/a")), rawclient.Multi(rawclient.ListRecursive("/a", 1)))
}

func TestReadsSetWatches(t *testing.T) {
	_, c := standalone(t, nil)
	c.OK(create("/a"), create("/b"), create("/c"), create("/d"))
	c.OK(rawclient.FilteredList("/a", wire.EphemeralChildren, true), rawclient.ListWithData("/b", wire.AllChildren, true, true, true),
		rawclient.MultiRead(rawclient.GetData("/c", true), rawclient.Exists("/x", true), rawclient.GetData("/y", true), rawclient.FilteredList("/d", 0, true)))
	c.OK(create("/a/a"), create("/b/a"), rawclient.SetData("/c", nil, 0), create("/x"), create("/y"), create("/d/a"), create("/a/b"))
	c.WantEvents(event(wire.NodeChildrenChanged, "/a"), event(wire.NodeChildrenChanged, "/b"), event(wire.NodeDataChanged, "/c"),
		event(wire.NodeCreated, "/x"), event(wire.NodeChildrenChanged, "/d"))
}

func TestEachClientGetsItsOwnFormOfAFailedRead(t *testing.T) {
	s, java := standalone(t, nil)
	missing, apaches, keepers := rawclient.MultiRead(get("/none")), failed(wire.NoNode), header(wire.OpGetData, wire.NoNode)
	java.OK(get(wire.FeatureFlagsPath))
	wantBody(java, missing, apaches, end())
	java.OK(rawclient.ListRecursive("/", 1))
	wantBody(java, missing, keepers, end())

	clickHouse := dialAsClickHouse(t, s)
	clickHouse.OK(rawclient.Auth("digest", "a:b"), get(wire.FeatureFlagsPath))
	wantBody(clickHouse, missing, keepers, end())

	readOnlyJava := dialAsClickHouse(t, s)
	readOnlyJava.OK(get("/"), get(wire.FeatureFlagsPath))
	wantBody(readOnlyJava, missing, apaches, end())
}

func TestDiscovery(t *testing.T) {
	s, c := standalone(t, map[string]string{"zooid.availabilityZone": "north"})
	for path, want := range map[string]string{
		wire.FeatureFlagsPath: allFlags, wire.APIVersionPath: "2", wire.MaxRequestSizePath: "1048575", wire.AvailabilityZonePath: "north", wire.KeeperConfigPath: "",
	} {
		if got := string(c.OK(get(path)).Data()); got != want {
			t.Errorf("%s has %q, want %q", path, got, want)
		}
	}
	wantBody(c, rawclient.GetChildren("/", false), 1, "zookeeper")
	wantBody(c, rawclient.GetChildren("/keeper", false), 5, "feature_flags", "api_version", "max_request_size", "availability_zone", "config")
	c.Want(wire.NoNode, get("/keeper/other"))
	c.OK(create("/keepers"))

	restart(t, s, "false")
	harness.AwaitSession(t, s, harness.LongSession).OK(create("/keeper"), create("/keeper/mine"), create(wire.APIVersionPath))
	restart(t, s, "true")
	c = harness.AwaitSession(t, s, harness.LongSession)
	c.OK(get("/keeper/mine"), create("/keeper/more"), rawclient.SetData("/keeper", nil, 0))
	if got := string(c.OK(get(wire.APIVersionPath)).Data()); got != "2" {
		t.Errorf("beside the application's /keeper, the version is %q", got)
	}
	c.Want(wire.BadArguments, create(wire.FeatureFlagsPath))
}

func TestHandshakesWithExtensionsAreRefused(t *testing.T) {
	s, c := standalone(t, nil)
	for extra, setting := range []string{"use_compression", "use_xid_64", "pass_opentelemetry_tracing_context"} {
		sock := harness.Must(net.Dial("tcp", s.Addr()))
		defer sock.Close()
		harness.Check(t, sock.SetDeadline(time.Now().Add(30*time.Second)))
		// ClickHouse announces 45 bytes, however many it sends.
		harness.Must(sock.Write(encode(45, 10+extra, make([]byte, extra+8), 30_000, make([]byte, 8), string(make([]byte, 16)), []byte{1})))
		reply := make([]byte, 4+36)
		harness.Must(io.ReadFull(sock, reply))
		if versionAndTimeout, session := binary.BigEndian.Uint64(reply[4:]), binary.BigEndian.Uint64(reply[12:]); versionAndTimeout != 0 || session != 0 {
			t.Errorf("%s got %x", setting, reply)
		}
		harness.AwaitLog(t, s, setting)
	}
	c.OK(get("/"))
}

func TestWithoutTheSettingNothingChanges(t *testing.T) {
	s, c := standalone(t, map[string]string{"zooid.keeper": "false"})
	c.Want(wire.NoNode, get(wire.FeatureFlagsPath))
	c.OK(rawclient.MultiRead(rawclient.GetChildren("/", true)), create("/keeper"), create(wire.FeatureFlagsPath))
	c.WantEvents()
	c.Want(wire.MarshallingError, rawclient.Multi(ensure("/a")), rawclient.MultiRead(rawclient.Exists("/", false)))
	c = dialAsClickHouse(t, s)
	c.OK(get(wire.FeatureFlagsPath))
	wantBody(c, rawclient.MultiRead(get("/none")), failed(wire.NoNode), end())
	for op := wire.OpFilteredList; op <= wire.OpListRecursive; op++ {
		c := harness.Connect(t, s)
		c.Want(wire.Unimplemented, rawclient.Request{Op: op, Body: ensure("/a").Body})
		c.WantClosed()
	}
}
