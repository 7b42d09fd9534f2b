package tree

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func snapshot(tr *Tree) (body []byte) {
	v := tr.Freeze()
	defer v.Release()
	for more := true; more; {
		body, more = v.Next(body)
	}
	return body
}

// tryLoad feeds the stream to a Loader in pieces of pieceSize bytes. The tree
// is nil unless the stream holds a complete, valid body.
func tryLoad(stream []byte, pieceSize int) (tr *Tree, used int, err error) {
	l := NewLoader(Options{ExtendedTypes: true}, 0)
	defer l.Close()
	for piece := range slices.Chunk(stream, pieceSize) {
		n, done, err := l.Load(piece)
		used += n
		if err != nil {
			return nil, used, err
		}
		if done {
			return l.Tree(), used, nil
		}
	}
	return nil, used, nil
}

// load loads a body that is followed by other bytes, as it is in a snapshot
// file, and checks that the Loader stops at the body's end.
func load(t testing.TB, body []byte, pieceSize int) *Tree {
	t.Helper()
	tr, used, err := tryLoad(slices.Concat(body, []byte("seal")), pieceSize)
	if tr == nil || used != len(body) {
		t.Fatalf("loading took %d of %d bytes: %v", used, len(body), err)
	}
	t.Cleanup(tr.Close)
	return tr
}

func ints(values ...int32) (b []byte) {
	for _, v := range values {
		b = wire.AppendInt(b, v)
	}
	return b
}

func bareNode(path string, aclKey int64) []byte {
	b := wire.AppendLong(wire.AppendString(wire.AppendString(nil, path), ""), aclKey)
	return append(b, make([]byte, statSize)...)
}

// bodyOf returns a body with no sessions and no ACL table.
func bodyOf(nodes ...[]byte) []byte {
	return wire.AppendString(append(ints(0, 0), slices.Concat(nodes...)...), "/")
}

// sampleBody returns a snapshot body, written out field by field, that contains
// every kind of item.
func sampleBody() []byte {
	return slices.Concat(
		ints(1, 0, testSession, 4000),
		ints(1, 0, 1), wire.WorldACL(wire.PermRead),
		bareNode("", -1), bareNode(systemPath, -1), bareNode(quotaPath, -1), bareNode(ConfigPath, 1),
		ints(2), []byte("/a"), ints(-1, -1, -1), ints(0, 1, 0, 2, 0, 3, 0, 4, 5, 6, 7, 0, 8, 0, 9),
		ints(1), []byte("/"),
	)
}

func TestBodyLayout(t *testing.T) {
	for pieceSize := 1; pieceSize < 100; pieceSize++ {
		tr := load(t, sampleBody(), pieceSize)
		equal(t, "meta", tr.Meta(at(tr, "/a")), Meta{
			Czxid: 1, Mzxid: 2, Ctime: 3, Mtime: 4, Version: 5, Cversion: 6, Aversion: 7, Owner: 8, Pzxid: 9,
			Sum: Sum([]byte("/a"), nil),
		})
		equal(t, "ephemerals of an absent session", paths(tr, tr.Ephemerals(8)), []string{"/a"})
		equal(t, "body", snapshot(tr), sampleBody())
		if off := tr.Stats().SnapshotSize - int64(len(sampleBody())); off < -16 || off > 16 {
			t.Fatalf("the estimate of the size is off by %d", off)
		}
	}
}

func TestLoaderAddsMissingSystemNodes(t *testing.T) {
	newModel().check(t, load(t, bodyOf(bareNode("", -1), bareNode(systemPath, -1), bareNode(quotaPath, -1)), 100))
	newModel().check(t, load(t, bodyOf(bareNode("", -1)), 100))
}

func TestUnresolvedACLDeniesAllUntilReplayed(t *testing.T) {
	tr := load(t, bodyOf(bareNode("", -1), bareNode("/a", 5), bareNode("/b", 0)), 100)
	tr = load(t, snapshot(tr), 100)
	equal(t, "ACL", tr.ACL(at(tr, "/a")), wire.WorldACL(0))
	apply(tr, create("/a", ""))
	equal(t, "supplied ACL", tr.ACL(at(tr, "/a")), openACL())
	equal(t, "other ACL", tr.ACL(at(tr, "/b")), wire.WorldACL(0))
}

func TestUnusualACLsSurviveASnapshot(t *testing.T) {
	world := wire.ACLEntry{Perms: wire.PermAll, Scheme: []byte("world"), ID: []byte("anyone")}
	for _, c := range []struct{ set, want wire.ACL }{
		{wire.NewACL(), wire.NewACL()},
		{wire.NewACL(world, world), wire.NewACL(world, world)},
		{wire.NewACL(wire.ACLEntry{}), wire.NewACL(wire.ACLEntry{})},
		{ints(-1), openACL()},
	} {
		tr := newTree(t)
		apply(tr, txn.Change{Type: wire.OpSetACL, Path: []byte("/"), ACL: c.set})
		tr = load(t, snapshot(tr), 3)
		equal(t, "ACL", tr.ACL(at(tr, "/")), c.want)
	}
}

func TestLoaderRejects(t *testing.T) {
	root := bareNode("", -1)
	for _, c := range []struct {
		want string
		body []byte
	}{
		{"at byte 0: a list claims -2 items", ints(-2)},
		{"a list claims -1 items", ints(0, 1, 0, 1, -1)},
		{"a field claims -2 bytes", ints(0, 1, 0, 1, 1, 31, -2)},
		{"a field claims 1073741825 bytes", ints(0, 0, 0, maxField+1)},
		{"not the root", bodyOf()},
		{"not the root", bodyOf(bareNode("/a", -1))},
		{"listed twice", bodyOf(root, root)},
		{"listed twice", bodyOf(root, bareNode("/a", -1), bareNode("/a", -1))},
		{"no parent", bodyOf(root, bareNode("/a/b", -1))},
		{"no parent", bodyOf(root, bareNode("a", -1))},
		{"no parent", bodyOf(root, bareNode("//a", -1))},
		{"no parent", bodyOf(root, bareNode("/a", -1), bareNode("/a/", -1))},
	} {
		for _, pieceSize := range []int{1, 1000} {
			if _, _, err := tryLoad(c.body, pieceSize); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%x: got %v, want %q", c.body, err, c.want)
			}
		}
	}
}

func TestLengthAloneAllocatesNothing(t *testing.T) {
	l := NewLoader(Options{}, 0)
	defer l.Close()
	if _, done, err := l.Load(ints(0, 0, 0, maxField, 0)); done || err != nil || cap(l.partial) > 100 {
		t.Errorf("done %v, error %v, buffer of %d", done, err, cap(l.partial))
	}
}

// This test relies on the race detector to notice a conflict between View.Next
// and concurrent readers.
func TestViewRunsBesideReaders(t *testing.T) {
	tr := newTree(t)
	fill(tr, 200, make([]byte, 1000))
	want := snapshot(tr)
	v := tr.Freeze()
	apply(tr, setData("/bench/node-0000100", "new"))
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for n := range tr.subtree(tr.root) {
				n = tr.Lookup(tr.AppendPath(nil, n))
				_, _, _, _, _ = tr.Meta(n), tr.Stat(n), tr.Data(n), tr.ACL(n), childNames(tr, n)
			}
		})
	}
	var body []byte
	for more := true; more; {
		body, more = v.Next(body)
	}
	readers.Wait()
	equal(t, "the view is exact", bytes.Equal(body, want), true)
	equal(t, "copies left", len(v.copyOf)+v.copies.records.live, 0)
}

func FuzzLoader(f *testing.F) {
	f.Add(sampleBody(), uint8(7))
	f.Add(bodyOf(bareNode("", 3), bareNode("/a", 5), bareNode("/a/b", -1)), uint8(0))
	tr := newTree(f)
	setQuota(tr, "/p")
	f.Add(snapshot(tr), uint8(200))
	f.Fuzz(func(t *testing.T, stream []byte, pieceSize uint8) {
		whole, used, err := tryLoad(stream, len(stream)+1)
		pieced, _, piecedErr := tryLoad(stream, int(pieceSize)+1)
		equal(t, "outcome in pieces", []bool{pieced == nil, piecedErr == nil}, []bool{whole == nil, err == nil})
		if whole == nil {
			return
		}
		defer whole.Close()
		defer pieced.Close()
		equal(t, "body when loaded in pieces", snapshot(pieced), snapshot(whole))
		equal(t, "digest without the rest", load(t, stream[:used], 64).Digest(), whole.Digest())
		again := load(t, snapshot(whole), 64)
		equal(t, "digest after a reload", again.Digest(), whole.Digest())
		equal(t, "nodes after a reload", again.Stats().Nodes, whole.Stats().Nodes)
	})
}
