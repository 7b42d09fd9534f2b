package conn

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
)

// maxHello is the longest handshake, in bytes.
const maxHello = 4 << 10

// A framer cuts a connection's input into frames, and hands each whole one to
// Conn.accept. A frame is a 4-byte length followed by that many bytes.
type framer struct {
	conn *Conn
	// partial is the start of a frame that is still arriving, including its length.
	partial []byte
	// long is the setWatches that is being read in pieces, or nil. While it is set,
	// the field partial holds the next bytes of that request.
	long *longSetWatches
}

// feed consumes one frame from p, or as much of one as p has. If `full` is true, the clients'
// memory budget has no room, and the caller must offer the bytes in `rest` again later.
func (f *framer) feed(p []byte, now time.Duration) (rest []byte, full bool) {
	if f.long != nil {
		return f.feedLong(p, now)
	}
	// In the common case the whole frame is in p, and needs no copy.
	if len(f.partial) == 0 && len(p) >= 4 {
		size, ok := f.frameSize(p)
		if !ok {
			return nil, false
		}
		if size <= len(p) && !f.isLong(size) && !f.isCut(p, size) {
			if !f.conn.accept(p[4:size], size, now) {
				return p, true
			}
			return p[size:], false
		}
	}
	p = f.collect(p, 4)
	if len(f.partial) < 4 {
		return p, false
	}
	size, ok := f.frameSize(f.partial)
	if !ok {
		return nil, false
	}
	if size > cutAbove && len(f.partial) < opcodeEnd {
		// The next step allocates the frame's buffer. End the slice here if that is much work, so
		// that the connection has to wait for its turn first.
		if p = f.collect(p, opcodeEnd); len(f.partial) == opcodeEnd {
			f.conn.reader.spent += time.Duration(size) * bufferByteWork
		}
		return p, false
	}
	if f.isLong(size) || f.isCut(f.partial, size) {
		return f.beginLong(p, size), false
	}
	// Reserve the whole buffer of a large frame in one step. If buffers grew bit by bit, many
	// half-received frames could use up the clients' memory budget, and none of them could
	// finish.
	if cap(f.partial) < size && len(f.partial)+len(p) > f.conn.hub.opts.Limits.Allowance/2 {
		if !f.conn.reserve(size) {
			return p, true
		}
		f.partial = slices.Grow(f.partial, size-len(f.partial))
	}
	p = f.collect(p, size)
	if len(f.partial) < size {
		return p, false
	}
	if !f.conn.accept(f.partial[4:], 0, now) {
		return p, true
	}
	f.partial = nil
	return p, false
}

// collect moves bytes from p to f.partial until f.partial has upTo bytes, and returns the rest
// of p.
func (f *framer) collect(p []byte, upTo int) []byte {
	n := min(len(p), max(0, upTo-len(f.partial)))
	f.partial = append(f.partial, p[:n]...)
	return p[n:]
}

// frameSize returns the size of the frame that p begins with, including its 4 bytes of
// length. If that length is not allowed, it closes the connection and returns false.
func (f *framer) frameSize(p []byte) (int, bool) {
	c := f.conn
	n := int(int32(binary.BigEndian.Uint32(p)))
	reason, limit, name := refusal.TooLarge, c.hub.opts.MaxFrame, "jute.maxbuffer"
	if c.state == awaitingHello {
		reason, limit, name = refusal.Handshake, maxHello, "the limit for a handshake"
	} else if limit > maxBeforeAuth && c.auth.required() {
		reason, limit, name = refusal.Auth, maxBeforeAuth, "the limit before authentication"
	}
	// An authenticated client's frame is not refused for its length here. A setWatches
	// may exceed jute.maxbuffer, so beginLong decides once it has seen the opcode.
	if n < 0 || n > limit && (c.state == awaitingHello || c.auth.required()) {
		f.refuse(reason, n, name, limit)
		return 0, false
	}
	return n + 4, true
}

// isLong reports whether a request's frame exceeds jute.maxbuffer.
func (f *framer) isLong(frameSize int) bool {
	return f.conn.state == open && frameSize-4 > f.conn.hub.opts.MaxFrame
}

func (f *framer) refuse(reason refusal.Reason, size int, limitName string, limit int) {
	f.conn.refuse(reason, fmt.Sprintf("a frame of %d bytes; %s is %d", size, limitName, limit))
}
