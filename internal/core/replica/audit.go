package replica

import (
	"net/netip"

	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// An Auditor is told of changes to the tree. It is called in the event loop with the tree
// locked, so it must not wait. It must copy any argument that it wants to keep.
type Auditor interface {
	// Write reports a write from one of this server's own clients, and the txn that it became.
	Write(client netip.Addr, req *wire.Request, outcome *txn.Txn)
	// Ended reports an ephemeral node that is deleted because its session has ended.
	Ended(session int64, path []byte)
}

// Audit sets the replica's Auditor. Call it before Start.
func (r *Replica) Audit(auditor Auditor) { r.applier.auditor = auditor }

// auditWrite tells the Auditor of the write from connection c whose outcome is the txn x.
func (a *applier) auditWrite(c *conn.Conn, x *txn.Txn) {
	if a.auditor == nil {
		return
	}
	req, ok := c.OldestInFlight()
	if ok && req.Op != wire.OpCreateSession && req.Op != wire.OpCloseSession && req.Op != wire.OpSync {
		a.auditor.Write(c.Addr().Addr(), &req, x)
	}
}

// auditSessionEnd reports the ephemeral nodes of a session that x closes. It must run before
// x is applied, while the nodes still exist.
func (a *applier) auditSessionEnd(x *txn.Txn) {
	if x.Type != wire.OpCloseSession || a.auditor == nil {
		return
	}
	for _, path := range a.r.history.Tree().EphemeralPaths(x.Session) {
		a.auditor.Ended(x.Session, path)
	}
}
