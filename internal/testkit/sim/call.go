package sim

import (
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Call is one request of a client, and its outcome.
type Call struct {
	// Answered means that the reply has arrived.
	Answered bool
	// Lost means that the client was not connected, or that the connection ended before the
	// reply. A lost write may still have committed.
	Lost bool
	// Code and Zxid come from the header of the reply.
	Code wire.Code
	Zxid txn.Zxid
	// Data is the node's data, if the call was a Get.
	Data []byte

	client     *Client
	connection *connection
	xid        int32
	op         wire.Op
	path       string
	watch      bool
	filter     wire.Filter
	writes     []wire.Write
	// The field `before` is the previous write on the same connection. That write must commit
	// before this call does.
	before *Call
	// tip is the last txn that had committed when the call was sent.
	tip txn.Zxid
	// The field `committed` is the zxid of the txn that this call caused. It is 0 until that txn
	// commits.
	committed txn.Zxid
	// `sent` is when the client sent the request, and `ended` is when the reply arrived.
	sent, ended time.Duration
}

func (c *Call) String() string {
	return fmt.Sprintf("c%d's call %d (op %d, to s%d)", c.client.id, c.xid, c.op, c.connection.out.to)
}

// Done reports whether the call has been answered or lost.
func (c *Call) Done() bool { return c.Answered || c.Lost }

// Create returns a write that creates a node. The mode must be persistent or ephemeral,
// because the checker's model of the tree has no other nodes.
func Create(path string, data []byte, mode wire.CreateMode) wire.Write {
	return wire.Write{Op: wire.OpCreate, Path: []byte(path), Data: data, ACL: wire.WorldACL(wire.PermAll), Mode: mode}
}

// Set returns the write that replaces a node's data.
func Set(path string, data []byte, version int32) wire.Write {
	return wire.Write{Op: wire.OpSetData, Path: []byte(path), Data: data, Version: version}
}

// Delete returns the write that removes a node.
func Delete(path string) wire.Write {
	return wire.Write{Op: wire.OpDelete, Path: []byte(path), Version: -1}
}

// Write sends one write, or several as a multi. The writes of a multi must be to different
// subtrees. The returned Call is marked as Lost at once if the client is not connected.
func (c *Client) Write(writes ...wire.Write) *Call {
	if len(writes) == 1 {
		return c.send(&Call{op: writes[0].Op, writes: writes}, writes[0].Append(nil))
	}
	var body []byte
	for _, w := range writes {
		body = w.Append(wire.AppendMultiHeader(body, w.Op, -1))
	}
	return c.send(&Call{op: wire.OpMulti, writes: writes}, wire.AppendMultiEnd(body))
}

// Sync sends a sync request. The client's later reads see every write that had committed when
// the sync was sent.
func (c *Client) Sync() *Call { return c.send(&Call{op: wire.OpSync}, wire.AppendString(nil, "/")) }

// CloseSession asks to end the session. The client then reconnects and gets a new one.
func (c *Client) CloseSession() *Call { return c.send(&Call{op: wire.OpCloseSession}, nil) }

func (c *Client) send(call *Call, body []byte) *Call {
	if !c.Connected() {
		call.Lost = true
		return call
	}
	k := c.connection
	c.xid++
	call.client, call.connection, call.xid, call.tip, call.sent = c, k, c.xid, c.world.tip, c.world.now
	if call.op == wire.OpPing {
		call.xid = wire.XidPing
	}
	if call.writes != nil || call.op == wire.OpCloseSession {
		c.writes[callKey{c.Session, call.xid}] = call
		// A refused write makes no txn, so later ones may commit without it.
		if call.before = k.lastWrite; !call.mayBeRefused() {
			k.lastWrite = call
		}
	}
	k.pending, k.sent = append(k.pending, call), c.world.now
	frame, mark := wire.BeginRequest(nil, call.xid, call.op)
	k.Send(wire.EndFrame(append(frame, body...), mark))
	return call
}

// handleReply checks one frame from the server against the committed history. The frame is
// either a reply or a watch event. A reply completes the oldest pending call.
func (c *Client) handleReply(k *connection, r *wire.Reader) {
	w := c.world
	xid, zxid, code := r.Int(), txn.Zxid(r.Long()), wire.Code(r.Int())
	if xid == wire.XidEvent {
		kind, _ := wire.EventType(r.Int()), r.Int()
		c.checkEvent(k, kind, string(r.Buf()), zxid)
		return
	}
	if len(k.pending) == 0 || k.pending[0].xid != xid {
		w.violate("c%d got a reply to %d out of order", c.id, xid)
	}
	call := k.pending[0]
	k.pending = k.pending[1:]
	call.Answered, call.Zxid, call.Code, call.ended = true, zxid, code, w.now
	if (code == wire.Unimplemented || code == wire.MarshallingError) && call.mayBeRefused() && call.committed == 0 {
		return
	}

	switch rec := w.records[zxid]; {
	case rec == nil || !rec.committed:
		w.violate("%v was answered at %v, which has not committed", call, zxid)
	case zxid < c.seen:
		w.violate("%v was answered at %v, after the client had seen %v", call, zxid, c.seen)
	case zxid < k.lastEvent:
		w.violate("%v was answered at %v, after an event at %v", call, zxid, k.lastEvent)
	case call.writes != nil && zxid == c.seen:
		w.violate("%v committed as %v, which a call before it had already seen", call, zxid)
	case call.op == wire.OpSync && zxid < call.tip:
		w.violate("%v was answered at %v, but %v had committed before it was made", call, zxid, call.tip)
	case call.writes != nil && (zxid != call.committed || call.op != wire.OpMulti && code != codeOf(rec)):
		w.violate("%v was answered with %d at %v, but committed as %v", call, code, zxid, call.committed)
	}
	c.seen, c.lastAnsweredSent = zxid, call.sent
	c.checkWatches(call)
	switch call.op {
	case wire.OpGetData, wire.OpExists:
		c.checkRead(call, r)
	case wire.OpGetChildren:
		c.checkList(call, r)
	case wire.OpListWithData, wire.OpListRecursive:
		c.checkKeeperList(call, r)
	case wire.OpCloseSession:
		c.dropSession()
	}
}
