package replica

import (
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/history"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/txn"
)

// Status is a replica's state at one moment.
type Status struct {
	Stats
	Zab     zab.Status
	Clients conn.Status
	Tree    tree.Stats
	History history.Stats
	// Zxid is how recent the server's view is, and Digest that of its tree.
	Zxid   txn.Zxid
	Digest uint64
	// Lost means that it waits for a leader to replace its data.
	Lost, DiskFull bool
	// Damaged means that it is Lost, and did have data.
	Damaged bool
	// ReadOnly means that it has no leader, and serves read-only clients.
	ReadOnly      bool
	LocalSessions int
}

// Status returns the replica's figures.
func (r *Replica) Status() Status {
	t := r.history.Tree()
	return Status{
		Stats: r.stats, Zab: r.node.Status(), Clients: r.hub.Status(), Tree: t.Stats(), History: r.history.Stats(),
		Zxid: r.zxid(), Digest: t.Digest(), Lost: r.history.Lost(), DiskFull: r.history.Full(),
		Damaged: r.history.Damage() != nil, ReadOnly: r.readOnly, LocalSessions: len(r.locals),
	}
}

// Committed is history.History.Committed.
func (r *Replica) Committed() txn.Zxid { return r.history.Committed() }

// Tree returns the tree, to be read in a turn of the loop, and whether clients
// are being served from it.
func (r *Replica) Tree() (t *tree.Tree, serving bool) { return r.history.Tree(), r.serving }
