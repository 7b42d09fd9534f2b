package conn

import (
	"bytes"
	"encoding/binary"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/watch"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// replyHeaderSize is the bytes of a reply's length, xid, zxid and error code.
const replyHeaderSize = 4 + 4 + 8 + 4

// isListing reports whether the reply to a read has any number of entries.
func isListing(op wire.Op) bool {
	return op == wire.OpGetChildren || op == wire.OpGetChildren2 || op == wire.OpGetEphemerals || op == wire.OpMultiRead || op.IsKeeperList()
}

// A listing builds the body of the reply to a list of children, a getEphemerals or a multiRead, one
// small step at a time. It reads the tree through a Moment, so it can be continued after a write.
type listing struct {
	rd  *reader
	op  wire.Op
	ids []wire.Identity
	// moment shows the replicated tree, and discovery the nodes of discovery.
	moment, discovery tree.Moment
	done              bool
	// code is the reply's error code. If it is not OK, the body is empty.
	code wire.Code
	// entries is the rest of a multiRead's request.
	entries wire.Reader

	// read is the request, or the entry of a multiRead, that is being answered while `reading` is true.
	read        wire.Read
	reading     bool
	inDiscovery bool
	// next is the child or the ephemeral node that comes next.
	next tree.Node
	// stat is the parent's Stat, which follows the names in all lists of children but getChildren.
	stat wire.Stat
	// selection is nil unless the read is one of Keeper's lists that picks its nodes first.
	selection *selection

	// These are for a getEphemerals: how many nodes are left, and how many have had the prefix.
	left, matched int
	prefix, path  []byte
}

// begin checks the request, and appends the start of the body to b.
func (l *listing) begin(b []byte, rd *reader, req *request) ([]byte, wire.Code) {
	*l = listing{rd: rd, moment: rd.conn.hub.tree.Now(), op: req.op, ids: req.identities}
	if t := rd.conn.hub.opts.Discovery; t != nil {
		l.discovery = t.Now()
	}
	r := wire.NewReader(req.body)
	switch req.op {
	case wire.OpMultiRead:
		l.entries = r
		return b, wire.OK
	case wire.OpGetEphemerals:
		if l.prefix = r.Buf(); r.Err() != nil {
			return b, wire.MarshallingError
		}
		if trimmed := bytes.TrimSpace(l.prefix); len(trimmed) == 0 || string(trimmed) == "/" {
			l.prefix = nil
		}
		l.next, l.left = l.moment.Ephemerals(rd.conn.hello.Session)
		return wire.AppendInt(b, int32(0)), wire.OK // The method finish fills in the count.
	}
	if l.read = r.Read(req.op); r.Err() != nil {
		return b, wire.MarshallingError
	}
	b = l.beginRead(b)
	return b, l.code
}

// at returns the Moment that answers the present read.
func (l *listing) at() *tree.Moment {
	if l.inDiscovery {
		return &l.discovery
	}
	return &l.moment
}

// beginRead begins to answer l.read.
func (l *listing) beginRead(b []byte) []byte {
	l.inDiscovery = l.rd.conn.hub.isDiscovery(&l.moment, l.read.Path)
	n, code := l.rd.find(l.at(), l.read.Path, wire.PermRead, l.ids)
	if code == wire.NoNode && l.read.Op == wire.OpExists {
		l.watch(0)
	}
	if code != wire.OK {
		return l.fail(b, code)
	}
	l.next, l.stat, l.reading = l.at().FirstChild(n), l.at().Stat(n), true
	if needsSelection(&l.read) {
		l.selection = newSelection(&l.read, n)
		return b
	}
	b = l.succeed(b, n)
	switch l.read.Op {
	case wire.OpGetData:
		data := l.at().Data(n)
		l.rd.spent += copyWork(len(data))
		return l.endRead(wire.AppendBuf(b, data))
	case wire.OpExists:
		return l.endRead(b)
	}
	return wire.AppendInt(b, l.stat.NumChildren)
}

// succeed sets the watch of the present read, which has found the node n, and appends its header.
func (l *listing) succeed(b []byte, n tree.Node) []byte {
	l.watch(n)
	if l.op != wire.OpMultiRead {
		return b
	}
	return wire.AppendMultiHeader(b, resultType(l.read.Op), wire.OK)
}

// fail ends the present read, of which nothing has been appended yet, with an error.
func (l *listing) fail(b []byte, code wire.Code) []byte {
	l.reading, l.selection = false, nil
	switch {
	case l.op != wire.OpMultiRead:
		l.done, l.code = true, code
		return b
	case l.rd.conn.keeper.speaks:
		return wire.AppendMultiHeader(b, resultType(l.read.Op), code)
	}
	return appendMultiError(b, code)
}

// resultType returns the type in the header of the result of an entry of a multiRead.
func resultType(op wire.Op) wire.Op {
	if op == wire.OpFilteredList {
		return wire.OpGetChildren2
	}
	return op
}

// watch sets the watch that the present read asks for. Apache ignores the watches of a multiRead.
func (l *listing) watch(n tree.Node) {
	if !l.read.Watch || l.op == wire.OpMultiRead && l.rd.conn.hub.opts.Discovery == nil {
		return
	}
	kind := watch.Child
	if l.read.Op == wire.OpGetData || l.read.Op == wire.OpExists {
		kind = watch.Data
	}
	l.rd.watchSince(l.at(), n, l.read.Path, kind, l.ids)
}

// endRead appends the end of the result of a read that has no selection.
func (l *listing) endRead(b []byte) []byte {
	l.reading = false
	if l.read.Op != wire.OpGetChildren {
		b = l.stat.Append(b)
	}
	if l.read.Op == wire.OpListWithData {
		b = wire.AppendInt(wire.AppendInt(b, int32(0)), int32(0)) // It has asked for neither Stats nor data.
	}
	return b
}

// step appends the next entry, or the end of the body, to b. A step may also append nothing.
func (l *listing) step(b []byte) []byte {
	switch {
	case l.op == wire.OpGetEphemerals:
		return l.stepEphemerals(b)
	case l.selection != nil:
		return l.stepSelection(b)
	case l.reading && l.next != 0:
		var name []byte
		name, l.next = l.at().Child(l.next)
		l.rd.spent += nameWork + copyWork(len(name))
		return append(wire.AppendInt(b, int32(len(name))), name...)
	case l.reading:
		return l.endRead(b)
	case l.op == wire.OpMultiRead:
		var more bool
		if l.read, more = l.entries.MultiRead(); more {
			l.rd.spent += readWork
			return l.beginRead(b)
		}
		b = wire.AppendMultiEnd(b)
	}
	l.done = true
	return b
}

func (l *listing) stepEphemerals(b []byte) []byte {
	if l.done = l.left == 0; l.done {
		return b
	}
	l.path = l.moment.AppendPath(l.path[:0], l.next)
	l.next, l.left = l.moment.NextEphemeral(l.next), l.left-1
	l.rd.spent += pathWork + copyWork(len(l.path))
	if !bytes.HasPrefix(l.path, l.prefix) {
		return b
	}
	l.matched++
	return wire.AppendBuf(b, l.path)
}

// hold lets the listing go on after a write.
func (l *listing) hold() {
	l.moment.Hold(l.op == wire.OpMultiRead || l.read.WithData)
	if l.rd.conn.hub.opts.Discovery != nil {
		l.discovery.Hold(true)
	}
}

func (l *listing) release() {
	l.moment.Release()
	l.discovery.Release()
}

// finish completes a reply that has `size` bytes in all, and begins with the given bytes.
func (l *listing) finish(start []byte, size int) {
	binary.BigEndian.PutUint32(start, uint32(size-4))
	binary.BigEndian.PutUint32(start[replyHeaderSize-4:], uint32(l.code))
	if l.op == wire.OpGetEphemerals {
		binary.BigEndian.PutUint32(start[replyHeaderSize:], uint32(l.matched))
	}
	l.release()
}

// exceedsLimit reports whether a reply of this size is more than the request may have.
func (l *listing) exceedsLimit(size int) bool { return l.op == wire.OpMultiRead && size > maxBacklog }

func appendMultiError(b []byte, code wire.Code) []byte {
	return wire.AppendInt(wire.AppendMultiHeader(b, wire.OpError, code), code)
}
