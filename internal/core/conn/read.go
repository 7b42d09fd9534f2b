package conn

import (
	"bytes"
	"encoding/binary"

	"github.com/zooid/zooid/internal/core/acl"
	"github.com/zooid/zooid/internal/core/refusal"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// answer replies to a request that needs no leader.
func (c *Conn) answer(req *request) {
	xid, zxid, code := req.xid, int64(c.hub.tree.Zxid()), req.code
	switch {
	case code == wire.AuthRequired:
		zxid = 0
	case req.op == wire.OpPing:
		xid = wire.XidPing
	case req.op == wire.OpAuth, req.op == wire.OpSASL:
		zxid = 0
	case code == wire.Unimplemented:
		zxid = -1
	case req.op == wire.OpSetWatches, req.op == wire.OpSetWatches2:
		// Its events precede its reply.
		if code = c.setWatches(req); req.unanswered {
			return
		}
	}
	b, mark := wire.BeginReply(c.output(), xid, zxid, code)
	if header := len(b); req.op == wire.OpSASL {
		b = wire.AppendBuf(b, req.body) // even a failure has its token
	} else if req.route == local && code == wire.OK {
		if b, code = c.read(b, req); code != wire.OK {
			b = b[:header]
			binary.BigEndian.PutUint32(b[header-4:], uint32(code))
		}
	}
	if c.state != closed {
		c.out = wire.EndFrame(b, mark)
	}
	if req.last {
		c.drain()
	}
}

// read appends the body of a reply.
func (c *Conn) read(b []byte, req *request) ([]byte, wire.Code) {
	r := wire.NewReader(req.body)
	switch req.op {
	case wire.OpPing, wire.OpSetWatches, wire.OpSetWatches2:
		return b, wire.OK
	case wire.OpWhoAmI:
		b = wire.AppendInt(b, int32(len(req.identities)))
		for _, id := range req.identities {
			var user string
			if c.hub.opts.Policy.Provides(id.Scheme) {
				user = acl.UserName(id)
			}
			b = wire.AppendString(wire.AppendString(b, id.Scheme), user)
		}
		return b, wire.OK
	case wire.OpMultiRead:
		return c.multiRead(b, &r, req.identities)
	case wire.OpGetEphemerals:
		return c.ephemerals(b, &r)
	}

	path := r.Buf()
	var watching bool
	var kind int32
	switch req.op {
	case wire.OpGetData, wire.OpExists, wire.OpGetChildren, wire.OpGetChildren2:
		watching = r.Bool()
	case wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches:
		kind = r.Int()
	}
	if r.Err() != nil || path == nil {
		return b, wire.MarshallingError
	}
	switch req.op {
	case wire.OpAddWatch:
		return wire.AppendInt(b, wire.OK), c.addWatch(path, kind)
	case wire.OpCheckWatches, wire.OpRemoveWatches:
		return b, c.findWatches(path, kind, req.op == wire.OpRemoveWatches)
	}
	return c.readNode(b, req.op, path, watching, req.identities)
}

func (c *Conn) readNode(b []byte, op wire.Op, path []byte, watching bool, ids []wire.Identity) ([]byte, wire.Code) {
	t, policy := c.hub.tree, c.hub.opts.Policy
	if op == wire.OpExists && bytes.IndexByte(path, 0) >= 0 {
		return b, wire.BadArguments
	}
	n := t.Lookup(path)
	if n == 0 {
		if op == wire.OpExists && watching {
			c.watch(path, watch.Data)
		}
		return b, wire.NoNode
	}
	perms := wire.PermRead
	if op == wire.OpGetACL {
		perms |= wire.PermAdmin
	}
	list := t.ACL(n)
	if !policy.Allows(list, perms, ids) {
		return b, wire.NoAuth
	}

	kind := watch.Data
	switch op {
	case wire.OpGetData:
		b = wire.AppendBuf(b, t.Data(n))
	case wire.OpGetChildren, wire.OpGetChildren2:
		b, kind = appendChildren(b, t, n), watch.Child
	case wire.OpGetACL:
		if !policy.Allows(list, wire.PermAdmin, ids) {
			list = acl.Masked(list)
		}
		b = append(b, list...)
	case wire.OpGetAllChildrenNumber:
		return wire.AppendInt(b, int32(t.Descendants(n))), wire.OK
	}
	if watching {
		c.watch(path, kind)
	}
	if op != wire.OpGetChildren {
		stat := t.Stat(n)
		b = stat.Append(b)
	}
	return b, wire.OK
}

func appendChildren(b []byte, t *tree.Tree, n tree.Node) []byte {
	b = wire.AppendInt(b, t.Meta(n).Children)
	for name := range t.Children(n) {
		b = append(wire.AppendInt(b, int32(len(name))), name...)
	}
	return b
}

func (c *Conn) multiRead(b []byte, r *wire.Reader, ids []wire.Identity) ([]byte, wire.Code) {
	limit := len(b) + maxBacklog
	for op, more := r.MultiHeader(); more; op, more = r.MultiHeader() {
		path := r.Buf()
		r.Bool()
		if op != wire.OpGetData && op != wire.OpGetChildren || path == nil {
			return b, wire.MarshallingError
		}
		start := len(b)
		var code wire.Code
		if b, code = c.readNode(wire.AppendMultiHeader(b, op, wire.OK), op, path, false, ids); code != wire.OK {
			b = appendMultiError(b[:start], code)
		}
		// replySize only guessed: names may be long, and a node may have grown since.
		if len(b) > limit {
			c.refuse(refusal.TooLarge, multiReadLimit)
			break
		}
	}
	if r.Err() != nil {
		return b, wire.MarshallingError
	}
	return wire.AppendMultiEnd(b), wire.OK
}

func appendMultiError(b []byte, code wire.Code) []byte {
	return wire.AppendInt(wire.AppendMultiHeader(b, wire.OpError, code), code)
}

func (c *Conn) ephemerals(b []byte, r *wire.Reader) ([]byte, wire.Code) {
	prefix := r.Buf()
	if r.Err() != nil {
		return b, wire.MarshallingError
	}
	if trimmed := bytes.TrimSpace(prefix); len(trimmed) == 0 || string(trimmed) == "/" {
		prefix = nil
	}
	t := c.hub.tree
	b, countAt := wire.BeginFrame(b)
	var count uint32
	var path []byte
	for n := range t.Ephemerals(c.hello.Session) {
		if path = t.AppendPath(path[:0], n); bytes.HasPrefix(path, prefix) {
			b = wire.AppendBuf(b, path)
			count++
		}
	}
	binary.BigEndian.PutUint32(b[countAt:], count)
	return b, wire.OK
}

// replySize estimates a reply, to set its room aside. One that has to wait must be
// given whatever its size once the writes before it have applied.
func (c *Conn) replySize(req *request) int {
	r := wire.NewReader(req.body)
	size := requestOverhead
	switch req.op {
	case wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetACL:
		size += c.nodeSize(req.op, r.Buf())
	case wire.OpMultiRead:
		for op, more := r.MultiHeader(); more; op, more = r.MultiHeader() {
			size += requestOverhead + c.nodeSize(op, r.Buf())
			r.Bool()
		}
	case wire.OpSetWatches, wire.OpSetWatches2:
		size += 2 * len(req.body)
	}
	return size
}

func (c *Conn) nodeSize(op wire.Op, path []byte) int {
	const typicalName = 48
	t := c.hub.tree
	n := t.Guess(path)
	switch {
	case n == 0:
		return 0
	case op == wire.OpGetData:
		return int(t.Meta(n).DataLength)
	case op == wire.OpGetACL:
		return len(t.ACL(n))
	}
	return int(t.Meta(n).Children) * typicalName
}
