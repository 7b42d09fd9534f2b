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
	// TreeMemory is the bytes that count against zooid.memoryLimit.
	TreeMemory int64
	History    history.Stats
	// Zxid is how recent the server's data is.
	Zxid txn.Zxid
	// Digest is the checksum of the tree.
	Digest uint64
	// Lost means that the server has no usable data, and waits for a leader to send some.
	Lost bool
	// Damaged means that the server had data, which is now unusable. Lost is then true as well.
	Damaged  bool
	DiskFull bool
	// ReadOnly means that the server has no leader, and serves read-only clients.
	ReadOnly      bool
	LocalSessions int
	// TakesClients means that a new client would be served.
	TakesClients bool
	Draining     bool
	// Limits counts the operator's limits.
	Limits int
}

// Status returns the replica's state and counters.
func (r *Replica) Status() Status {
	t := r.history.Tree()
	return Status{
		Stats: r.stats, Zab: r.node.Status(), Clients: r.hub.Status(), Tree: t.Stats(), TreeMemory: t.Memory(), History: r.history.Stats(),
		Zxid: r.zxid(), Digest: t.Digest(), Lost: r.history.Integrity.Lost(), DiskFull: r.history.Log.DiskFull(),
		Damaged: r.history.Integrity.Damage() != nil, ReadOnly: r.readOnly, LocalSessions: len(r.locals),
		TakesClients: r.takesClients() && !r.Draining(), Draining: r.Draining(), Limits: len(r.limits),
	}
}

// Committed returns the latest txn that this server knows to have committed, or 0.
func (r *Replica) Committed() txn.Zxid { return r.history.Integrity.Committed() }

// Tree returns the tree, and whether clients are being served from it. The caller may read it
// only until this turn of the event loop ends.
func (r *Replica) Tree() (t *tree.Tree, serving bool) { return r.history.Tree(), r.serving }
