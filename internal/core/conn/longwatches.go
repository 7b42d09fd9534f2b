package conn

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// Some clients restore all of their watches in one setWatches, however long that is.
// If it were refused, they could never reconnect. So it is cut into pieces of
// ordinary size as it arrives, and only the last piece is answered.

const (
	// opcodeEnd and watchesStart are offsets in a frame that begins with its length.
	opcodeEnd    = 4 + 4 + 4
	watchesStart = opcodeEnd + 8
	// pieceSize lets a piece and its events fit in a connection's allowance.
	pieceSize = allowance / 4
)

// A longSetWatches is the part of such a request that has yet to be accepted.
type longSetWatches struct {
	header []byte // the xid, the opcode and the zxid
	// unread is how many of its bytes have not arrived.
	unread int
	// lists is how many lists of paths it has, and list is the one that is being read.
	lists, list int
	// paths is how many that list has left, or -1 before its count.
	paths int32
}

// beginLongFrame takes the start of a frame that is longer than the limit.
func (c *Conn) beginLongFrame(p []byte, size int) (rest []byte) {
	if p = c.collect(p, opcodeEnd); len(c.partial) < opcodeEnd {
		return p
	}
	lists := map[wire.Op]int{wire.OpSetWatches: 3, wire.OpSetWatches2: 5}[wire.Op(binary.BigEndian.Uint32(c.partial[opcodeEnd-4:]))]
	if lists == 0 || size < watchesStart {
		c.refuseFrame(refusal.TooLarge, size-4, "jute.maxbuffer", c.hub.opts.MaxFrame)
		return nil
	}
	if p = c.collect(p, watchesStart); len(c.partial) == watchesStart {
		c.long = &longSetWatches{header: c.partial[4:], unread: size - watchesStart, lists: lists, paths: -1}
		c.partial = nil
	}
	return p
}

// feedLongFrame accepts pieces until it needs more input or more room.
func (c *Conn) feedLongFrame(p []byte, now time.Duration) (rest []byte, full bool) {
	for c.long != nil && c.state == open {
		// One path may be longer than a piece.
		size := pieceSize
		if c.long.paths > 0 && len(c.partial) >= 4 {
			size = max(size, 4+int(int32(binary.BigEndian.Uint32(c.partial))))
		}
		if size > max(pieceSize, c.hub.opts.MaxFrame) {
			c.refuseFrame(refusal.TooLarge, size, "jute.maxbuffer", c.hub.opts.MaxFrame)
			break
		}
		if size > max(pieceSize, cap(c.partial)) {
			if !c.reserve(size) {
				return p, true
			}
			c.partial = slices.Grow(c.partial, size-len(c.partial))
		}
		before := len(p)
		p = c.collect(p, min(size, len(c.partial)+c.long.unread))
		c.long.unread -= before - len(p)

		piece, after, used := c.long.cut(c.partial)
		last := after.list == after.lists
		switch {
		case after.paths < -1, last && used < len(c.partial)+after.unread, used == 0 && after.unread == 0:
			c.refuse(refusal.Other, "a malformed setWatches")
		case used == 0 && len(p) == 0:
			return p, false
		case used == 0:
		case !c.acceptPiece(piece, last, now):
			return p, true
		case last:
			c.long, c.partial = nil, nil
		case c.state == open:
			*c.long, c.partial = after, slices.Delete(c.partial, 0, used)
		}
	}
	return p, false
}

func (c *Conn) acceptPiece(piece []byte, last bool, now time.Duration) bool {
	r := wire.NewReader(piece)
	req := request{xid: r.Int(), op: wire.Op(r.Int()), body: r.Rest(), arrived: now, unanswered: !last}
	return c.acceptRequest(&req, len(piece), len(piece), now)
}

// cut returns a request with the whole paths at the start of p, what is then left
// of l, and how much of p that took. If p is malformed, after.paths is below -1.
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
