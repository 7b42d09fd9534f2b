package replica

import (
	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A txn names only its session. So that an operator can find out who made it, each server records the
// address and the user of every session that writes. The leader sees all writes, and passes a note to
// its learners. Under a leader that sends no notes, a server knows only of its own clients.

// renoteAfter is how many bytes of notes are made before each session that writes is noted afresh. It
// is less than the record keeps, so the note of a session that lives long is never its last copy when
// it is dropped.
const renoteAfter = 1 << 20

// authors remembers which sessions have been noted.
type authors struct {
	noted map[int64]author
	size  int
	// joins is the value of Node.Joins when the map was last emptied.
	joins int64
}

// An author tells the connections of a session apart. A connection's identities are only ever added to.
type author struct {
	address    string
	identities int
	last       wire.Identity
}

// noteAuthor records who sent a write that becomes the txn z, unless that is on record.
func (r *Replica) noteAuthor(req *wire.Request, z txn.Zxid) {
	ids, a := req.Identities, &r.authors
	if len(ids) == 0 || req.Op == wire.OpCloseSession {
		return
	}
	// A learner that has just joined has missed notes.
	if joins := r.node.Joins(); a.noted == nil || a.size > renoteAfter || joins != a.joins {
		*a = authors{noted: map[int64]author{}, joins: joins}
	}
	now := author{acl.Address(ids), len(ids), ids[len(ids)-1]}
	if a.noted[req.Session] == now {
		return
	}
	note := wire.AppendString(wire.AppendString(wire.AppendLong(nil, req.Session), now.address), acl.Users(ids))
	// The overhead covers a note's line in the record, and its entry in the map.
	const overhead = 128
	a.noted[req.Session], a.size = now, a.size+overhead+2*len(note)+len(now.last.ID)
	r.node.Annotate(z, note)
	r.recordAuthor(z, note)
}

// noteOwnAuthor is called for a write of this server's own client, just before it is answered.
func (r *Replica) noteOwnAuthor(c *conn.Conn, x *txn.Txn) {
	if r.term.Annotated {
		return
	}
	if req, ok := c.OldestInFlight(); ok {
		r.noteAuthor(&req, x.Zxid)
	}
}

func (r *Replica) recordAuthor(z txn.Zxid, note []byte) {
	in := wire.NewReader(note)
	if session, address, user := in.Long(), in.Buf(), in.Buf(); in.Err() == nil && r.env.Author != nil {
		r.env.Author(session, z, string(address), string(user))
	}
}
