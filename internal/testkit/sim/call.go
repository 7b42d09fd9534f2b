package sim

import (
	"fmt"
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A Call is one request and what became of it.
type Call struct {
	// Answered or Lost is set in the end. A lost write may have committed.
	Answered, Lost bool
	Code           wire.Code
	Zxid           txn.Zxid
	Data           []byte // what a Get read

	client     *Client
	connection *connection
	xid        int32
	op         wire.Op
	path       string
	watch      bool
	writes     []wire.Write
	// before is the connection's previous write.
	before *Call
	// tip is what had committed when the call was made.
	tip, committed txn.Zxid
	sent, ended    time.Duration
}

func (c *Call) String() string {
	return fmt.Sprintf("c%d's call %d (op %d, to s%d)", c.client.id, c.xid, c.op, c.connection.out.to)
}

// Done reports whether the call has been answered or lost.
func (c *Call) Done() bool { return c.Answered || c.Lost }

// Create returns the write that creates a node below the root.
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

// Write sends one write, or a multi of writes to different nodes. Like the other
// calls it is lost at once if the client is not connected.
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

// Sync makes the reads behind it linearizable.
func (c *Client) Sync() *Call { return c.send(&Call{op: wire.OpSync}, wire.AppendString(nil, "/")) }

// CloseSession ends the session, after which the client makes a new one.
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
		call.before, k.lastWrite = k.lastWrite, call
	}
	k.pending, k.sent = append(k.pending, call), c.world.now
	frame, mark := wire.BeginRequest(nil, call.xid, call.op)
	k.Send(wire.EndFrame(append(frame, body...), mark))
	return call
}

func (c *Client) reply(k *connection, r *wire.Reader) {
	w := c.world
	xid, zxid, code := r.Int(), txn.Zxid(r.Long()), wire.Code(r.Int())
	if xid == wire.XidEvent {
		kind, _ := wire.EventType(r.Int()), r.Int()
		c.event(k, kind, string(r.Buf()), zxid)
		return
	}
	if len(k.pending) == 0 || k.pending[0].xid != xid {
		w.violate("c%d got a reply to %d out of order", c.id, xid)
	}
	call := k.pending[0]
	k.pending = k.pending[1:]
	call.Answered, call.Zxid, call.Code, call.ended = true, zxid, code, w.now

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
	case call.writes != nil && (zxid != call.committed || call.op != wire.OpMulti && code != outcomeOf(rec)):
		w.violate("%v was answered with %d at %v, but committed as %v", call, code, zxid, call.committed)
	}
	c.seen, c.vouched = zxid, call.sent
	c.checkWatches(call)
	switch call.op {
	case wire.OpGetData, wire.OpExists:
		c.checkRead(call, r)
	case wire.OpGetChildren:
		c.checkList(call, r)
	case wire.OpCloseSession:
		c.forget()
	}
}
