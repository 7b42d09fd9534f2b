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

// A reader answers the requests that only read this server's tree, and keeps the watches
// that they set. Its methods run with the tree locked.
type reader struct {
	conn    *Conn
	watcher watch.Watcher[*Conn]
}

// read appends the body of the reply to b. If the code is not OK, the caller drops
// whatever was appended.
func (rd *reader) read(b []byte, req *request) ([]byte, wire.Code) {
	r := wire.NewReader(req.body)
	switch req.op {
	case wire.OpPing, wire.OpSetWatches, wire.OpSetWatches2:
		return b, wire.OK
	case wire.OpWhoAmI:
		b = wire.AppendInt(b, int32(len(req.identities)))
		for _, id := range req.identities {
			var user string
			if rd.conn.hub.opts.Policy.Provides(id.Scheme) {
				user = acl.UserName(id)
			}
			b = wire.AppendString(wire.AppendString(b, id.Scheme), user)
		}
		return b, wire.OK
	case wire.OpMultiRead:
		return rd.multiRead(b, &r, req.identities)
	case wire.OpGetEphemerals:
		return rd.ephemerals(b, &r)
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
		return wire.AppendInt(b, wire.OK), rd.addWatch(path, kind)
	case wire.OpCheckWatches, wire.OpRemoveWatches:
		return b, rd.findWatches(path, kind, req.op == wire.OpRemoveWatches)
	}
	return rd.readNode(b, req.op, path, watching, req.identities)
}

func (rd *reader) readNode(b []byte, op wire.Op, path []byte, watching bool, ids []wire.Identity) ([]byte, wire.Code) {
	t, policy := rd.conn.hub.tree, rd.conn.hub.opts.Policy
	if op == wire.OpExists && bytes.IndexByte(path, 0) >= 0 {
		return b, wire.BadArguments
	}
	n := t.Lookup(path)
	if n == 0 {
		if op == wire.OpExists && watching {
			rd.watch(path, watch.Data)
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
		rd.watch(path, kind)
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

func (rd *reader) multiRead(b []byte, r *wire.Reader, ids []wire.Identity) ([]byte, wire.Code) {
	limit := len(b) + maxBacklog
	for op, more := r.MultiHeader(); more; op, more = r.MultiHeader() {
		path := r.Buf()
		r.Bool()
		if op != wire.OpGetData && op != wire.OpGetChildren || path == nil {
			return b, wire.MarshallingError
		}
		start := len(b)
		var code wire.Code
		b, code = rd.readNode(wire.AppendMultiHeader(b, op, wire.OK), op, path, false, ids)
		if code != wire.OK {
			b = appendMultiError(b[:start], code)
		}
		// The estimate was checked on arrival, but the real reply can be larger: child
		// names may be long, and a node may have grown while the request was queued.
		if len(b) > limit {
			rd.conn.refuse(refusal.TooLarge, multiReadLimit)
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

func (rd *reader) ephemerals(b []byte, r *wire.Reader) ([]byte, wire.Code) {
	prefix := r.Buf()
	if r.Err() != nil {
		return b, wire.MarshallingError
	}
	if trimmed := bytes.TrimSpace(prefix); len(trimmed) == 0 || string(trimmed) == "/" {
		prefix = nil
	}
	t := rd.conn.hub.tree
	b, countAt := wire.BeginFrame(b)
	var count uint32
	var path []byte
	for n := range t.Ephemerals(rd.conn.hello.Session) {
		path = t.AppendPath(path[:0], n)
		if bytes.HasPrefix(path, prefix) {
			b = wire.AppendBuf(b, path)
			count++
		}
	}
	binary.BigEndian.PutUint32(b[countAt:], count)
	return b, wire.OK
}

// requestOverhead is roughly the memory that a queued request and a small reply take.
const requestOverhead = 192

// estimateReply predicts the size of a reply, so that room in the clients' memory budget can
// be reserved when the request arrives. Later is too late: a queued read must be answered as
// soon as the writes ahead of it have been applied, whatever its size.
func estimateReply(t *tree.Tree, req *request) int {
	r := wire.NewReader(req.body)
	size := requestOverhead
	switch req.op {
	case wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetACL:
		size += estimateNode(t, req.op, r.Buf())
	case wire.OpMultiRead:
		for op, more := r.MultiHeader(); more; op, more = r.MultiHeader() {
			size += requestOverhead + estimateNode(t, op, r.Buf())
			r.Bool()
		}
	case wire.OpSetWatches, wire.OpSetWatches2:
		size += 2 * len(req.body)
	}
	return size
}

func estimateNode(t *tree.Tree, op wire.Op, path []byte) int {
	const typicalName = 48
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
