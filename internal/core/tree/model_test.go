package tree

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A model is a simple, map-based implementation of the tree, to compare Tree
// with. The root's path is "".
type model struct {
	nodes    map[string]modelNode
	sessions map[int64]int32
	effects  []string
}

type modelNode struct {
	Meta // without Children, DataLength and Sum
	data []byte
	acl  wire.ACL
}

func newModel() *model {
	open := modelNode{data: []byte{}, acl: openACL()}
	return &model{sessions: map[int64]int32{}, nodes: map[string]modelNode{
		"": open, systemPath: open, quotaPath: open,
		ConfigPath: {Meta{Aversion: -1}, []byte{}, wire.WorldACL(wire.PermRead)},
	}}
}

func (m *model) clone() *model {
	return &model{nodes: maps.Clone(m.nodes), sessions: maps.Clone(m.sessions)}
}

func parentPath(path string) string { return path[:strings.LastIndexByte(path, '/')] }

func (m *model) change(path string, f func(*modelNode)) bool {
	n, ok := m.nodes[path]
	if ok {
		f(&n)
		m.nodes[path] = n
	}
	return ok
}

func (m *model) note(op wire.Op, path string) { m.effects = append(m.effects, fmt.Sprint(op, path)) }

func (m *model) apply(x *txn.Txn) {
	if x.Failed() {
		return
	}
	zxid := int64(x.Zxid)
	for _, c := range x.Changes {
		path := strings.TrimSuffix(string(c.Path), "/")
		switch c.Type {
		case wire.OpCreateSession:
			m.sessions[x.Session] = c.Timeout
		case wire.OpCloseSession:
			delete(m.sessions, x.Session)
			for _, listed := range c.Paths {
				m.delete(string(listed), zxid)
			}
			for path, n := range m.nodes {
				if n.Owner == x.Session {
					m.delete(path, zxid)
				}
			}
		case wire.OpDelete:
			m.delete(path, zxid)
		case wire.OpSetData:
			if m.change(path, func(n *modelNode) { n.data, n.Version, n.Mzxid, n.Mtime = c.Data, c.Version, zxid, x.Time }) {
				m.note(c.Type, string(c.Path))
			}
		case wire.OpSetACL:
			if m.change(path, func(n *modelNode) { n.acl, n.Aversion = c.ACL, c.Version }) {
				m.note(c.Type, string(c.Path))
			}
		default:
			m.create(x, c)
		}
	}
}

func (m *model) create(x *txn.Txn, c txn.Change) {
	path, zxid := string(c.Path), int64(x.Zxid)
	hasParent := m.change(parentPath(path), func(p *modelNode) {
		if c.Version > p.Cversion {
			p.Cversion, p.Pzxid = c.Version, zxid
		}
	})
	exists := m.change(path, func(n *modelNode) {
		if !bytes.Equal(n.acl, c.ACL) {
			m.note(wire.OpSetACL, path)
		}
		n.acl = c.ACL
	})
	if !hasParent || exists {
		return
	}
	n := modelNode{Meta{Czxid: zxid, Mzxid: zxid, Pzxid: zxid, Ctime: x.Time, Mtime: x.Time}, c.Data, c.ACL}
	switch {
	case c.Type == wire.OpCreateContainer:
		n.Owner = ContainerOwner
	case c.Type == wire.OpCreateTTL:
		n.Owner = TTLOwner(c.TTL)
	case c.Ephemeral:
		n.Owner = x.Session
	}
	m.nodes[path] = n
	m.note(wire.OpCreate, path)
}

func (m *model) delete(top string, zxid int64) {
	m.change(parentPath(top), func(p *modelNode) { p.Pzxid = max(p.Pzxid, zxid) })
	below := top + "/"
	for path := range m.nodes {
		if path == top || strings.HasPrefix(path, below) {
			delete(m.nodes, path)
			m.note(wire.OpDelete, path)
		}
	}
}

func (m *model) digest() (sum uint64) {
	for path, n := range m.nodes {
		if strings.HasPrefix(path, "/zookeeper/") {
			continue
		}
		b := append([]byte(path), n.data...)
		for _, v := range []int64{n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime} {
			b = wire.AppendLong(b, v)
		}
		for _, v := range []int32{n.Version, n.Cversion, n.Aversion} {
			b = wire.AppendInt(b, v)
		}
		sum += uint64(crc32.ChecksumIEEE(wire.AppendLong(b, n.Owner)))
	}
	return sum
}

// check compares everything that can be read from tr with the model.
func (m *model) check(t *testing.T, tr *Tree) {
	t.Helper()
	children, owned, below := map[string][]string{}, map[int64][]string{}, map[string]int{}
	totals := Stats{Nodes: len(m.nodes), Sessions: len(m.sessions), DataSize: 1}
	for _, path := range slices.Sorted(maps.Keys(m.nodes)) {
		n := m.nodes[path]
		totals.DataSize += int64(len(path) + len(n.data))
		if path != "" {
			parent := parentPath(path)
			children[parent] = append(children[parent], path[len(parent)+1:])
		}
		for above := path; above != ""; below[above]++ {
			above = parentPath(above)
		}
		if n.Owner > 0 {
			totals.Ephemerals++
		}
		owned[max(n.Owner, -1)] = append(owned[max(n.Owner, -1)], path)
	}
	for path, want := range m.nodes {
		n := tr.Lookup([]byte(path))
		if n == 0 {
			t.Fatalf("%q is missing", path)
		}
		want.Children, want.DataLength = int32(len(children[path])), int32(len(want.data))
		want.Sum = crc32.ChecksumIEEE(append([]byte(path), want.data...))
		if data := tr.Data(n); tr.Meta(n) != want.Meta || !bytes.Equal(tr.ACL(n), want.acl) ||
			!bytes.Equal(data, want.data) || (data == nil) != (want.data == nil) {
			t.Fatalf("%q is %+v, want %+v", path, modelNode{tr.Meta(n), data, tr.ACL(n)}, want)
		}
		long := slices.DeleteFunc(slices.Clone(children[path]), func(name string) bool { return len(name) <= ShortName })
		equal(t, "long names", tr.LongNameBytes(n), int64(len(strings.Join(long, ""))))
		if got := slices.Sorted(slices.Values(childNames(tr, n))); !slices.Equal(got, children[path]) || tr.Descendants(n) != below[path] {
			t.Fatalf("%q has children %q and %d below, want %q and %d", path, got, tr.Descendants(n), children[path], below[path])
		}
	}
	for session := int64(1); session <= modelSessions; session++ {
		equal(t, "ephemerals", slices.Sorted(slices.Values(paths(tr, tr.Ephemerals(session)))), owned[session])
		equal(t, "their paths' length", tr.EphemeralPathBytes(session), len(strings.Join(owned[session], "")))
	}
	equal(t, "reapable", slices.Sorted(slices.Values(reapable(tr))), owned[-1])
	equal(t, "sessions", maps.Collect(tr.Sessions()), m.sessions)
	equal(t, "digest", tr.Digest(), m.digest())
	totals.SnapshotSize = tr.Stats().SnapshotSize
	equal(t, "stats", tr.Stats(), totals)
}

const modelSessions = 4

// A generator makes random txns. Most are ordinary, and some could occur only
// in a replay onto a fuzzy snapshot.
type generator struct {
	*rand.Rand
	zxid txn.Zxid
}

func (g *generator) path() []byte {
	var path []byte
	for range 1 + g.IntN(3) {
		name := g.IntN(6)
		path = append(append(path, '/'), strings.Repeat(string(rune('a'+name)), 1+3*name*name)...)
	}
	return path
}

func (g *generator) data() []byte {
	if g.IntN(8) == 0 {
		return nil
	}
	return bytes.Repeat([]byte{byte(g.Uint32())}, g.IntN(1<<g.IntN(15)))
}

func (g *generator) change() txn.Change {
	c := txn.Change{
		Path: g.path(), Data: g.data(), ACL: wire.WorldACL(wire.PermAll - wire.Perm(g.IntN(1<<g.IntN(6)))),
		Version: int32(g.zxid) / 2, Ephemeral: g.IntN(10) == 0, TTL: 1 + g.Int64N(1000),
	}
	switch roll := g.IntN(100); {
	case roll < 2:
		c.Type, c.Path = wire.OpSetData, []byte("/")
	case roll < 3:
		c.Type = wire.OpError
	case roll < 15:
		c.Type = wire.OpDelete
		c.Path = slices.MaxFunc([][]byte{c.Path, g.path()}, func(a, b []byte) int { return len(a) - len(b) })
	case roll < 35:
		c.Type = wire.OpSetData
	case roll < 45:
		c.Type = wire.OpSetACL
	default:
		c.Type = []wire.Op{wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL}[g.IntN(4)]
	}
	return c
}

func (g *generator) txn() *txn.Txn {
	g.zxid++
	x := &txn.Txn{Header: txn.Header{Session: 1 + g.Int64N(modelSessions), Zxid: g.zxid - txn.Zxid(g.IntN(3)), Time: g.Int64()}}
	switch roll := g.IntN(100); {
	case roll < 3:
		x.Changes = []txn.Change{{Type: wire.OpCreateSession, Timeout: g.Int32()}}
	case roll < 5:
		x.Changes = []txn.Change{{Type: wire.OpCloseSession, Paths: [][]byte{g.path()}[:g.IntN(2)]}}
	default:
		for range 1 + g.IntN(3) {
			x.Changes = append(x.Changes, g.change())
		}
	}
	return x
}

// runModel applies random txns to a tree and a model, and takes snapshots while
// the txns continue. Sometimes it switches to the tree loaded from a snapshot.
// It returns every snapshot and effect, in order.
func runModel(t *testing.T, seed uint64) (trace []byte) {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	tr, m := newTree(t), newModel()
	run := func(count int) {
		for range count {
			x := g.txn()
			var effects []string
			tr.Apply(x, func(e *Effect) { effects = append(effects, fmt.Sprint(e.Op, string(e.Path))) })
			trace = fmt.Append(trace, effects)
			m.effects = nil
			m.apply(x)
			slices.Sort(effects)
			slices.Sort(m.effects)
			equal(t, "effects", effects, m.effects)
		}
	}
	for range 8 {
		run(g.IntN(200))
		frozen, zxid, v := m.clone(), tr.Zxid(), tr.Freeze()
		abandon := g.IntN(4) == 0
		var body []byte
		for more := true; more; more = more && !abandon {
			run(g.IntN(100))
			body, more = v.Next(body)
		}
		equal(t, "view's zxid", v.Zxid(), zxid)
		equal(t, "view's digest", v.Digest(), frozen.digest())
		v.Release()
		for tr.Untidy(0) && g.IntN(8) > 0 {
			tr.Tidy(0)
		}
		m.check(t, tr)
		if abandon {
			continue
		}
		trace = append(trace, body...)
		loaded := load(t, body, 1+g.IntN(5000))
		frozen.check(t, loaded)
		if g.IntN(3) == 0 {
			tr, m = loaded, frozen
		}
	}
	return trace
}

func TestTreeMatchesModel(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { runModel(t, seed) })
	}
}

func TestSameOperationsGiveSameOrders(t *testing.T) {
	if !bytes.Equal(runModel(t, 100), runModel(t, 100)) {
		t.Error("two runs of one seed differ")
	}
}
