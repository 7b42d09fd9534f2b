package conn

import (
	"encoding/binary"
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// maxReadAhead limits the input that is kept for a connection that waits for a limit.
const maxReadAhead = 256 << 10

// A readAhead holds the input behind a request that waits for one of the operator's limits. The
// client's pings are taken out of it and answered. So the client knows that the server is alive, and
// the server notices if the client is not.
type readAhead struct {
	input []byte
	// next is the offset in `input` of the first frame that has not been looked at. It may lie beyond
	// the end.
	next int
}

// readAhead keeps as much of p as there is room for, and returns how many bytes that is. If nothing
// has been kept yet, p must begin with a frame.
func (c *Conn) readAhead(p []byte) (used int) {
	a := &c.throttle.ahead
	used = min(len(p), c.roomAhead())
	in := append(a.input, p[:used]...)
	// The frames that stay are moved down over the pings, to the offset `kept`.
	kept, at := a.next, a.next
	for at+opcodeEnd <= len(in) {
		size := 4 + int(binary.BigEndian.Uint32(in[at:]))
		if isPing(in[at:min(at+size, len(in))]) {
			c.answerPing()
			at += size
			continue
		}
		if kept != at {
			copy(in[kept:], in[at:min(at+size, len(in))])
		}
		kept, at = kept+size, at+size
	}
	if at < len(in) {
		copy(in[kept:], in[at:])
	}
	a.input, a.next = in[:len(in)-(at-kept)], kept
	return used
}

// roomAhead returns how many more bytes readAhead may keep. The replies to pings count too, because
// a client might never read them.
func (c *Conn) roomAhead() int {
	most := maxReadAhead
	if c.hub.budget.isTight() {
		most = c.hub.opts.Limits.Allowance / 2
	}
	return max(0, most-len(c.throttle.ahead.input)-c.out.pending())
}

// keepLast drops all but the last n bytes. The input is gone already if the connection has closed.
func (a *readAhead) keepLast(n int) {
	if used := len(a.input) - n; n > 0 && used >= 0 {
		a.input, a.next = a.input[used:], max(0, a.next-used)
	} else {
		*a = readAhead{}
	}
}

// isPing reports whether p is exactly one ping, including its length.
func isPing(p []byte) bool {
	r := wire.NewReader(p)
	return len(p) == opcodeEnd && r.Int() == opcodeEnd-4 && r.Int() == wire.XidPing && wire.Op(r.Int()) == wire.OpPing
}

// answerPing adds the reply to a ping to the output, without a lock on the tree. It returns the
// reply's zxid.
func (c *Conn) answerPing() (zxid int64) {
	zxid = c.hub.applied.Load()
	c.out.tail = wire.EndFrame(wire.BeginReply(c.beginFrame(), wire.XidPing, zxid, wire.OK))
	return zxid
}

// presumeAlive is touch for a sign that is only indirect, such as a reply that was sent. It does not
// count while the client's pings are being read ahead, or a dead client would keep its session for as
// long as a limit delays its requests.
func (c *Conn) presumeAlive(now time.Duration) {
	if !c.throttle.listening {
		c.touch(now)
	}
}
