package rawclient

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// AnyVersion matches every version of a node.
const AnyVersion = -1

// A Request is an opcode and an encoded body.
type Request struct {
	Op   wire.Op
	Body []byte
}

// Append appends the request's frame.
func (req Request) Append(b []byte, xid int32) []byte {
	b, mark := wire.BeginRequest(b, xid, req.Op)
	return wire.EndFrame(append(b, req.Body...), mark)
}

// Write returns the request for one write operation, such as a create or a delete.
func Write(w wire.Write) Request { return Request{w.Op, w.Append(nil)} }

// Create returns a request that creates a znode whose ACL allows everything to everyone.
func Create(path string, data []byte, mode wire.CreateMode) Request {
	op := wire.OpCreate
	if mode == wire.Container {
		op = wire.OpCreateContainer
	}
	return Write(wire.Write{Op: op, Path: []byte(path), Data: data, ACL: wire.WorldACL(wire.PermAll), Mode: mode})
}

// CreateWithACL returns a request that creates a persistent znode with the given ACL.
func CreateWithACL(path string, data []byte, acl wire.ACL) Request {
	return Write(wire.Write{Op: wire.OpCreate, Path: []byte(path), Data: data, ACL: acl})
}

// CreateTTL returns a request that creates a TTL znode whose ACL allows everything to
// everyone. The server deletes the znode once it has no children and has not changed for the
// duration ttl.
func CreateTTL(path string, data []byte, ttl time.Duration) Request {
	return Write(wire.Write{
		Op: wire.OpCreateTTL, Path: []byte(path), Data: data, ACL: wire.WorldACL(wire.PermAll),
		Mode: wire.TTL, TTL: ttl.Milliseconds(),
	})
}

// Delete removes a node.
func Delete(path string, version int32) Request {
	return Write(wire.Write{Op: wire.OpDelete, Path: []byte(path), Version: version})
}

// SetData replaces a node's data.
func SetData(path string, data []byte, version int32) Request {
	return Write(wire.Write{Op: wire.OpSetData, Path: []byte(path), Data: data, Version: version})
}

// SetACL replaces a node's ACL.
func SetACL(path string, acl wire.ACL, version int32) Request {
	return Write(wire.Write{Op: wire.OpSetACL, Path: []byte(path), ACL: acl, Version: version})
}

// Check returns an entry for a multi that fails unless the znode has the given version.
func Check(path string, version int32) Request {
	return Write(wire.Write{Op: wire.OpCheck, Path: []byte(path), Version: version})
}

// Multi makes one transaction of several writes.
func Multi(entries ...Request) Request { return Request{wire.OpMulti, multiBody(entries)} }

// MultiRead makes one request of several reads.
func MultiRead(entries ...Request) Request { return Request{wire.OpMultiRead, multiBody(entries)} }

func multiBody(entries []Request) []byte {
	var b []byte
	for _, e := range entries {
		b = append(wire.AppendMultiHeader(b, e.Op, -1), e.Body...)
	}
	return wire.AppendMultiEnd(b)
}

// Read returns a request for one of the operations exists, getData, getChildren and
// getChildren2.
func Read(op wire.Op, path string, watch bool) Request {
	return Request{op, wire.AppendBool(wire.AppendString(nil, path), watch)}
}

// Exists reads a node's Stat.
func Exists(path string, watch bool) Request { return Read(wire.OpExists, path, watch) }

// GetData reads a node's data and Stat.
func GetData(path string, watch bool) Request { return Read(wire.OpGetData, path, watch) }

// GetChildren reads the names of a node's children.
func GetChildren(path string, watch bool) Request { return Read(wire.OpGetChildren, path, watch) }

// OnPath returns a request whose body is a path: getACL, sync, getEphemerals or
// getAllChildrenNumber.
func OnPath(op wire.Op, path string) Request { return Request{op, wire.AppendString(nil, path)} }

// GetACL reads a node's ACL and Stat.
func GetACL(path string) Request { return OnPath(wire.OpGetACL, path) }

// Sync makes the server catch up with its leader.
func Sync() Request { return OnPath(wire.OpSync, "/") }

// Reconfig returns a request that changes the membership, whatever its current version. The
// argument `joining` is a comma-separated list of server lines, and `leaving` is a
// comma-separated list of server ids.
func Reconfig(joining, leaving string) Request {
	b := wire.AppendBuf(wire.AppendString(wire.AppendString(nil, joining), leaving), nil)
	return Request{wire.OpReconfig, wire.AppendLong(b, int64(-1))}
}

// Ping renews the session.
func Ping() Request { return Request{Op: wire.OpPing} }

// CloseSession ends the session.
func CloseSession() Request { return Request{Op: wire.OpCloseSession} }

// Auth adds an identity to the connection.
func Auth(scheme, secret string) Request {
	return Request{wire.OpAuth, wire.AppendString(wire.AppendString(wire.AppendInt(nil, int32(0)), scheme), secret)}
}

// SASL sends one token of a SASL exchange.
func SASL(token string) Request { return Request{wire.OpSASL, wire.AppendString(nil, token)} }
