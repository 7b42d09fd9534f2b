package test

// These tests check that zooid behaves like ZooKeeper 3.9 in the cases where 3.8
// differs. Unlike the tests in differential/, they need no Java.

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/harness"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func TestEventCarriesTheZxidOfItsChange(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	created := c.OK(create("/a", ""), rawclient.GetData("/a", true)).Stat().Czxid

	frames, err := c.Do(set("/a", "new"))
	harness.Check(t, err)
	if len(frames) != 2 || !frames[0].IsEvent() || frames[0].Zxid != frames[1].Stat().Mzxid {
		t.Errorf("got %v, want an event and a reply with one zxid", frames)
	}

	frames, err = c.Do(rawclient.SetWatches(created, rawclient.Watches{Data: []string{"/a"}}))
	harness.Check(t, err)
	if len(frames) != 2 || !frames[0].IsEvent() || frames[0].Zxid != -1 {
		t.Errorf("setWatches got %v, want an event with zxid -1 and a reply", frames)
	}
}

func TestCheckOutsideMultiIsUnimplemented(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	if f := c.Want(wire.Unimplemented, rawclient.Check("/", anyVersion)); f.Zxid != -1 {
		t.Errorf("zxid %d, want -1", f.Zxid)
	}
	c.WantClosed()
}

func TestExistsNeedsReadPermission(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	c.OK(rawclient.CreateWithACL("/a", nil, harness.ACL(wire.PermAll, "digest", userDigest)))
	c.Want(wire.NoAuth, rawclient.Exists("/a", true))
	c.Want(wire.NoWatcher, rawclient.CheckWatches("/a", rawclient.AnyWatches))
	c.Want(wire.NoNode, rawclient.Exists("/a/missing", false))
	c.OK(rawclient.Auth("digest", userSecret), rawclient.Exists("/a", false))
}

func TestSetWatchesTellsNothingOfANodeThatMayNotBeRead(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	harness.Connect(t, s).OK(rawclient.Write(wire.Write{Op: wire.OpCreate, Path: []byte("/a"), ACL: harness.ACL(wire.PermAll, "digest", userDigest)}))
	watches := rawclient.SetWatches(0, rawclient.Watches{Data: []string{"/a"}, Exist: []string{"/a"}, Child: []string{"/a", "/gone"}})
	stranger, owner := harness.Connect(t, s), harness.Connect(t, s)
	stranger.OK(watches)
	stranger.WantEvents(event(wire.NodeDeleted, "/gone"))
	owner.OK(rawclient.Auth("digest", userSecret), watches)
	owner.WantEvents(event(wire.NodeDataChanged, "/a"), event(wire.NodeCreated, "/a"), event(wire.NodeChildrenChanged, "/a"), event(wire.NodeDeleted, "/gone"))
}

func TestCreate2InMultiReturnsAStat(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	create2 := create("/a", "abc")
	create2.Op = wire.OpCreate2
	reply := c.OK(rawclient.Multi(create2, set("/a", "longer")))

	r := wire.NewReader(reply.Body)
	op, _ := r.MultiHeader()
	path, stat := string(r.Buf()), r.Stat()
	if op != wire.OpCreate2 || path != "/a" || stat.Czxid != reply.Zxid || stat.Version != 0 || stat.DataLength != 3 {
		t.Errorf("result of type %d for %q with %+v, want the node as it was created", op, path, stat)
	}
}

func TestUnknownFlagsRejectTheWholeMulti(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	c.Want(wire.MarshallingError, rawclient.Multi(create("/a", ""), rawclient.Create("/b", nil, 7)))
	c.Want(wire.NoNode, get("/a"))
}

func TestTTLFlagsWithoutATTLRejectTheWholeMulti(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t, "-Dzookeeper.extendedTypesEnabled=true"))
	c.Want(wire.MarshallingError, rawclient.Multi(remove("/missing"), rawclient.Create("/a", nil, wire.TTL)))
}

func TestOpcodeAloneMakesAContainerInAMulti(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t, reapOften))
	container := rawclient.Request{Op: wire.OpCreateContainer, Body: create("/box", "").Body}
	c.OK(rawclient.Multi(container, create("/box/a", "")), get("/box"), remove("/box/a"))
	harness.Eventually(t, "the emptied container is gone", func() bool { return !c.Has("/box") })
}

func TestAllWatchKindsCoexistOnOnePath(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	c.OK(create("/a", ""),
		rawclient.AddWatch("/a", rawclient.RecursiveMode), rawclient.AddWatch("/a", rawclient.PersistentMode),
		rawclient.GetData("/a", true), rawclient.GetChildren("/a", true))

	// In the second pass the one-shot watches have already fired, and the persistent
	// watches must fire again.
	for _, child := range []string{"/a/first", "/a/second"} {
		c.OK(set("/a", ""), create(child, ""))
		c.WantEvents(event(wire.NodeDataChanged, "/a"), event(wire.NodeCreated, child), event(wire.NodeChildrenChanged, "/a"))
		c.Want(wire.NoWatcher,
			rawclient.CheckWatches("/a", rawclient.DataWatches), rawclient.CheckWatches("/a", rawclient.ChildWatches))
	}
}

func TestWatchTypesSelectOneKindEach(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	kinds := map[rawclient.WatchType]rawclient.Request{
		rawclient.ChildWatches:      rawclient.GetChildren("/", true),
		rawclient.DataWatches:       rawclient.GetData("/", true),
		rawclient.PersistentWatches: rawclient.AddWatch("/", rawclient.PersistentMode),
		rawclient.RecursiveWatches:  rawclient.AddWatch("/", rawclient.RecursiveMode),
	}
	for removed := range kinds {
		for _, watch := range kinds {
			c.OK(watch)
		}
		c.OK(rawclient.RemoveWatches("/", removed))
		for kind := range kinds {
			want := wire.OK
			if kind == removed {
				want = wire.NoWatcher
			}
			c.Want(want, rawclient.CheckWatches("/", kind))
		}
	}
	c.OK(rawclient.RemoveWatches("/", rawclient.AnyWatches), set("/", ""), create("/a", ""))
	c.WantEvents()
}

func TestCheckWatchesSeesOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	s := standalone(t)
	harness.Connect(t, s).OK(rawclient.GetData("/", true), rawclient.CheckWatches("/", rawclient.AnyWatches))
	harness.Connect(t, s).Want(wire.NoWatcher, rawclient.CheckWatches("/", rawclient.AnyWatches))
}

func TestIPv6ACL(t *testing.T) {
	t.Parallel()
	c := harness.Connect(t, standalone(t))
	c.OK(rawclient.CreateWithACL("/one", nil, harness.ACL(wire.PermAll, "ip", "2001:db8::1")))
	c.OK(rawclient.CreateWithACL("/all", nil, harness.ACL(wire.PermAll, "ip", "::/0")))
	c.Want(wire.InvalidACL, rawclient.CreateWithACL("/bad", nil, harness.ACL(wire.PermAll, "ip", "::1/129")))
	// This client is on IPv4, which no IPv6 prefix covers.
	c.Want(wire.NoAuth, get("/one"), get("/all"))
}
