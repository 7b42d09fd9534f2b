package tree

import (
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func withVersion(c txn.Change, version int32) txn.Change {
	c.Version = version
	return c
}

func effectPaths(effects []Effect) (list []string) {
	for _, e := range effects {
		list = append(list, string(e.Path))
	}
	return list
}

func TestEffects(t *testing.T) {
	tr := newTree(t)
	path, read, write := []byte("/a"), wire.WorldACL(wire.PermRead), wire.WorldACL(wire.PermWrite)
	created := wire.Stat{Czxid: 1, Mzxid: 1, Pzxid: 1, Ctime: 10, Mtime: 10, DataLength: 2}
	changed := created
	changed.Version, changed.DataLength = 1, 3
	guarded := changed
	guarded.Aversion = 1
	equal(t, "effects", apply(tr,
		txn.Change{Type: wire.OpCreate2, Path: path, Data: []byte("hi"), ACL: read, Version: 1},
		txn.Change{Type: wire.OpCheck, Path: path},
		txn.Change{Type: wire.OpReconfig, Path: path, Data: []byte("bye"), Version: 1},
		txn.Change{Type: wire.OpSetACL, Path: path, ACL: write, Version: 1},
		txn.Change{Type: wire.OpDeleteContainer, Path: path},
	), []Effect{
		{wire.OpCreate, path, created, read, openACL()},
		{wire.OpSetData, path, changed, read, nil},
		{wire.OpSetACL, path, guarded, write, nil},
		{wire.OpDelete, path, wire.Stat{}, write, openACL()},
	})
	equal(t, "ACLs in use", len(tr.acls.ids), 1)
}

func TestFailedTxnOnlyTakesItsZxid(t *testing.T) {
	tr := newTree(t)
	equal(t, "effects", applyAt(tr, 9, create("/a", ""), txn.Change{Type: wire.OpError}), nil)
	equal(t, "zxid", tr.Zxid(), 9)
	newModel().check(t, tr)
}

func TestReplayPassesOverMisses(t *testing.T) {
	tr := newTree(t)
	setACL := txn.Change{Type: wire.OpSetACL, Path: []byte("/gone"), ACL: openACL()}
	misses := []txn.Change{create("/gone/a", ""), remove("/gone/a"), setData("/gone", ""), setACL}
	equal(t, "effects", apply(tr, misses...), nil)
	newModel().check(t, tr)
	equal(t, "effects of a multi", effectPaths(apply(tr, append(misses, create("/a", ""))...)), []string{"/a"})
}

func TestReplayOfCreateOnlyRaisesCversion(t *testing.T) {
	tr := newTree(t)
	applyAt(tr, 5, withVersion(create("/a", ""), 3))
	applyAt(tr, 6, withVersion(create("/b", ""), 3))
	root := tr.Meta(at(tr, "/"))
	equal(t, "cversion, pzxid, children", []int64{int64(root.Cversion), root.Pzxid, int64(root.Children)}, []int64{3, 5, 3})
	applyAt(tr, 7, withVersion(create("/from-3.3", ""), -1))
	equal(t, "cversion", tr.Meta(at(tr, "/")).Cversion, 4)
}

func TestReplayOfCreateKeepsTheNodeAndSetsItsACL(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/a", "kept"))
	before := tr.Meta(at(tr, "/a"))
	again := withVersion(ephemeral("/a"), 8)
	again.ACL = wire.WorldACL(wire.PermRead)
	applyAt(tr, 9, again)
	equal(t, "meta", tr.Meta(at(tr, "/a")), before)
	equal(t, "ACL", tr.ACL(at(tr, "/a")), again.ACL)
	root := tr.Meta(at(tr, "/"))
	equal(t, "cversion, pzxid", []int64{int64(root.Cversion), root.Pzxid}, []int64{8, 9})
}

func TestReplayOfDeleteOnlyRaisesPzxid(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/a", ""))
	applyAt(tr, 9, remove("/gone"))
	equal(t, "pzxid after a miss", tr.Meta(at(tr, "/")).Pzxid, 9)
	applyAt(tr, 5, remove("/a"))
	equal(t, "pzxid after an older delete", tr.Meta(at(tr, "/")).Pzxid, 9)
	equal(t, "/a", at(tr, "/a"), 0)
}

func TestReplayOfDeleteDropsTheSubtree(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/a", ""), create("/a/b", ""), ephemeral("/a/b/c"), create("/a/d", ""))
	equal(t, "deleted", effectPaths(apply(tr, remove("/a"))), []string{"/a/b/c", "/a/b", "/a/d", "/a"})
	equal(t, "ephemerals", tr.Stats().Ephemerals, 0)
	apply(tr, create("/a", ""), create("/a/d", ""))
	equal(t, "children", childNames(tr, at(tr, "/a")), []string{"d"})
}

func TestReplayOverwritesWithOlderVersions(t *testing.T) {
	tr := newTree(t)
	for _, version := range []int32{5, 2} {
		acl := wire.WorldACL(wire.Perm(version))
		setACL := txn.Change{Type: wire.OpSetACL, Path: []byte("/"), ACL: acl, Version: version}
		applyAt(tr, txn.Zxid(version), withVersion(setData("/", "x"), version), setACL)
		m := tr.Meta(at(tr, "/"))
		equal(t, "versions", []int32{m.Version, m.Aversion, int32(m.Mzxid)}, []int32{version, version, version})
		equal(t, "ACL", tr.ACL(at(tr, "/")), acl)
	}
}

func TestCloseSessionDeletesListedPathsAndThenTheRest(t *testing.T) {
	tr := newTree(t)
	apply(tr, ephemeral("/a"), ephemeral("/b"), ephemeral("/c"), create("/reused", ""), create("/kept", ""))
	closing := txn.Change{Type: wire.OpCloseSession, Paths: [][]byte{[]byte("/b"), []byte("/gone"), []byte("/reused")}}
	equal(t, "deleted", effectPaths(apply(tr, closing)), []string{"/b", "/reused", "/a", "/c"})
	equal(t, "children", childNames(tr, at(tr, "/")), []string{"zookeeper", "kept"})
}

func TestReplayOfSessionTxns(t *testing.T) {
	tr := newTree(t)
	apply(tr, txn.Change{Type: wire.OpCreateSession, Timeout: 1})
	apply(tr, txn.Change{Type: wire.OpCreateSession, Timeout: 2})
	if timeout, ok := tr.Session(testSession); !ok || timeout != 2 {
		t.Errorf("session: %d, %v", timeout, ok)
	}
	apply(tr, txn.Change{Type: wire.OpCloseSession})
	apply(tr, txn.Change{Type: wire.OpCloseSession})
	newModel().check(t, tr)
}
