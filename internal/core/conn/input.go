package conn

import (
	"bytes"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Fed is the result of Feed.
type Fed struct {
	// Used is how many bytes of the input were consumed.
	Used int
	// Full means that the Conn has no room for more input for now. The caller must write the
	// Conn's output, or wait for Transport.Wake if there is none. Then it must call Feed again
	// with the unused input, even if that is empty.
	Full bool
	// Forward means that a handshake or a write is waiting for the replica's event loop.
	Forward bool
}

// Feed takes bytes from the client. It answers reads at once unless a write is ahead of
// them, and queues everything else. It keeps no reference to p.
func (c *Conn) Feed(p []byte, now time.Duration) Fed {
	c.hub.treeLock.RLock()
	defer c.hub.treeLock.RUnlock()
	c.mu.Lock()
	defer c.unlock()

	rest, full := p, false
	for !full && (len(rest) > 0 || len(c.framer.partial) > 0) {
		before := len(rest)
		switch c.state {
		case awaitingHello, open:
			rest, full = c.framer.feed(rest, now)
		case helloReceived, joining:
			full = true
		default:
			rest, c.framer.partial = nil, nil
		}
		if len(rest) == 0 && before == 0 {
			break
		}
	}
	// Part of a handshake does not count as a sign of life. Otherwise a client could put
	// off the handshake's deadline by sending one byte at a time.
	if len(rest) < len(p) && c.state != awaitingHello {
		c.touch(now)
	}
	c.inputPaused = full
	c.stats.traffic.BytesReceived += int64(len(p) - len(rest))
	forward := c.state == helloReceived || c.requests.sent < len(c.requests.list)
	return Fed{Used: len(p) - len(rest), Full: full, Forward: forward}
}

// accept answers or queues one whole frame. It returns false if the clients' memory budget has
// no room, and the frame must be offered again later. The parameter `uncharged` is how many
// bytes of the frame are not counted against the budget yet.
func (c *Conn) accept(frame []byte, uncharged int, now time.Duration) bool {
	r := wire.NewReader(frame)
	if c.state == awaitingHello {
		c.hello, c.state, c.lastHeard = r.ClientHello(), helloReceived, now
		c.hello.Password = bytes.Clone(c.hello.Password)
		c.stats.traffic.Received++
		if r.Err() != nil {
			c.refuse(refusal.Handshake, "a malformed handshake")
		}
		return true
	}
	req := request{xid: r.Int(), op: wire.Op(r.Int()), body: r.Rest(), arrived: now}
	if r.Err() != nil {
		c.refuse(refusal.Other, "a frame too short for a request")
		return true
	}
	return c.acceptRequest(&req, len(frame), uncharged, now)
}

// acceptRequest does the work of accept for a decoded request that is `size` bytes long.
func (c *Conn) acceptRequest(req *request, size, uncharged int, now time.Duration) bool {
	c.route(req)
	expected := estimateReply(c.hub.tree, req)
	if req.op == wire.OpMultiRead && expected > maxBacklog {
		c.refuse(refusal.TooLarge, multiReadLimit)
		return true
	}
	if !c.reserve(uncharged + expected) {
		return false
	}
	req.weight = size + expected
	c.stats.traffic.Received++
	// This may change how the request is answered. If the client still has to authenticate, its
	// write is refused here and does not go to the leader.
	c.auth.check(req)
	if c.state == closed {
		return true
	}
	req.identities = c.auth.identities
	if req.last {
		c.state = finishing
	}
	if c.requests.empty() && !req.route.needsLeader() {
		c.stats.answeredAtOnce(req.arrived)
		c.answerAndCount(req)
		return true
	}
	req.body = bytes.Clone(req.body)
	if req.route == byTxn && c.local && !req.local {
		c.queueCreateSession(now)
	}
	c.requests.push(*req)
	return true
}

// route decides how the request will be answered.
func (c *Conn) route(req *request) {
	switch req.op {
	case wire.OpGetData, wire.OpExists, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetACL,
		wire.OpGetAllChildrenNumber, wire.OpGetEphemerals, wire.OpMultiRead, wire.OpPing, wire.OpWhoAmI,
		wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches, wire.OpSetWatches, wire.OpSetWatches2,
		wire.OpAuth, wire.OpSASL:
		return
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete,
		wire.OpSetData, wire.OpSetACL, wire.OpMulti, wire.OpReconfig:
		req.route = byTxn
	case wire.OpCloseSession:
		req.route, req.last = byTxn, true
	case wire.OpSync:
		req.route = bySync
	default:
		req.route, req.code, req.last = decided, wire.Unimplemented, true
		return
	}
	if !wire.WellFormed(req.op, req.body) {
		req.route, req.code = decided, wire.MarshallingError
	} else if c.local {
		c.routeLocal(req)
	}
}
