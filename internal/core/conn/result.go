package conn

import (
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// sessionMoved reports whether the leader refused the write because its session has been
// resumed on another server.
func sessionMoved(x *txn.Txn) bool {
	return len(x.Changes) > 0 && x.Changes[0].Code == wire.SessionMoved
}

// hasStat reports whether a change of this type leaves a node whose Stat a reply may need.
func hasStat(op wire.Op) bool {
	return op.IsCreate() || op == wire.OpSetData || op == wire.OpSetACL || op == wire.OpReconfig
}

// statsNeeded returns how many Stats the tree must have produced when it applied x.
func statsNeeded(x *txn.Txn) (n int) {
	for i := range x.Changes {
		if x.Changes[i].Type == wire.OpError {
			return 0
		}
		if hasStat(x.Changes[i].Type) {
			n++
		}
	}
	return n
}

// appendResult appends the body of the reply to a write, which x has carried out.
func appendResult(b []byte, req *request, x *txn.Txn, stats []wire.Stat) []byte {
	switch {
	case req.op == wire.OpCreateIfNotExists:
		return wire.AppendBuf(b, x.Changes[0].Path)
	case isLoggedAsMulti(req.op):
		return b
	case x.Type != wire.OpMulti:
		return appendChange(b, req.op, &x.Changes[0], stats)
	case x.Failed():
		for i := range x.Changes {
			b = appendMultiError(b, x.Changes[i].Code)
		}
		return wire.AppendMultiEnd(b)
	}
	for w, changes := range x.Outcomes(wire.NewReader(req.body)) {
		change := &changes[len(changes)-1]
		op := change.Type
		switch {
		case w.Op.IsKeeperWrite():
			op = w.Op
		case op.IsCreate() && (op != wire.OpCreate || w.Op == wire.OpCreate2):
			// The reply to a create2 includes the Stat, and the reply to a plain create does not. A
			// multi's txn records both as a create.
			op = wire.OpCreate2
		}
		b = appendChange(wire.AppendMultiHeader(b, op, wire.OK), op, change, stats)
		if hasStat(change.Type) {
			stats = stats[1:]
		}
	}
	return wire.AppendMultiEnd(b)
}

// isLoggedAsMulti reports whether a request with this opcode is logged as a multi txn, although
// the client did not send a multi. Apache's log has no txn type for these operations.
func isLoggedAsMulti(op wire.Op) bool {
	return op == wire.OpSync || op == wire.OpCheck || op.IsKeeperWrite()
}

func appendChange(b []byte, op wire.Op, change *txn.Change, stats []wire.Stat) []byte {
	if op.IsCreate() || op == wire.OpCreateIfNotExists {
		b = wire.AppendBuf(b, change.Path)
	} else if op == wire.OpReconfig {
		b = wire.AppendBuf(b, change.Data)
	}
	if hasStat(op) && op != wire.OpCreate {
		b = stats[0].Append(b)
	}
	return b
}
