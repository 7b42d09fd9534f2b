package prepare

import (
	"testing"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A leader is a test fixture: a tree, its Preparer, and the txns that are
// proposed but not yet applied.
type leader struct {
	*Preparer
	t        *testing.T
	at       Stamp
	ids      []wire.Identity
	proposed []*txn.Txn
}

func newLeader(t *testing.T) *leader {
	nodes := tree.New(tree.Options{ExtendedTypes: true})
	t.Cleanup(nodes.Close)
	return &leader{t: t, Preparer: New(nodes, Options{Policy: &acl.Policy{}, ExtendedTypes: true, Digests: true, MaxTxn: 4096})}
}

// next returns the stamp of the next txn, which comes 1 ms after the last.
func (l *leader) next() Stamp {
	l.at = Stamp{l.at.Zxid + 1, l.at.Time + 1}
	return l.at
}

func (l *leader) propose(payload []byte) *txn.Txn {
	l.t.Helper()
	x := new(txn.Txn)
	if err := x.Decode(payload); err != nil {
		l.t.Fatal(err)
	}
	l.proposed = append(l.proposed, x)
	return x
}

func (l *leader) request(session int64, op wire.Op, body []byte, state wire.Code) *txn.Txn {
	l.t.Helper()
	return l.propose(l.Request(l.next(), &wire.Request{Session: session, Op: op, Body: body, Identities: l.ids}, state))
}

// do proposes a write in session 1.
func (l *leader) do(w wire.Write) txn.Change {
	l.t.Helper()
	return l.request(1, w.Op, w.Append(nil), wire.OK).Changes[0]
}

func (l *leader) must(writes ...wire.Write) {
	l.t.Helper()
	for _, w := range writes {
		if code := l.do(w).Code; code != wire.OK {
			l.t.Fatalf("op %d on %s: error %d", w.Op, w.Path, code)
		}
	}
}

// commit applies the oldest txns until only `left` txns are pending.
func (l *leader) commit(left int) {
	l.t.Helper()
	for ; len(l.proposed) > left; l.proposed = l.proposed[1:] {
		x := l.proposed[0]
		l.tree.Apply(x, nil)
		l.Applied(x.Zxid)
		if x.HasDigest == x.Failed() || x.HasDigest && x.Digest != l.tree.Digest() {
			l.t.Fatalf("the tree's digest is %d after %+v", l.tree.Digest(), x)
		}
	}
}

func create(path string, mode wire.CreateMode) wire.Write {
	w := wire.Write{Op: wire.OpCreate, Path: []byte(path), ACL: wire.WorldACL(wire.PermAll), Mode: mode}
	if mode == wire.Container {
		w.Op = wire.OpCreateContainer
	} else if mode.IsTTL() {
		w.Op, w.TTL = wire.OpCreateTTL, 20
	}
	return w
}

// change makes a delete, setData, setACL or check.
func change(op wire.Op, path string, version int32) wire.Write {
	return wire.Write{Op: op, Path: []byte(path), Data: []byte("data"), ACL: wire.WorldACL(wire.PermAll), Version: version}
}

func withACL(w wire.Write, list wire.ACL) wire.Write {
	w.ACL = list
	return w
}

func multi(writes ...wire.Write) (b []byte) {
	for _, w := range writes {
		b = w.Append(wire.AppendMultiHeader(b, w.Op, -1))
	}
	return wire.AppendMultiEnd(b)
}
