package conn

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// After a reconnect, some clients restore all their watches in a single setWatches
// request, however long that gets. If the server refused it for exceeding jute.maxbuffer,
// such a client could never reconnect. So the request is cut into small setWatches
// requests as it arrives, and only the last of them gets a reply. The same is done to
// a setWatches that is allowed, but is too long to answer in one slice of work.

const (
	// opcodeEnd is the offset in a frame after its length, its xid and its opcode.
	opcodeEnd = 4 + 4 + 4
	// watchesStart is the offset of the first list of paths in a setWatches frame. That list
	// follows the client's last zxid.
	watchesStart = opcodeEnd + 8
	// pieceSize is the usual size of the pieces into which a long setWatches is cut. A piece and
	// the events that it causes fit in the memory that each connection is guaranteed
	// (Limits.Allowance). So the request gets through even when the memory budget for all clients is
	// used up.
	pieceSize = 4 << 10
	// cutAbove is the size of the longest setWatches that is answered in one piece.
	cutAbove = 32 << 10
)

// A longSetWatches is the framer's position in a setWatches that is being cut into pieces.
// The request is a fixed number of lists, each a count followed by that many paths.
type longSetWatches struct {
	// header is the request's xid, opcode and zxid. Every piece begins with a copy.
	header []byte
	// unread is how many bytes of the request have not arrived yet.
	unread int
	// The field `lists` is how many lists the request has, and `list` is the index of the
	// current one.
	lists, list int
	// paths is how many paths the current list has left, or -1 if its count comes next.
	paths int32
}

// listsIn returns how many lists of paths the frame that p begins with has, or 0 if it is no setWatches.
func listsIn(p []byte) int {
	switch wire.Op(binary.BigEndian.Uint32(p[opcodeEnd-4:])) {
	case wire.OpSetWatches:
		return 3
	case wire.OpSetWatches2:
		return 5
	}
	return 0
}

// isCut reports whether the frame that p begins with is a setWatches of more than cutAbove bytes.
func (f *framer) isCut(p []byte, size int) bool {
	return size > cutAbove && f.conn.state == open && listsIn(p) > 0
}

// beginLong reads the header of a frame that cannot be accepted in one piece. It closes the
// connection unless the frame is a setWatches.
func (f *framer) beginLong(p []byte, size int) (rest []byte) {
	p = f.collect(p, opcodeEnd)
	if len(f.partial) < opcodeEnd {
		return p
	}
	lists := listsIn(f.partial)
	if lists == 0 || size < watchesStart {
		f.refuseLong()
		return nil
	}
	p = f.collect(p, watchesStart)
	if len(f.partial) == watchesStart {
		f.long = &longSetWatches{header: f.partial[4:], unread: size - watchesStart, lists: lists, paths: -1}
		f.partial = nil
	}
	return p
}

// awaitsOpcode reports whether a frame that exceeds jute.maxbuffer has begun, and it is not
// yet known to be a setWatches. A real client sends the length and the opcode together.
func (f *framer) awaitsOpcode() bool {
	return f.long == nil && len(f.partial) >= 4 && len(f.partial) < opcodeEnd && f.isLong(4+f.announced())
}

// announced returns the length prefix at the start of f.partial.
func (f *framer) announced() int { return int(int32(binary.BigEndian.Uint32(f.partial))) }

// refuseLong closes the connection because the frame in f.partial exceeds jute.maxbuffer.
func (f *framer) refuseLong() {
	f.refuse(refusal.TooLarge, f.announced(), "jute.maxbuffer", f.conn.hub.opts.MaxFrame)
}

// feedLong cuts pieces from a long setWatches and accepts them, until it needs more input, its
// slice of work is used up, or the clients' memory budget has no room.
func (f *framer) feedLong(p []byte, now time.Duration) (rest []byte, full bool) {
	for f.long != nil && f.conn.state == open && !f.conn.mustYield() {
		// A path is never split, so the piece grows if its first path is longer than pieceSize.
		size := pieceSize
		if f.long.paths > 0 && len(f.partial) >= 4 {
			size = max(size, 4+f.announced())
		}
		if size > max(pieceSize, f.conn.hub.opts.MaxFrame) {
			f.refuse(refusal.TooLarge, size, "jute.maxbuffer", f.conn.hub.opts.MaxFrame)
			break
		}
		if size > max(pieceSize, cap(f.partial)) {
			if !f.conn.reserve(size) {
				return p, true
			}
			f.partial = slices.Grow(f.partial, size-len(f.partial))
		}
		before := len(p)
		p = f.collect(p, min(size, len(f.partial)+f.long.unread))
		f.long.unread -= before - len(p)

		piece, after, used := f.long.cut(f.partial)
		last := after.list == after.lists
		switch {
		case after.paths < -1, last && used < len(f.partial)+after.unread, used == 0 && after.unread == 0:
			f.conn.refuse(refusal.Other, "a malformed setWatches")
		case used == 0 && len(p) == 0:
			return p, false
		case used == 0:
		case !f.acceptPiece(piece, last, now):
			return p, true
		case last:
			f.long, f.partial = nil, nil
		case f.conn.state == open:
			*f.long, f.partial = after, slices.Delete(f.partial, 0, used)
		}
	}
	return p, false
}

func (f *framer) acceptPiece(piece []byte, last bool, now time.Duration) bool {
	r := wire.NewReader(piece)
	req := request{xid: r.Int(), op: wire.Op(r.Int()), body: r.Rest(), arrived: now, noReply: !last}
	return f.conn.acceptRequest(&req, len(piece), len(piece), now)
}

// cut builds a setWatches request from the complete paths at the start of p. The result `used`
// is how many bytes of p those paths took, and `after` is the parser's state once they are
// consumed. If p is malformed, after.paths is below -1.
//
// cut leaves l unchanged. If there is no memory for the request yet, the caller drops it and
// calls cut again later.
func (l *longSetWatches) cut(p []byte) (piece []byte, after longSetWatches, used int) {
	const malformed = -2
	piece, after = slices.Clone(l.header), *l
	for list := range l.lists {
		var countAt, count int
		piece, countAt = wire.BeginFrame(piece)
		for after.list == list && len(p)-used >= 4 {
			n := int32(binary.BigEndian.Uint32(p[used:]))
			if n < 0 {
				return nil, longSetWatches{paths: malformed}, 0
			}
			if after.paths < 0 {
				after.paths, used = n, used+4
			} else if end := used + 4 + int(n); end <= len(p) {
				piece = append(piece, p[used:end]...)
				after.paths, used, count = after.paths-1, end, count+1
			} else {
				break
			}
			if after.paths == 0 {
				after.list, after.paths = list+1, -1
			}
		}
		binary.BigEndian.PutUint32(piece[countAt:], uint32(count))
	}
	return piece, after, used
}
