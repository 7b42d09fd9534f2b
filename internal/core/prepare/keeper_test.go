package prepare

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

func newKeeperLeader(t *testing.T, maxTxn int) *leader {
	l := newLeader(t)
	l.opts.Keeper, l.opts.MaxTxn = true, maxTxn
	l.Preparer = New(l.tree, l.opts)
	return l
}

func removeRecursive(path string, limit uint32) wire.Write {
	return wire.Write{Op: wire.OpRemoveRecursive, Path: []byte(path), Limit: limit}
}

// A model maps the path of each node but the root to its owner, or to 0.
type model map[string]int64

func (m model) subtree(root string) (paths []string) {
	for path := range m {
		if path == root || strings.HasPrefix(path, root+"/") {
			paths = append(paths, path)
		}
	}
	return paths
}

func (m model) write(session int64, w wire.Write) wire.Code {
	path := string(w.Path)
	parent, subtree := path[:strings.LastIndexByte(path, '/')], m.subtree(path)
	parentOwner, hasParent := m[parent]
	switch creates := w.Op == wire.OpCreate || w.Op == wire.OpCreateIfNotExists; {
	case len(subtree) > 0 && (w.Op == wire.OpCreate || w.Op == wire.OpCheckNotExists):
		return wire.NodeExists
	case len(subtree) > 0 && creates, w.Op == wire.OpCheckNotExists, w.Op == wire.OpTryRemove && len(subtree) != 1:
	case creates && !hasParent && parent != "", w.Op == wire.OpDelete && len(subtree) == 0:
		return wire.NoNode
	case creates && parentOwner != 0:
		return wire.NoChildrenForEphemerals
	case creates && w.Mode.IsEphemeral():
		m[path] = session
	case creates:
		m[path] = 0
	case w.Op == wire.OpDelete && len(subtree) > 1, w.Op == wire.OpRemoveRecursive && len(subtree) > int(w.Limit):
		return wire.NotEmpty
	default:
		for _, p := range subtree {
			delete(m, p)
		}
	}
	return wire.OK
}

// request returns the model after the writes, and the code of each as a failed multi reports it.
func (m model) request(session int64, writes []wire.Write) (model, []wire.Code) {
	next := maps.Clone(m)
	for i, w := range writes {
		if code := next.write(session, w); code != wire.OK {
			return m, slices.Concat(make([]wire.Code, i), []wire.Code{code}, slices.Repeat([]wire.Code{wire.RuntimeInconsistency}, len(writes)-i-1))
		}
	}
	return next, nil
}

func randomKeeperWrite(rng *rand.Rand) wire.Write {
	path := ""
	for range 1 + rng.IntN(3) {
		path += []string{"/a", "/b", "/ab"}[rng.IntN(3)]
	}
	w := create(path, wire.CreateMode(rng.IntN(4)/3))
	ops := []wire.Op{wire.OpCreate, wire.OpDelete, wire.OpTryRemove, wire.OpCheckNotExists, wire.OpRemoveRecursive, wire.OpRemoveRecursive}
	w.Op, w.Version, w.Limit = wire.OpCreateIfNotExists, -1, rng.Uint32N(12)
	if rng.IntN(3) == 0 {
		w.Op = ops[rng.IntN(len(ops))]
	}
	return w
}

func (l *leader) keeperRequest(session int64, writes ...wire.Write) *txn.Txn {
	req := wire.Request{Session: session, Op: wire.OpMulti, Body: multi(writes...), Keeper: true}
	if len(writes) == 1 {
		req.Op, req.Body = writes[0].Op, writes[0].Append(nil)
	}
	return l.propose(l.Request(l.next(), &req, wire.OK))
}

func failures(x *txn.Txn) (codes []wire.Code) {
	for _, c := range x.Changes {
		if x.Failed() {
			codes = append(codes, c.Code)
		}
	}
	return codes
}

func addNodes(t *tree.Tree, m model, path string, n tree.Node) {
	for name := range t.Children(n) {
		if child := path + "/" + string(name); child != "/zookeeper" {
			at := t.Lookup([]byte(child))
			m[child] = t.Stat(at).EphemeralOwner
			addNodes(t, m, child, at)
		}
	}
}

// Up to hundreds of txns are pending. Every commit also compares the txn's digest with the tree's.
func TestKeepersWritesMatchAModelWhileTxnsArePending(t *testing.T) {
	subtrees := 0
	for seed := range uint64(30) {
		rng, l := rand.New(rand.NewPCG(seed, 0)), newKeeperLeader(t, 4096)
		nodes, sessions := model{}, []int64{1, 2, 3}
		var after []model // the model after each pending txn
		for range 2000 {
			i := rng.IntN(len(sessions))
			if session := sessions[i]; rng.IntN(25) == 0 {
				l.request(session, wire.OpCloseSession, nil, wire.OK)
				nodes, sessions[i] = maps.Clone(nodes), session+int64(len(sessions))
				maps.DeleteFunc(nodes, func(_ string, owner int64) bool { return owner == session })
			} else {
				writes := make([]wire.Write, max(1, rng.IntN(7)-2))
				for i := range writes {
					writes[i] = randomKeeperWrite(rng)
				}
				x := l.keeperRequest(session, writes...)
				var want []wire.Code
				if nodes, want = nodes.request(session, writes); !slices.Equal(failures(x), want) {
					t.Fatalf("seed %d: %+v gave %+v, want the codes %v", seed, writes, x, want)
				}
				if len(x.Changes) > len(writes) {
					subtrees++
				}
			}
			if after = append(after, nodes); rng.Uint64N(2+4*seed) == 0 {
				done := 1 + rng.IntN(len(after))
				l.commit(len(after) - done)
				got := model{}
				if addNodes(l.tree, got, "", l.tree.Lookup([]byte("/"))); !maps.Equal(got, after[done-1]) {
					t.Fatalf("seed %d: the tree has %v, want %v", seed, got, after[done-1])
				}
				after = after[done:]
			}
		}
		if l.commit(0); len(l.born) > 0 {
			t.Errorf("seed %d: with nothing pending, the creates are %v", seed, l.born)
		}
	}
	if subtrees < 500 {
		t.Errorf("only %d subtrees were removed", subtrees)
	}
}

func TestRecursiveRemovesOfOneRequestAreLimited(t *testing.T) {
	l := newKeeperLeader(t, 1<<20)
	l.must(create("/a", 0), create("/b", 0))
	for i := range wire.MaxRemoved - 1 {
		l.must(create(fmt.Sprint("/a/", i), 0))
	}
	a, b := removeRecursive("/a", math.MaxUint32), removeRecursive("/b", 1)
	if got := failures(l.keeperRequest(1, b, a)); !slices.Equal(got, []wire.Code{wire.OK, wire.NotEmpty}) {
		t.Errorf("one node too many gave %v", got)
	}
	if x := l.keeperRequest(1, a); x.Failed() || len(x.Changes) != wire.MaxRemoved {
		t.Errorf("the most nodes gave %d changes", len(x.Changes))
	}
	l.commit(0)
}

// ClickHouse removes a subtree in steps after NotEmpty, and gives up after any other error.
func TestSubtreeThatFitsNoTxnIsNotEmpty(t *testing.T) {
	outcomes := map[wire.Code]bool{}
	for length := 1900; length < 2100; length++ {
		l := newKeeperLeader(t, 4096)
		l.must(create("/a", 0), create("/a/"+strings.Repeat("x", 2000), 0), create("/a/"+strings.Repeat("y", length), 0))
		outcomes[l.keeperRequest(1, removeRecursive("/a", 3)).Changes[0].Code] = true
		l.commit(0)
	}
	if !maps.Equal(outcomes, map[wire.Code]bool{wire.OK: true, wire.NotEmpty: true}) {
		t.Errorf("the outcomes are %v", outcomes)
	}
}

func TestKeepersWriteFromAServerWithoutTheDialectIsRefused(t *testing.T) {
	if code := newKeeperLeader(t, 4096).do(removeRecursive("/a", 1)).Code; code != wire.MarshallingError {
		t.Errorf("the code is %d", code)
	}
}
