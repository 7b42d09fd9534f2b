package tree

import (
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

const testSession = 7

func newTree(t testing.TB) *Tree {
	tr := New(Options{ExtendedTypes: true})
	t.Cleanup(tr.Close)
	return tr
}

func openACL() wire.ACL { return wire.WorldACL(wire.PermAll) }

func create(path, data string) txn.Change {
	return txn.Change{Type: wire.OpCreate, Path: []byte(path), Data: []byte(data), ACL: openACL(), Version: -1}
}

func ephemeral(path string) txn.Change {
	c := create(path, "")
	c.Ephemeral = true
	return c
}

func setData(path, data string) txn.Change {
	return txn.Change{Type: wire.OpSetData, Path: []byte(path), Data: []byte(data), Version: 1}
}

func remove(path string) txn.Change { return txn.Change{Type: wire.OpDelete, Path: []byte(path)} }

// applyAt applies one txn, whose time is ten times its zxid, and returns its effects.
func applyAt(tr *Tree, zxid txn.Zxid, changes ...txn.Change) (effects []Effect) {
	x := txn.Txn{Header: txn.Header{Session: testSession, Zxid: zxid, Time: 10 * int64(zxid)}, Changes: changes}
	tr.Apply(&x, func(e *Effect) {
		effects = append(effects, *e)
		effects[len(effects)-1].Path = slices.Clone(e.Path)
	})
	return effects
}

func apply(tr *Tree, changes ...txn.Change) []Effect { return applyAt(tr, tr.Zxid()+1, changes...) }

func at(tr *Tree, path string) Node { return tr.Lookup([]byte(path)) }

func childNames(tr *Tree, n Node) (names []string) {
	for name := range tr.Children(n) {
		names = append(names, string(name))
	}
	return names
}

func paths(tr *Tree, nodes iter.Seq[Node]) (list []string) {
	for n := range nodes {
		list = append(list, string(tr.AppendPath(nil, n)))
	}
	return list
}

func reapable(tr *Tree) (list []string) {
	for range tr.ReapableCount() {
		list = append(list, string(tr.AppendPath(nil, tr.NextReapable())))
	}
	return list
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestFreshTree(t *testing.T) {
	tr := newTree(t)
	newModel().check(t, tr)
	equal(t, "root", tr.Stat(at(tr, "/")), wire.Stat{Cversion: -1, NumChildren: 1})
	equal(t, "/zookeeper", tr.Stat(at(tr, "/zookeeper")), wire.Stat{Cversion: -2, NumChildren: 2})
	equal(t, "root's path", string(tr.AppendPath([]byte("at "), at(tr, ""))), "at /")
	equal(t, "data size", tr.Stats().DataSize, 44)
}

func TestDigestsMatchApache(t *testing.T) {
	tr := newTree(t)
	term := func(path string) uint64 {
		m := tr.Meta(at(tr, path))
		equal(t, "sum", m.Sum, Sum([]byte(path), tr.Data(at(tr, path))))
		return m.Digest([]byte(path))
	}
	equal(t, "fresh", []uint64{term("/"), term("/zookeeper"), term(ConfigPath), tr.Digest()},
		[]uint64{0x04128908, 0x4db44d58, 0, 0x51c6d660})
	header := txn.Header{Session: 1, Cxid: 1, Zxid: 0x100000001, Time: 1000}
	tr.Apply(&txn.Txn{Header: header, Changes: []txn.Change{create("/a", "hi")}}, nil)
	equal(t, "after a create", []uint64{term("/"), term("/a"), tr.Digest()}, []uint64{0xb163d733, 0x26df8aac, 0x125f7af37})
}

func TestMalformedPathsNameNothing(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/a", ""), create("/a/b", ""))
	for _, path := range []string{"a", "a/b", "//", "//a", "/a/", "/a//b", "/a/b/"} {
		effects := apply(tr, create(path, ""), setData(path, "x"), remove(path))
		if at(tr, path) != 0 || len(effects) > 0 {
			t.Errorf("%q names a node", path)
		}
	}
	equal(t, "effects on the root", apply(tr, create("/", ""), create("", ""), remove("/"), remove("")), nil)
}

func TestKindsOfOwner(t *testing.T) {
	for _, extended := range []bool{false, true} {
		tr := New(Options{ExtendedTypes: extended})
		container, ttl := create("/container", ""), create("/ttl", "")
		container.Type, ttl.Type, ttl.TTL = wire.OpCreateContainer, wire.OpCreateTTL, 1<<40-1
		apply(tr, container, ttl, ephemeral("/ephemeral"))

		owner := tr.Meta(at(tr, "/ttl")).Owner
		equal(t, "stored owner", uint64(owner), 0xff0000ffffffffff)
		ms, isTTL := tr.TTL(owner)
		equal(t, "is a TTL", isTTL && ms == ttl.TTL, extended)
		equal(t, "is reapable", slices.Contains(reapable(tr), "/ttl"), extended)
		equal(t, "owner is hidden", tr.Stat(at(tr, "/ttl")).EphemeralOwner == 0, extended)
		equal(t, "container's owner", tr.Stat(at(tr, "/container")).EphemeralOwner, 0)
		equal(t, "ephemeral's owner", tr.Stat(at(tr, "/ephemeral")).EphemeralOwner, testSession)
		equal(t, "containers as ephemerals", paths(tr, tr.Ephemerals(ContainerOwner)), nil)
		tr.Close()
	}
}

func TestSessionsComeInOrderOfID(t *testing.T) {
	tr := newTree(t)
	for _, id := range []int64{5, -3, 9, 1} {
		tr.Apply(&txn.Txn{Header: txn.Header{Session: id}, Changes: []txn.Change{{Type: wire.OpCreateSession}}}, nil)
	}
	var ids []int64
	for id := range tr.Sessions() {
		ids = append(ids, id)
	}
	equal(t, "ids", ids, []int64{-3, 1, 5, 9})
}

func TestSetConfig(t *testing.T) {
	tr := newTree(t)
	digest := tr.Digest()
	tr.SetConfig([]byte("version=5"), 5, 1234)
	n := at(tr, ConfigPath)
	equal(t, "text", string(tr.Data(n)), "version=5")
	equal(t, "stat", tr.Stat(n), wire.Stat{Mzxid: 5, Mtime: 1234, Version: -1, Aversion: -1, DataLength: 9})
	equal(t, "digest", tr.Digest(), digest)
	equal(t, "zxid", tr.Zxid(), 0)
}

func TestDeepTree(t *testing.T) {
	const depth = 1000
	tr := newTree(t)
	for i := range depth {
		apply(tr, create(strings.Repeat("/a", i+1), ""))
	}
	tr = load(t, snapshot(tr), 4096)
	equal(t, "descendants", tr.Descendants(at(tr, "/a")), depth-1)
	equal(t, "deleted", len(apply(tr, remove("/a"))), depth)
}

func TestReadsAndSetDataDoNotAllocate(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/a", ""), create("/a/b", ""))
	setQuota(tr, "/a")
	path := []byte("/a/b")
	x := txn.Txn{Changes: []txn.Change{setData("/a/b", "short"), setData("/a/b", strings.Repeat("long", 100))}}
	equal(t, "allocations", testing.AllocsPerRun(10, func() {
		tr.Apply(&x, func(*Effect) {})
		n := tr.Lookup(path)
		m := tr.Meta(n)
		if len(tr.Data(n)) != int(tr.Stat(n).DataLength) || tr.ACL(n) == nil || m.Digest(path) == 0 {
			t.Error("the node reads wrong")
		}
	}), 0)
}
