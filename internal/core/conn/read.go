package conn

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A reader answers the requests that only read this server's tree, and keeps the watches
// that they set. Its methods run with the tree locked.
type reader struct {
	conn    *Conn
	watcher watch.Watcher[*Conn]
	// spent is the work that has been done since the present Feed began.
	spent time.Duration
}

// reply completes the reply that begins at b[start:] with its header, and adds it to the output.
func (rd *reader) reply(b []byte, start int, req *request) wire.Code {
	c := rd.conn
	var large tree.Node
	var code wire.Code
	if isListing(req.op) {
		b, code = rd.list(b, start, req)
	} else {
		b, large, code = rd.read(b, req)
	}
	if c.state == closed {
		return code
	}
	if code != wire.OK {
		b = b[:start+replyHeaderSize]
		binary.BigEndian.PutUint32(b[len(b)-4:], uint32(code))
	}
	c.out.tail = wire.EndFrame(b, start)
	rd.spent += copyWork(len(b) - start)
	if large != 0 {
		size := len(c.hub.tree.Data(large))
		binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4+size))
		c.out.insertPinned(start+replyHeaderSize+4, c.hub.tree.Pin(large, &c.hub.budget.copies), size)
		rd.spent += copyWork(size)
	}
	return code
}

// list appends the whole body of a listing to b, without a pause.
func (rd *reader) list(b []byte, start int, req *request) ([]byte, wire.Code) {
	var l listing
	b, code := l.begin(b, rd, req)
	if code != wire.OK {
		return b, code
	}
	for !l.done && rd.conn.state != closed {
		if b = l.step(b); l.exceedsLimit(len(b) - start) {
			rd.conn.refuse(refusal.TooLarge, multiReadLimit)
			return b, code
		}
	}
	l.finish(b[start:], len(b)-start)
	return b, l.code
}

// read appends the body of a reply that is no listing to b. If the result `large` is not 0, the
// body lacks that node's data, which belongs after the first four bytes.
func (rd *reader) read(b []byte, req *request) (_ []byte, large tree.Node, _ wire.Code) {
	switch req.op {
	case wire.OpPing, wire.OpSetWatches, wire.OpSetWatches2:
		return b, 0, wire.OK
	case wire.OpWhoAmI:
		return rd.appendIdentities(b, req.identities), 0, wire.OK
	}
	r := wire.NewReader(req.body)
	path := r.Buf()
	var watching bool
	var kind int32
	switch req.op {
	case wire.OpGetData, wire.OpExists:
		watching = r.Bool()
	case wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches:
		kind = r.Int()
	}
	if r.Err() != nil || path == nil {
		return b, 0, wire.MarshallingError
	}
	switch req.op {
	case wire.OpAddWatch:
		return wire.AppendInt(b, wire.OK), 0, rd.addWatch(path, kind)
	case wire.OpCheckWatches, wire.OpRemoveWatches:
		return b, 0, rd.findWatches(path, kind, req.op == wire.OpRemoveWatches)
	}
	return rd.readNode(b, req.op, path, watching, req.identities)
}

func (rd *reader) appendIdentities(b []byte, ids []wire.Identity) []byte {
	b = wire.AppendInt(b, int32(len(ids)))
	for _, id := range ids {
		var user string
		if rd.conn.hub.opts.Policy.Provides(id.Scheme) {
			user = acl.UserName(id)
		}
		b = wire.AppendString(wire.AppendString(b, id.Scheme), user)
	}
	return b
}

// find returns the node at path, if it exists and the client has one of the permissions on it.
func (rd *reader) find(at *tree.Moment, path []byte, perms wire.Perm, ids []wire.Identity) (tree.Node, wire.Code) {
	n := at.Lookup(path)
	if n == 0 {
		return 0, wire.NoNode
	}
	list := at.ACL(n)
	rd.spent += aclWork(list, ids)
	if !rd.conn.hub.opts.Policy.Allows(list, perms, ids) {
		return 0, wire.NoAuth
	}
	return n, wire.OK
}

func (rd *reader) readNode(b []byte, op wire.Op, path []byte, watching bool, ids []wire.Identity) (_ []byte, large tree.Node, _ wire.Code) {
	hub := rd.conn.hub
	if op == wire.OpExists && bytes.IndexByte(path, 0) >= 0 {
		return b, 0, wire.BadArguments
	}
	perms := wire.PermRead
	if op == wire.OpGetACL {
		perms |= wire.PermAdmin
	}
	t := hub.treeOf(path)
	now := t.Now()
	n, code := rd.find(&now, path, perms, ids)
	if watching && (code == wire.OK || code == wire.NoNode && op == wire.OpExists) {
		rd.watch(path, watch.Data)
	}
	if code != wire.OK {
		return b, 0, code
	}
	switch op {
	case wire.OpGetData:
		if data := t.Data(n); len(data) < hub.opts.Limits.Share || t != hub.tree {
			b = wire.AppendBuf(b, data)
		} else {
			b, large = wire.AppendInt(b, int32(len(data))), n
		}
	case wire.OpGetACL:
		list := t.ACL(n)
		if !hub.opts.Policy.Allows(list, wire.PermAdmin, ids) {
			list = acl.Masked(list)
		}
		b = append(b, list...)
	case wire.OpGetAllChildrenNumber:
		return wire.AppendInt(b, int32(t.Descendants(n))), 0, wire.OK
	}
	stat := t.Stat(n)
	return stat.Append(b), large, wire.OK
}
