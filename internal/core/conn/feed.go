package conn

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// route says who answers a request.
type route uint8

const (
	local   route = iota
	refused       // here, with the request's code
	byTxn         // the leader, with a txn
	bySync        // the leader, with no txn
)

type request struct {
	xid        int32
	op         wire.Op
	route      route
	code       wire.Code
	last       bool // the connection closes after the reply
	unanswered bool // it is a piece of a long setWatches, and not the last
	local      bool // its session was local when it arrived
	body       []byte
	identities []wire.Identity
	weight     int
	arrived    time.Duration
}

// requestOverhead is about the size of a request and of a small reply.
const requestOverhead = 192

// Fed is the outcome of Feed.
type Fed struct {
	// Used is how much of the input was consumed.
	Used int
	// Full means that the Conn takes no more for now. Write its output, wait for
	// a Wake unless there was some, and feed the rest again, even if it is empty.
	Full bool
	// Forward means that there is work for the replica's loop.
	Forward bool
}

// Feed takes bytes from the client. It answers what it can at once, and keeps
// no reference to p.
func (c *Conn) Feed(p []byte, now time.Duration) Fed {
	c.hub.treeLock.RLock()
	defer c.hub.treeLock.RUnlock()
	c.mu.Lock()
	defer c.unlock()

	rest, full := p, false
	for !full && (len(rest) > 0 || len(c.partial) > 0) {
		before := len(rest)
		switch c.state {
		case awaitingHello, open:
			rest, full = c.feedFrame(rest, now)
		case greeted, joining:
			full = true
		default:
			rest, c.partial = nil, nil
		}
		if len(rest) == 0 && before == 0 {
			break
		}
	}
	// A client that drips its handshake gets no more time for it.
	if len(rest) < len(p) && c.state != awaitingHello {
		c.touch(now)
	}
	c.unread = full
	c.figures.bytesIn += int64(len(p) - len(rest))
	return Fed{Used: len(p) - len(rest), Full: full, Forward: c.state == greeted || c.sent < len(c.queue)}
}

// feedFrame consumes one frame, or as much of it as there is.
func (c *Conn) feedFrame(p []byte, now time.Duration) (rest []byte, full bool) {
	if c.long != nil {
		return c.feedLongFrame(p, now)
	}
	if len(c.partial) == 0 && len(p) >= 4 {
		size, ok := c.frameSize(p)
		if !ok {
			return nil, false
		}
		if size <= len(p) && !c.isLong(size) {
			if !c.accept(p[4:size], size, now) {
				return p, true
			}
			return p[size:], false
		}
	}
	if p = c.collect(p, 4); len(c.partial) < 4 {
		return p, false
	}
	size, ok := c.frameSize(c.partial)
	if !ok {
		return nil, false
	}
	if c.isLong(size) {
		return c.beginLongFrame(p, size), false
	}
	// A large frame gets its whole buffer in one step, or many frames that have
	// half arrived could spend the budget and wait for each other.
	if cap(c.partial) < size && len(c.partial)+len(p) > allowance/2 {
		if !c.reserve(size) {
			return p, true
		}
		c.partial = slices.Grow(c.partial, size-len(c.partial))
	}
	if p = c.collect(p, size); len(c.partial) < size {
		return p, false
	}
	if !c.accept(c.partial[4:], 0, now) {
		return p, true
	}
	c.partial = nil
	return p, false
}

func (c *Conn) collect(p []byte, upTo int) []byte {
	n := min(len(p), max(0, upTo-len(c.partial)))
	c.partial = append(c.partial, p[:n]...)
	return p[n:]
}

// frameSize checks a frame's length, and returns it with the 4 bytes that give it.
func (c *Conn) frameSize(p []byte) (int, bool) {
	n := int(int32(binary.BigEndian.Uint32(p)))
	reason, limit, name := refusal.TooLarge, c.hub.opts.MaxFrame, "jute.maxbuffer"
	if c.state == awaitingHello {
		reason, limit, name = refusal.Handshake, maxHello, "the limit for a handshake"
	} else if limit > maxUnproven && c.unproven() {
		reason, limit, name = refusal.Auth, maxUnproven, "the limit before authentication"
	}
	// The opcode decides about a frame above jute.maxbuffer, unless a lower limit applies.
	if n < 0 || n > limit && (c.state == awaitingHello || c.unproven()) {
		c.refuseFrame(reason, n, name, limit)
		return 0, false
	}
	return n + 4, true
}

func (c *Conn) isLong(frameSize int) bool {
	return c.state == open && frameSize-4 > c.hub.opts.MaxFrame
}

func (c *Conn) refuseFrame(reason refusal.Reason, size int, limitName string, limit int) {
	c.refuse(reason, fmt.Sprintf("a frame of %d bytes; %s is %d", size, limitName, limit))
}

// accept answers or queues one frame, unless there is no room for it. unpaid is
// how much of the frame has not been charged to the budget.
func (c *Conn) accept(frame []byte, unpaid int, now time.Duration) bool {
	r := wire.NewReader(frame)
	if c.state == awaitingHello {
		c.hello, c.state, c.heard = r.ClientHello(), greeted, now
		c.hello.Password = bytes.Clone(c.hello.Password)
		c.received++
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
	return c.acceptRequest(&req, len(frame), unpaid, now)
}

// acceptRequest is accept for a request whose frame has the given size.
func (c *Conn) acceptRequest(req *request, size, unpaid int, now time.Duration) bool {
	c.route(req)
	expected := c.replySize(req)
	if req.op == wire.OpMultiRead && expected > maxBacklog {
		c.refuse(refusal.TooLarge, multiReadLimit)
		return true
	}
	if !c.reserve(unpaid + expected) {
		return false
	}
	req.weight = size + expected
	c.received++
	if c.screen(req); c.state == closed {
		return true
	}
	req.identities = c.identities
	if req.last {
		c.state = finishing
	}
	if len(c.queue) == 0 && req.route <= refused { // screen may have refused a write
		c.answerAtOnce(req)
		return true
	}
	req.body = bytes.Clone(req.body)
	if req.route == byTxn && c.local && !req.local {
		c.upgrade(now)
	}
	c.enqueue(*req)
	return true
}

func (c *Conn) enqueue(req request) {
	if c.sent == len(c.queue) && req.route <= refused {
		c.sent++
	}
	if n := len(c.queue); n == cap(c.queue) {
		if 2*n >= len(c.ring) {
			c.ring = make([]request, 2*n+1)
		}
		copy(c.ring, c.queue)
		clear(c.queue)
		c.queue = c.ring[:n]
	}
	c.queue = append(c.queue, req)
	c.queued += req.weight
}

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
		req.route, req.code, req.last = refused, wire.Unimplemented, true
		return
	}
	if !wire.WellFormed(req.op, req.body) {
		req.route, req.code = refused, wire.MarshallingError
	} else if c.local {
		c.routeLocal(req)
	}
}
