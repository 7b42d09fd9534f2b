package zab_test

import (
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A history is a run of encoded txns, in order of zxid.
type history [][]byte

func (h history) last() txn.Zxid {
	if len(h) == 0 {
		return 0
	}
	return txn.ZxidOf(h[len(h)-1])
}

// upTo returns a copy of h without the txns above z.
func (h history) upTo(z txn.Zxid) history {
	return slices.DeleteFunc(slices.Clone(h), func(payload []byte) bool { return txn.ZxidOf(payload) > z })
}

// after returns the txns above z.
func (h history) after(z txn.Zxid) history { return h[len(h.upTo(z)):] }

func (h history) String() string {
	var txns []string
	for _, payload := range h {
		txns = append(txns, describeTxn(payload))
	}
	return "[" + strings.Join(txns, ", ") + "]"
}

func encodeTxn(header txn.Header, data string) []byte {
	x := txn.Txn{Header: header, Changes: []txn.Change{{Type: header.Type, Path: []byte("/"), Data: []byte(data)}}}
	return x.Append(nil)
}

func decodeTxn(payload []byte) (x txn.Txn) {
	if err := x.Decode(payload); err != nil {
		failf("%v", err)
	}
	return x
}

// describeTxn returns a txn's zxid and the value that it writes.
func describeTxn(payload []byte) string {
	x := decodeTxn(payload)
	what := string(x.Changes[0].Data)
	switch x.Type {
	case wire.OpReconfig:
		what = "reconfig"
	case wire.OpError:
		what = "no-op"
	}
	return x.Zxid.String() + " " + what
}
