package conn

import (
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// keeperState says whether a connection speaks ClickHouse Keeper's dialect. The two dialects report a
// failed entry of a multiRead in ways that the other's clients cannot use, and the handshake does not
// name the client. So a connection counts as Keeper's if it begins exactly as ClickHouse does, or
// once it sends a request that only Keeper knows.
type keeperState struct {
	// mayBeClickHouse means that the handshake was like ClickHouse's.
	mayBeClickHouse bool
	// hasAsked means that the client has sent a request other than a ping or its credentials.
	hasAsked bool
	speaks   bool
}

// resemblesClickHouse reports whether ClickHouse could have sent the handshake. It never resumes a
// session, and it allows a read-only server, unless it is too old to have that field.
func resemblesClickHouse(h *wire.Hello) bool { return h.Session == 0 && (h.ReadOnly || !h.HasReadOnly) }

// noteFirstRequest looks for the read with which ClickHouse begins every connection.
func (c *Conn) noteFirstRequest(req *request) {
	if req.op == wire.OpPing || req.op == wire.OpAuth || req.op == wire.OpSASL {
		return
	}
	path := wire.LeadingPath(req.op, req.body)
	asksForFeatures := req.op == wire.OpGetData && (string(path) == wire.FeatureFlagsPath || string(path) == wire.APIVersionPath)
	c.keeper.hasAsked, c.keeper.speaks = true, c.keeper.mayBeClickHouse && asksForFeatures
}

// SetLeaderServesKeeper says whether the new leader can prepare Keeper's writes. If it cannot and the last
// one could, the connections that speak Keeper's dialect are closed. Their queued writes must not reach
// that leader, and their clients read the feature flags only when they connect.
func (h *Hub) SetLeaderServesKeeper(serves bool) {
	if served := h.leaderServesKeeper.Swap(serves); serves || !served {
		return
	}
	for _, c := range h.conns {
		c.mu.Lock()
		if c.keeper.speaks {
			c.abort()
		}
		c.unlock()
	}
}

// isDiscovery reports whether a read of path is answered from the nodes of discovery. The Moment is
// one of the replicated tree.
func (h *Hub) isDiscovery(at *tree.Moment, path []byte) bool {
	return h.opts.Discovery != nil && wire.IsDiscoveryPath(path, func() bool { return at.Lookup([]byte(wire.KeeperPath)) != 0 })
}

// treeOf returns the tree that answers a read of path.
func (h *Hub) treeOf(path []byte) *tree.Tree {
	if now := h.tree.Now(); h.isDiscovery(&now, path) {
		return h.opts.Discovery
	}
	return h.tree
}
