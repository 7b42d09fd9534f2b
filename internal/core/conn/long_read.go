package conn

import (
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A longRead is a listing that takes more than one slice of work. It shows the tree as it was at
// its first slice, and its reply has its place in the output from then. So a client cannot tell
// it from a read that was answered at once.
//
// Its request stays in the queue until the reply is complete, and no later one is read meanwhile.
type longRead struct {
	listing
	// chunks hold the reply so far. They are small, so that none is ever copied to grow.
	chunks [][]byte
	// size is the bytes in all chunks but the last.
	size int
}

const (
	chunkSize = 128 << 10
	// chunkMargin is the room below which a chunk counts as full.
	chunkMargin = 2 << 10
)

// continueLongRead does one slice of the long read at the front of the queue.
func (c *Conn) continueLongRead(now time.Duration) {
	if c.long == nil && !c.beginLongRead(now) {
		return
	}
	l, slice := c.long, c.hub.opts.Limits.Slice
	for b := &l.chunks[len(l.chunks)-1]; !l.done; {
		if len(*b) > chunkSize-chunkMargin {
			l.size, l.chunks = l.size+len(*b), append(l.chunks, make([]byte, 0, chunkSize))
			b = &l.chunks[len(l.chunks)-1]
		}
		if *b = l.step(*b); c.state == closed {
			return // A watch of the read was one too many.
		}
		if l.exceedsLimit(l.size + len(*b)) {
			c.refuse(refusal.TooLarge, multiReadLimit)
			return
		}
		if c.reader.spent >= slice && !l.done {
			l.hold()
			return
		}
	}
	last := &l.chunks[len(l.chunks)-1]
	size := l.size + len(*last)
	l.finish(l.chunks[0], size)
	if len(*last) == 0 {
		l.chunks = l.chunks[:len(l.chunks)-1]
	}
	c.out.fillPlace(l.chunks)
	c.hub.stats.countRefusal(l.code)
	c.endLongRead(size, now)
}

// beginLongRead reports whether the read has begun. If not, it has failed and been answered.
func (c *Conn) beginLongRead(now time.Duration) bool {
	req, l, zxid := c.requests.front(), new(longRead), c.hub.tree.Zxid()
	c.stats.answered(req, zxid)
	b, _ := wire.BeginReply(make([]byte, 0, min(req.weight, chunkSize)), req.xid, int64(zxid), wire.OK)
	b, code := l.begin(b, &c.reader, req)
	switch {
	case c.state == closed:
		return false
	case code != wire.OK:
		c.out.tail = wire.EndFrame(wire.BeginReply(c.beginFrame(), req.xid, int64(zxid), code))
		c.hub.stats.countRefusal(code)
		c.endLongRead(replyHeaderSize, now)
		return false
	}
	c.stats.traffic.Sent++
	c.out.keepPlace()
	l.chunks, c.long = [][]byte{b}, l
	return true
}

func (c *Conn) endLongRead(replyBytes int, now time.Duration) {
	req := c.requests.front()
	c.answeredAtOnce(req)
	c.countUsage(req, replyBytes, req.work)
	c.long = nil
	c.requests.pop()
	c.presumeAlive(now)
}

// dropLongRead gives up the long read that is under way, if there is one. The output after its
// place must not be sent, because the client would miss a reply.
func (c *Conn) dropLongRead() {
	if c.long != nil {
		c.long.release()
		c.long = nil
		c.out.cutAtPlace()
	}
}

// longReadExcess returns how much more memory the long read has taken than was reserved for it.
func (c *Conn) longReadExcess() int {
	if c.long == nil {
		return 0
	}
	return max(0, c.long.size-c.requests.weight)
}
