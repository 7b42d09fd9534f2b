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
	return op == wire.OpGetChildren || op == wire.OpGetChildren2 || op == wire.OpGetEphemerals || op == wire.OpMultiRead
}

// A listing builds the body of the reply to a getChildren, a getEphemerals or a multiRead, one
// entry at a time. It reads the tree through a Moment, so it can be continued after a write.
type listing struct {
	rd     *reader
	moment tree.Moment
	op     wire.Op
	ids    []wire.Identity
	done   bool

	// next is the child or the ephemeral node that comes next.
	next tree.Node
	// stat is the parent's Stat, which ends the reply to a getChildren2.
	stat wire.Stat
	// entries is the rest of a multiRead's request.
	entries wire.Reader

	// These are for a getEphemerals: how many nodes are left, and how many have had the prefix.
	left, matched int
	prefix, path  []byte
}

// begin checks the request, sets its watch, and appends the start of the body to b.
func (l *listing) begin(b []byte, rd *reader, req *request) ([]byte, wire.Code) {
	*l = listing{rd: rd, moment: rd.conn.hub.tree.Now(), op: req.op, ids: req.identities}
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
	path, watching := r.Buf(), r.Bool()
	if r.Err() != nil || path == nil {
		return b, wire.MarshallingError
	}
	n, code := rd.find(&l.moment, path, wire.PermRead, l.ids)
	if code != wire.OK {
		return b, code
	}
	if watching {
		rd.watch(path, watch.Child)
	}
	return l.beginChildren(b, n), wire.OK
}

func (l *listing) beginChildren(b []byte, n tree.Node) []byte {
	l.next, l.stat = l.moment.FirstChild(n), l.moment.Stat(n)
	return wire.AppendInt(b, l.stat.NumChildren)
}

// step appends the next entry, or the end of the body, to b.
func (l *listing) step(b []byte) []byte {
	switch {
	case l.op == wire.OpGetEphemerals:
		return l.stepEphemerals(b)
	case l.next != 0:
		var name []byte
		name, l.next = l.moment.Child(l.next)
		l.rd.spent += nameWork + copyWork(len(name))
		return append(wire.AppendInt(b, int32(len(name))), name...)
	case l.op == wire.OpMultiRead:
		return l.stepMulti(b)
	case l.op == wire.OpGetChildren2:
		b = l.stat.Append(b)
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

func (l *listing) stepMulti(b []byte) []byte {
	op, more := l.entries.MultiHeader()
	if !more {
		l.done = true
		return wire.AppendMultiEnd(b)
	}
	path, _ := l.entries.Buf(), l.entries.Bool()
	l.rd.spent += readWork
	n, code := l.rd.find(&l.moment, path, wire.PermRead, l.ids)
	if code != wire.OK {
		return appendMultiError(b, code)
	}
	b = wire.AppendMultiHeader(b, op, wire.OK)
	if op == wire.OpGetChildren {
		return l.beginChildren(b, n)
	}
	data, stat := l.moment.Data(n), l.moment.Stat(n)
	l.rd.spent += copyWork(len(data))
	return stat.Append(wire.AppendBuf(b, data))
}

// finish completes a reply that has `size` bytes in all, and begins with the given bytes.
func (l *listing) finish(start []byte, size int) {
	binary.BigEndian.PutUint32(start, uint32(size-4))
	if l.op == wire.OpGetEphemerals {
		binary.BigEndian.PutUint32(start[replyHeaderSize:], uint32(l.matched))
	}
	l.moment.Release()
}

// exceedsLimit reports whether a reply of this size is more than the request may have.
func (l *listing) exceedsLimit(size int) bool { return l.op == wire.OpMultiRead && size > maxBacklog }

func appendMultiError(b []byte, code wire.Code) []byte {
	return wire.AppendInt(wire.AppendMultiHeader(b, wire.OpError, code), code)
}

// wellFormedMultiRead reports whether body decodes as the entries of a multiRead.
func wellFormedMultiRead(body []byte) bool {
	r := wire.NewReader(body)
	for op, more := r.MultiHeader(); more; op, more = r.MultiHeader() {
		if path, _ := r.Buf(), r.Bool(); op != wire.OpGetData && op != wire.OpGetChildren || path == nil {
			return false
		}
	}
	return r.Err() == nil
}
