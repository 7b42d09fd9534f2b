package conn

import "github.com/zooid/zooid/internal/protocol/wire"

// route decides how the request will be answered.
func (c *Conn) route(req *request) {
	servesKeeper := c.hub.opts.Discovery != nil
	if servesKeeper && !c.keeper.hasAsked {
		c.noteFirstRequest(req)
	}
	switch req.op {
	case wire.OpGetData, wire.OpExists, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetACL,
		wire.OpGetAllChildrenNumber, wire.OpGetEphemerals, wire.OpPing, wire.OpWhoAmI,
		wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches, wire.OpSetWatches, wire.OpSetWatches2,
		wire.OpAuth, wire.OpSASL:
		return
	case wire.OpMultiRead:
		// This server answers it from the tree, once its entries have been checked below.
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete,
		wire.OpSetData, wire.OpSetACL, wire.OpMulti, wire.OpReconfig:
		req.route = byTxn
	case wire.OpCloseSession:
		req.route, req.last = byTxn, true
	case wire.OpSync:
		req.route = bySync
	default:
		switch {
		case servesKeeper && req.op.IsKeeperList():
			// Like a multiRead, it is checked below and answered from the tree.
		case servesKeeper && isLoggedAsMulti(req.op):
			req.route = byTxn
		default:
			req.route, req.code, req.last = decided, wire.Unimplemented, true
			return
		}
	}
	dialect := wire.DialectOf(req.op, req.body)
	c.keeper.speaks = c.keeper.speaks || dialect == wire.Keeper && servesKeeper
	switch {
	case dialect == wire.Malformed, dialect == wire.Keeper && !servesKeeper:
		req.route, req.code = decided, wire.MarshallingError
	case !req.route.needsLeader():
	case c.local && c.hello.ReadOnly:
		// A read-only server refuses every write as such, whatever its last leader could serve.
		c.routeLocal(req)
	case dialect == wire.Keeper && !c.hub.leaderServesKeeper.Load():
		req.route, req.code = decided, wire.Unimplemented
	case c.local:
		c.routeLocal(req)
	}
}
