package conn

import (
	"bytes"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Fed is the result of Feed.
type Fed struct {
	// Used is how many bytes of the input were consumed.
	Used int
	// Full means that the Conn has no room for more input for now. The caller must write the
	// Conn's output without waiting for the socket, and wait for Transport.Wake or Resume if there
	// is none. Then it must call Feed again with the unused input, even if that is empty.
	Full bool
	// Listen is set with Full while a request waits for a limit. The caller must then also feed any
	// input that has arrived during the wait, but must not wait for input.
	Listen bool
	// More means that the Conn has used up its slice of work, and has more to do. The caller must
	// let other connections have their turn, and then call Feed again in the same way.
	More bool
	// Forward means that a handshake or a write is waiting for the replica's event loop.
	Forward bool
	// Work is an estimate of the processor time that the call has taken, plus that which the
	// unfinished frame will take.
	Work time.Duration
}

// Feed takes bytes from the client. It answers reads at once unless a write is ahead of
// them, and queues everything else. It keeps no reference to p.
func (c *Conn) Feed(p []byte, now time.Duration) Fed {
	if c.answerLonePing(p, now) {
		return Fed{Used: len(p)}
	}
	c.hub.treeLock.RLock()
	defer c.hub.treeLock.RUnlock()
	c.mu.Lock()
	defer c.unlock()

	c.reader.spent, c.throttle.waits = 0, false
	var fed Fed
	if t := &c.throttle; len(t.ahead.input) > 0 {
		fed.Used = c.readAhead(p)
		t.ahead.keepLast(len(c.cutFrames(t.ahead.input, &fed, now)))
		fed.More = fed.More || !fed.Full && fed.Used < len(p)
	} else if fed.Used = len(p) - len(c.cutFrames(p, &fed, now)); t.waits {
		fed.Used += c.readAhead(p[fed.Used:])
	}
	// Part of a handshake does not count as a sign of life. Otherwise a client could put
	// off the handshake's deadline by sending one byte at a time.
	if fed.Used > 0 && c.state != awaitingHello {
		c.touch(now)
	}
	fed.Listen = c.throttle.waits && fed.Used == len(p) && c.roomAhead() > 0
	c.inputPaused, c.throttle.listening = fed.Full || fed.More, fed.Listen
	fed.Work = c.reader.spent + copyWork(len(c.framer.partial))
	fed.Forward = c.state == helloReceived || c.requests.sent < len(c.requests.list) && !c.requests.awaitsTurn
	c.stats.traffic.BytesReceived += int64(fed.Used)
	return fed
}

// cutFrames passes the input to the framer until it has to stop, and returns what is left. It sets
// fed.Full or fed.More if that is why it stopped.
func (c *Conn) cutFrames(rest []byte, fed *Fed, now time.Duration) []byte {
	for offered := false; !fed.Full && (len(rest) > 0 || c.requests.endsInLongRead() || len(c.framer.partial) > 0 && !offered); {
		if fed.More = c.mustYield(); fed.More {
			break
		}
		switch {
		case c.requests.endsInLongRead() && c.requests.front().long:
			c.continueLongRead(now)
		case c.requests.endsInLongRead(), c.state == helloReceived, c.state == joining:
			fed.Full = true
		case c.state == awaitingHello, c.state == open:
			// A frame that has been refused for lack of room is offered again, even with no new input.
			offered = len(rest) == 0
			rest, fed.Full = c.framer.feed(rest, now)
			// A long setWatches may have stopped at the end of the slice, with whole paths left.
			offered = offered && (c.framer.long == nil || !c.mustYield())
		default:
			rest, c.framer.partial = nil, nil
		}
	}
	return rest
}

// mustYield reports whether the present Feed has used up its slice of work.
func (c *Conn) mustYield() bool { return c.reader.spent >= c.hub.opts.Limits.Slice }

// answerLonePing answers p if it is one ping that has no request ahead of it. It does not lock the
// tree, so a client hears from the server even while a huge txn is being applied.
func (c *Conn) answerLonePing(p []byte, now time.Duration) bool {
	if !isPing(p) {
		return false
	}
	c.mu.Lock()
	defer c.unlock()
	betweenFrames := len(c.framer.partial) == 0 && c.framer.long == nil && len(c.throttle.ahead.input) == 0
	if c.state != open || !betweenFrames || !c.requests.empty() || c.auth.required() || !c.reserve(requestOverhead) {
		return false
	}
	ping := request{op: wire.OpPing, xid: wire.XidPing, arrived: now}
	c.stats.answered(&ping, txn.Zxid(c.answerPing()))
	c.answeredAtOnce(&ping)
	c.stats.traffic.Received++
	c.stats.traffic.BytesReceived += opcodeEnd
	c.inputPaused = false
	c.touch(now)
	return true
}

// accept answers or queues one whole frame. It returns false if the clients' memory budget has
// no room or a limit makes the client wait, and the frame must be offered again later. The parameter `uncharged` is how many
// bytes of the frame are not counted against the budget yet.
func (c *Conn) accept(frame []byte, uncharged int, now time.Duration) bool {
	r := wire.NewReader(frame)
	if c.state == awaitingHello {
		c.hello, c.state, c.lastHeard = r.ClientHello(), helloReceived, now
		c.hello.Password = bytes.Clone(c.hello.Password)
		c.stats.traffic.Received++
		c.keeper.mayBeClickHouse = resemblesClickHouse(&c.hello)
		// An extension shifts the other fields. The replica refuses such a handshake with its own reply.
		if r.Err() != nil && (c.hub.opts.Discovery == nil || c.hello.Extension() == "") {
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
	expected := c.assess(req)
	if !c.withinLimits(req, size+expected.reply-requestOverhead+replyHeaderSize, now) || !c.makeRoom(req, expected, size, uncharged) {
		if size > cutAbove && c.framer.long == nil {
			c.refused = &assessment{route: req.route, code: req.code, last: req.last, local: req.local, expected: expected}
		}
		return false
	}
	c.refused, c.throttle.hasTicket = nil, false
	c.stats.traffic.Received++
	// This may change how the request is answered. If the client still has to authenticate, its
	// write is refused here and does not go to the leader.
	c.auth.check(req)
	c.endSessionIfBanned(req)
	if c.state == closed {
		return true
	}
	req.identities, req.long = c.auth.identities, req.long && req.route == fromTree
	if req.last {
		c.state = finishing
	}
	if c.requests.empty() && !req.route.needsLeader() && !req.long {
		c.answeredAtOnce(req)
		c.answer(req)
		return true
	}
	req.body = bytes.Clone(req.body)
	if req.route == byTxn && c.local && !req.local {
		c.queueCreateSession(now)
	}
	c.requests.push(*req)
	return true
}

// An assessment is the route and the cost of a request.
type assessment struct {
	route       route
	code        wire.Code
	last, local bool
	expected    cost
}

// assess routes a request and estimates its cost.
func (c *Conn) assess(req *request) cost {
	if a := c.refused; a != nil {
		req.route, req.code, req.last, req.local = a.route, a.code, a.last, a.local
		return a.expected
	}
	c.route(req)
	// The usual read is answered at once, and its reply is small or pinned. Estimating it would
	// look its path up twice, which is worth it only when memory is tight or bytes may be limited.
	if (req.op == wire.OpGetData || req.op == wire.OpExists) && c.requests.empty() && !c.hub.budget.isTight() && c.hub.throttling.rules.Load() == nil {
		return cost{reply: requestOverhead}
	}
	return c.estimate(req)
}

// makeRoom reports whether the connection may take on a request now.
func (c *Conn) makeRoom(req *request, expected cost, size, uncharged int) bool {
	q, limits := &c.requests, &c.hub.opts.Limits
	req.long = isListing(req.op) && expected.work > limits.Slice
	if !q.empty() && !req.route.needsLeader() {
		// Queued reads are answered in the event loop, so their work is limited.
		if q.readWork > 2*limits.Slice {
			c.account.leaveLine()
			return false
		}
		expected.reply += c.growth(req)
		if isListing(req.op) {
			expected.work = max(expected.work, queuedListWork)
		}
	}
	if !c.reserve(uncharged + expected.reply) {
		return false
	}
	req.weight, req.work = size+expected.reply, expected.work
	c.reader.spent += readWork + copyWork(size)
	return true
}
