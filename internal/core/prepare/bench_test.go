package prepare

import (
	"fmt"
	"testing"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// benchCommit returns a function that prepares a request of session 1 and applies its txn.
func benchCommit(b *testing.B) func(wire.Op, []byte) {
	nodes := tree.New(tree.Options{})
	b.Cleanup(nodes.Close)
	p := New(nodes, Options{Policy: &acl.Policy{}, Digests: true, MaxTxn: 2 << 20})
	var x txn.Txn
	return func(op wire.Op, body []byte) {
		payload := p.Request(Stamp{Zxid: nodes.Zxid() + 1}, &wire.Request{Session: 1, Op: op, Body: body}, wire.OK)
		if err := x.Decode(payload); err != nil || x.Failed() {
			b.Fatal(x.Changes[0].Code, err)
		}
		nodes.Apply(&x, func(*tree.Effect) {})
		p.Applied(x.Zxid)
	}
}

func BenchmarkCloseOfAHugeSession(b *testing.B) {
	commit := benchCommit(b)
	for b.Loop() {
		b.StopTimer()
		for i := range 200_000 {
			w := create(fmt.Sprintf("/member-%07d", i), wire.Ephemeral)
			commit(w.Op, w.Append(nil))
		}
		b.StartTimer()
		commit(wire.OpCloseSession, nil)
	}
}

func BenchmarkHugeMulti(b *testing.B) {
	commit := benchCommit(b)
	writes := make([]wire.Write, 20_000)
	for i := range writes {
		writes[i] = change(wire.OpSetData, "/zookeeper", -1)
	}
	body := multi(writes...)
	for b.Loop() {
		commit(wire.OpMulti, body)
	}
}
